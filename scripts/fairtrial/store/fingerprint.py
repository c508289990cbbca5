"""A digest of a live object and of all the user's code and values that it reaches. It is the same in a new process.

A pickle cannot serve: it holds file names, line numbers, random ids, and sets in the order of their hashes.
"""

import dis
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec, resolve_name
from operator import attrgetter
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import cloudpickle
import numpy as np
import pandas as pd

from fairtrial.store.pickling import CACHED_FUNCTION, is_own, is_own_source, special_reduction

_PLAIN = (type(None), bool, int, float, complex, str, type(...), type(NotImplemented))
_OF_CODE = ["co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_exceptiontable"]
_OF_CODE += ["co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags"]
_USES_A_GLOBAL = {"LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
# What Python keeps in a class or a module for its own use. Some appear only once it has been pickled or has warned.
_BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__", "__firstlineno__", "_abc_impl"}
_BOOKKEEPING |= {"__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"}
_BOOKKEEPING |= {"__annotations__", "__static_attributes__"}


class Fingerprint:
    def __init__(self, value: Any) -> None:
        self.libraries: set[str] = set()  # the modules that it needs and that are not the user's own
        self.late_modules: dict[str, ModuleType] = {}  # the user's own that a function imports when it is called
        self.words: set[str] = set()  # the names and the texts in the user's code
        self.has_code = False  # whether any function travels by value
        self._seen: dict[int, tuple[int, Any]] = {}  # Holding each object keeps its id from being used again.
        self._hash = hashlib.sha256(str(sys.implementation.cache_tag).encode())
        self._add(value)
        self.digest = self._hash.hexdigest()[:20]

    def _add(self, value: Any) -> None:
        kind = type(value)
        if kind in _PLAIN or kind is bytes:
            content = value if kind is bytes else ascii(value).encode()
            self._hash.update(f"{kind.__name__} {len(content)}:".encode() + content)
        elif kind is tuple:
            self._hash.update(f"tuple {len(value)}:".encode())
            for item in value:
                self._add(item)
        elif kind in (set, frozenset):
            self._add((kind.__name__, *sorted(value, key=repr)))
        elif isinstance(value, np.dtype):  # Whether equal ones are one object is an accident.
            self._add(("dtype", repr(value)))
        elif id(value) in self._seen:
            self._add(("again", self._seen[id(value)][0]))
        else:
            self._seen[id(value)] = len(self._seen), value
            self._add(self._parts(value))

    def _parts(self, value: Any) -> tuple[Any, ...]:
        kind = type(value)
        if kind in (list, dict):
            return kind.__name__, *(value.items() if kind is dict else value)
        if kind is np.ndarray:
            return "array", value.dtype, value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()
        if kind is CodeType:
            self.has_code = True
            self.words.update(word for word in (*value.co_names, *value.co_consts) if isinstance(word, str))
            return "code", *(getattr(value, name) for name in _OF_CODE)
        if isinstance(value, ModuleType):
            if is_own(value.__name__):
                return "module", *_members(value)
            return self._from_library(value.__name__, "")
        if isinstance(value, type | FunctionType | CACHED_FUNCTION) and _is_importable(value):
            return self._from_library(value.__module__, value.__qualname__)
        if isinstance(value, type):
            if value.__module__ == "builtins":
                return "built in", value.__qualname__
            return "class", value.__qualname__, kind, value.__bases__, *_members(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, TypeVar):  # Its pickle has a random id, as has a compiled function's.
            return "type variable", value.__name__
        if kind in (pd.DataFrame, pd.Series):  # How pandas lays their values out changes as they are used.
            frame = pd.DataFrame(value)
            parts = (frame.index, frame.columns, *(column for _, column in frame.items()))
            return (
                self._from_library("pandas", kind.__name__),
                value.attrs,
                tuple(frame.index.names),
                *map(_values_of, parts),
            )
        if kind.__module__.startswith("numba.") and hasattr(value, "py_func"):
            return kind, value.py_func, repr(value.targetoptions), repr(value.locals)
        return self._as_pickled(value)

    def _from_library(self, module: str, name: str) -> tuple[Any, ...]:
        self.libraries.add(module)
        return "library", module, name

    def _as_pickled(self, value: Any) -> tuple[Any, ...]:
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
        reduced = special_reduction(value) or (reducer(value) if reducer else value.__reduce_ex__(4))
        if not isinstance(reduced, str):
            return "object", *(tuple(part) if isinstance(part, Iterator) else part for part in reduced)
        module = getattr(value, "__module__", None) or type(value).__module__
        if is_own(module):
            raise TypeError(f"'{reduced}' is a {type(value).__name__}, which can only be imported")
        return self._from_library(module, reduced)

    def _function(self, function: FunctionType) -> tuple[Any, ...]:
        used, scope = {}, function.__globals__
        for code in _with_nested(function.__code__):
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            for place, step in enumerate(steps):
                if step.opname in _USES_A_GLOBAL and step.argval in scope:
                    used[step.argval] = scope[step.argval]
                elif step.opname == "IMPORT_NAME":
                    level, names = steps[place - 2].argval, steps[place - 1].argval or ()
                    module = resolve_name("." * level + step.argval, scope.get("__package__"))
                    used |= self._imported_late(module, names)
        own = (function.__defaults__, function.__kwdefaults__, function.__closure__, vars(function))
        return "function", function.__name__, function.__code__, *own, *used.items()

    def _imported_late(self, module: str, names: tuple[str, ...]) -> dict[str, ModuleType]:
        """Those of the user's own. A library is only noted, as importing it could be slow."""
        parts = module.split(".")
        candidates = [".".join(parts[: end + 1]) for end in range(len(parts))] + [f"{module}.{name}" for name in names]
        for name in candidates if _would_be_own(parts[0]) else []:
            with suppress(ImportError):  # A name need not be a module, and the function may expect to fail.
                import_module(name)
        own = {name: sys.modules[name] for name in candidates if name in sys.modules and is_own(name)}
        self.late_modules |= own
        self.libraries.update([] if own else candidates)
        return own


def _would_be_own(top: str) -> bool:
    if top in sys.modules:
        return is_own(top)
    spec = find_spec(top)
    return spec is not None and is_own_source(top, spec.origin, spec.submodule_search_locations)


def _values_of(column: Any) -> tuple[Any, ...]:
    if isinstance(dtype := column.dtype, pd.CategoricalDtype):
        return _values_of(dtype.categories), dtype.ordered, np.array(column.array.codes)
    return str(dtype), column.name, np.array(column)


def _members(holder: Any) -> list[tuple[str, Any]]:
    return sorted((name, value) for name, value in vars(holder).items() if name not in _BOOKKEEPING)


def _is_importable(thing: Any) -> bool:
    if is_own(module := thing.__module__ or "__main__"):
        return False
    try:
        return attrgetter(thing.__qualname__)(sys.modules[module]) is thing
    except AttributeError:
        return False


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
