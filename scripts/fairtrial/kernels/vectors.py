"""A small notation for explicit vector code, which `emitted` turns into functions that kernels can call.

An emitted function runs once, while its caller is compiled, and each operation on a `Value` writes an LLVM instruction.
So Python's own loops are unrolled, and `loop` and `cases` make the loops and branches of the compiled code. The
instructions are generic: LLVM fits them to any CPU.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fairtrial.kernels.compiling import kernel, target_cpu

_TRIPLE, _, _FEATURES = target_cpu()
IS_X86 = _TRIPLE.startswith("x86_64")
LANES = 16 if "+avx512f" in _FEATURES.split(",") else 8 if "+avx" in _FEATURES.split(",") else 4
REGISTERS = 16 if IS_X86 and LANES < 16 else 32

Pointer = Any
"""In annotations, a pointer to float32; POINTER is the same in signatures."""
POINTER = types.CPointer(types.float32)
FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
FLOATS, INTEGERS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT32, LANES)


class Value:
    """An integer, a float32, a vector of either, or a pointer. A Python number takes the other operand's type."""

    def __init__(self, builder: ir.IRBuilder, raw: ir.Value) -> None:
        self.builder = builder
        self.raw = raw

    def new(self, raw: ir.Value) -> "Value":
        return Value(self.builder, raw)

    def constant(self, number: Any, kind: ir.Type = FLOATS) -> "Value":
        if isinstance(kind, ir.VectorType) and not isinstance(number, list):
            number = [number] * kind.count
        return self.new(ir.Constant(kind, number))

    def like(self, other: "Value | float") -> "Value":
        return other if isinstance(other, Value) else self.constant(other, self.raw.type)

    @property
    def is_real(self) -> bool:
        return getattr(self.raw.type, "element", self.raw.type) == FLOAT

    def _apply(self, operation: str, other: "Value | float") -> "Value":
        instruction = getattr(self.builder, "f" + operation if self.is_real else operation)
        return self.new(instruction(self.raw, self.like(other).raw))

    def __add__(self, other: "Value | float") -> "Value":
        if isinstance(self.raw.type, ir.PointerType):
            offset = other if isinstance(other, Value) else self.constant(other, INT64)
            return self.new(self.builder.gep(self.raw, [offset.raw]))
        return self._apply("add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._apply("sub", other)

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: "Value | float") -> "Value":
        return self._apply("mul", other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._apply("div", other)

    def __floordiv__(self, other: int) -> "Value":
        """For integers that are not negative."""
        return self._apply("udiv", other)

    def __lshift__(self, other: int) -> "Value":
        return self._apply("shl", other)

    def __rshift__(self, other: int) -> "Value":
        return self._apply("ashr", other)

    def __neg__(self) -> "Value":
        return self.new(self.builder.fneg(self.raw))

    def __abs__(self) -> "Value":
        return self.call("fabs")

    def compare(self, operator: str, other: "Value | float") -> "Value":
        instruction = self.builder.fcmp_ordered if self.is_real else self.builder.icmp_signed
        return self.new(instruction(operator, self.raw, self.like(other).raw))

    def only_where(self, condition: "Value", otherwise: "Value | float" = 0.0) -> "Value":
        return self.new(self.builder.select(condition.raw, self.raw, self.like(otherwise).raw))

    def at_least(self, floor: "Value | float") -> "Value":
        """NaN stays NaN, as it does in `at_most`."""
        return self.like(floor).only_where(self.compare("<", floor), self)

    def at_most(self, ceiling: "Value | float") -> "Value":
        return self.like(ceiling).only_where(self.compare(">", ceiling), self)

    def call(self, name: str, *others: "Value | float") -> "Value":
        """One of LLVM's functions on vectors of floats."""
        operands = [self.raw, *(self.like(other).raw for other in others)]
        kind = ir.FunctionType(self.raw.type, [self.raw.type] * len(operands))
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}.v{self.raw.type.count}f32")
        return self.new(self.builder.call(function, operands))

    def times_plus(self, factor: "Value | float", term: "Value | float") -> "Value":
        return self.call("fmuladd", factor, term)

    def convert(self, instruction: str, kind: ir.Type) -> "Value":
        return self.new(getattr(self.builder, instruction)(self.raw, kind))

    def reinterpret(self) -> "Value":
        """A vector's bits as integers if they were floats, and the other way round."""
        return self.convert("bitcast", ir.VectorType(INT32 if self.is_real else FLOAT, self.raw.type.count))

    def pick(self, lanes: Iterable[int], other: "Value | None" = None) -> "Value":
        """A vector of these lanes. Those of `other` are numbered on from this vector's."""
        order = list(lanes)
        mask = ir.Constant(ir.VectorType(INT32, len(order)), order)
        return self.new(self.builder.shuffle_vector(self.raw, (other or self).raw, mask))

    def spread(self) -> "Value":
        """A vector with this number in every lane."""
        empty = ir.Constant(ir.VectorType(self.raw.type, LANES), ir.Undefined)
        return self.new(self.builder.insert_element(empty, self.raw, INT32(0))).pick([0] * LANES)

    def total(self) -> "Value":
        """The sum of the lanes, in a fixed order."""
        vector, half = self, LANES // 2
        while half:
            vector = vector.pick(range(half)) + vector.pick(range(half, 2 * half))
            half //= 2
        return self.new(self.builder.extract_element(vector.raw, INT32(0)))

    def apart(self) -> "Value":
        """This pointer, made to keep a register of its own. In a loop, LLVM would else find each of a tile's rows by
        adding to the one before, in a chain as slow as the tile's sums. Larger tiles have too many rows for this."""
        if REGISTERS > 16:
            return self
        return self.new(
            self.builder.asm(ir.FunctionType(self.raw.type, [self.raw.type]), "", "=r,0", [self.raw], False)
        )

    def get(self) -> "Value":
        """The one value that this pointer points at."""
        return self.new(self.builder.load(self.raw))

    def set(self, value: "Value") -> None:
        self.builder.store(value.raw, self.raw)

    def load(self, lanes: int = LANES) -> "Value":
        """The vector that starts at this pointer, which need not be aligned."""
        address = self.builder.bitcast(self.raw, ir.VectorType(FLOAT, lanes).as_pointer())
        return self.new(self.builder.load(address, align=4))

    def store(self, vector: "Value") -> None:
        self.builder.store(vector.raw, self.builder.bitcast(self.raw, vector.raw.type.as_pointer()), align=4)


def variable(first: Value) -> Value:
    """A place, used with `get` and `set`, for a value that changes in a loop. LLVM keeps it in a register."""
    place = first.new(cgutils.alloca_once(first.builder, first.raw.type))
    place.set(first)
    return place


@contextlib.contextmanager
def loop(count: Value) -> Iterator[Value]:
    """A loop that LLVM may not unroll: that would push a tile's sums out of the registers, and is slow to compile."""
    builder, module = count.builder, count.builder.module
    with cgutils.for_range(builder, count.raw) as state:
        yield count.new(state.index)
        last_block = builder.block
    # LLVM knows a loop's hints by a node whose first entry is the node itself. The name keeps it apart from others.
    hints = module.add_metadata([ir.MetaDataString(module, f"loop {len(module.metadata)}")])
    hints.operands = (hints, module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")]))
    last_block.terminator.set_metadata("llvm.loop", hints)


def cases(selector: Value, choices: Iterable[int]) -> Iterator[int]:
    """Emit the body of a `for` once for each choice. The compiled code runs the one that equals `selector`, if any."""
    builder = selector.builder
    end = builder.append_basic_block()
    switch = builder.switch(selector.raw, end)
    for choice in choices:
        block = builder.append_basic_block()
        switch.add_case(selector.like(choice).raw, block)
        builder.position_at_end(block)
        yield choice
        builder.branch(end)
    builder.position_at_end(end)


def emitted(returns: types.Type = types.void) -> Callable[[Callable], Any]:
    """Make a function of `Value`s callable from kernels. Integers arrive as int64, reals as float32, and arrays as
    pointers to their first element."""

    def decorate(function: Callable) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list) -> ir.Value:
            values = [
                context.make_array(kind)(context, builder, raw).data if isinstance(kind, types.Array) else raw
                for kind, raw in zip(signature.args, arguments, strict=True)
            ]
            result = function(*(Value(builder, raw) for raw in values))
            return context.get_dummy_value() if result is None else result.raw

        return _intrinsic(function, lambda kinds: returns(*map(_passed_as, kinds)), generate)

    return decorate


def inner(signature: Any) -> Callable[[Callable], Any]:
    """A kernel that only kernels call, and that can neither allocate nor raise.

    They call it by name, as they would a C function. Otherwise numba compiles its code anew as part of each caller.
    """

    def decorate(function: Callable) -> Any:
        compiled = kernel(signature, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=False)(function)
        name = f"{function.__module__}.{function.__name__}"
        binding.add_symbol(name, types.CompileResultWAP(compiled.overloads[signature.args]).__wrapper_address__())

        def generate(context: Any, builder: ir.IRBuilder, _signature: Any, arguments: list) -> ir.Value:
            kind = ir.FunctionType(context.get_value_type(signature.return_type), [raw.type for raw in arguments])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

        return _intrinsic(function, lambda kinds: signature, generate)

    return decorate


def _intrinsic(function: Callable, signature_for: Callable, generate: Callable) -> Any:
    @functools.wraps(function)
    def declare(_context: Any, *kinds: types.Type) -> tuple:
        return signature_for(kinds), generate

    signature = inspect.signature(function)
    first = inspect.Parameter("_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(declare)["__signature__"] = signature.replace(parameters=[first, *signature.parameters.values()])
    return intrinsic(declare)


def _passed_as(kind: types.Type) -> types.Type:
    if isinstance(kind, types.Integer):
        return types.int64
    return types.float32 if isinstance(kind, types.Float) else kind


@emitted(POINTER)
def at(start: Value, offset: Value) -> Value:
    """A pointer `offset` floats past a pointer, or into a contiguous array."""
    return start + offset


def _control_register(anchor: Value, instruction: str, place: Value) -> None:
    address = anchor.builder.bitcast(place.raw, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type])
    function = cgutils.get_or_insert_function(anchor.builder.module, kind, f"llvm.x86.sse.{instruction}")
    anchor.builder.call(function, [address])


FLUSH_TO_ZERO = 0x8040


@emitted(types.int64)
def swap_denormal_mode(mode: Value) -> Value:
    """Set how this thread treats denormal numbers, and return the earlier mode, which the caller must put back.

    x86 takes over a hundred cycles for each one unless the mode is FLUSH_TO_ZERO. Other CPUs are left as they are.
    """
    if not IS_X86:
        return mode
    register = variable(mode.constant(0, INT32))
    _control_register(mode, "stmxcsr", register)
    before = register.get()
    earlier = before._apply("and_", FLUSH_TO_ZERO)
    register.set(before - earlier + mode.convert("trunc", INT32))
    _control_register(mode, "ldmxcsr", register)
    return earlier.convert("zext", INT64)
