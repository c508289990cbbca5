"""Pickles that hold the user's own code by value, so that they open where its files and its notebook are absent."""

import dis
import functools
import hashlib
import io
import pickle
import random
import re
import sys
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module, metadata
from importlib.util import find_spec, resolve_name
from operator import attrgetter
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import cloudpickle
import numpy as np
import pandas as pd

from fairtrial.errors import UserError
from fairtrial.store.libraries import is_installed

_registering = threading.RLock()  # cloudpickle has one registry for all threads
CACHED_FUNCTION = type(functools.cache(len))
# The settings of scikit-learn that change what a pipeline does.
_SKLEARN_SETTINGS = ("transform_output", "enable_metadata_routing")
_MADE_BY, _PYTHON = b"\nbytecode of Python ", f"{sys.version_info.major}.{sys.version_info.minor}"


def is_own(module: str) -> bool:
    """Whether an imported module is the user's: a notebook, a script, or source that no distribution owns."""
    if module == "__main__" or module not in sys.modules:
        return True
    members = vars(sys.modules[module]) if isinstance(sys.modules[module], ModuleType) else {}
    return is_own_source(module, members.get("__file__"), members.get("__path__"))


def is_own_source(module: str, file: str | None, folders: Iterable[str] | None) -> bool:
    """A package without __init__.py has only `folders`."""
    if file is None:
        return any(_is_outside_distributions(module.partition(".")[0], folder) for folder in folders or ())
    return str(file).endswith(".py") and _is_outside_distributions(module.partition(".")[0], str(file))


@functools.cache
def _is_outside_distributions(top: str, path: str) -> bool:
    # A package that is installed in place has its files outside site-packages.
    return top != "fairtrial" and not is_installed(path) and not any(metadata.distributions(name=top))


class Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        reduced = special_reduction(thing) or super().reducer_override(thing)
        if not isinstance(thing, type) or reduced is NotImplemented:
            return reduced
        # cloudpickle knows a class again by an id, and would overwrite the notebook's methods with those of a model
        # that comes back. They would no longer see the notebook's globals.
        fresh = [uuid.uuid4().hex if _is_id(argument) else argument for argument in reduced[1]]
        return reduced[0], tuple(fresh), *reduced[2:]


def dumps(value: Any, pickler: type[Pickler] = Pickler) -> bytes:
    """A pickle that holds the user's own modules by value."""
    with _registering:
        registered = cloudpickle.list_registry_pickle_by_value() | {"__main__"}
        modules = {each.__name__: each for each in list(sys.modules.values()) if type(each) is ModuleType}
        own = [sys.modules[name] for name in modules.keys() & sys.modules.keys() - registered if is_own(name)]
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickler(stream := io.BytesIO()).dump(value)
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)
    return stream.getvalue()


def special_reduction(thing: Any) -> tuple[Any, ...] | None:
    """As `__reduce__` gives it, for what cloudpickle cannot send, or would send wrongly."""
    if isinstance(thing, CACHED_FUNCTION) and is_own(thing.__module__):
        return _cached, (thing.__wrapped__, thing.cache_parameters())
    if isinstance(thing, functools.cached_property):
        return functools.cached_property, (thing.func,), {"attrname": thing.attrname}
    if isinstance(thing, random.Random | np.random.RandomState):
        for module in ("random", "numpy.random"):  # Each run seeds these generators, which a copy would escape.
            if thing is _global_generator(module):
                return _global_generator, (module,)
    return None


def _global_generator(module: str) -> Any:
    return import_module(module).shuffle.__self__


def _is_id(argument: Any) -> bool:
    return isinstance(argument, str) and bool(re.fullmatch("[0-9a-f]{32}", argument))


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def sklearn_settings() -> dict[str, Any]:
    from sklearn import get_config

    return {name: get_config()[name] for name in _SKLEARN_SETTINGS}


@contextmanager
def surrounded_by(modules: Mapping[str, ModuleType], settings: Mapping[str, Any]) -> Iterator[None]:
    """With the user's modules that a function imports only when it is called, and their settings of scikit-learn."""
    from sklearn import config_context

    before = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)
    try:
        with config_context(**settings):
            yield
    finally:
        for name in modules:
            sys.modules.pop(name, None)
        sys.modules.update(before)


def pack(value: Any, modules: Mapping[str, ModuleType], has_code: bool) -> bytes:
    """For `unpack`. Another Python would crash on this one's bytecode, so its version follows the pickle."""
    return dumps((value, modules)) + (_MADE_BY + _PYTHON.encode()) * has_code


def unpack(source: str, settings: Mapping[str, Any]) -> Any:
    """For the plug-ins that `fairtrial.compare` writes: the object that lies beside the file `source`."""
    from sklearn import set_config

    try:
        content = Path(source).with_suffix(".pickle").read_bytes()
        _refuse_other_python(source, content)
        value, modules = pickle.loads(content)
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        raise UserError(f"The object of {source} is lost ({error}). Call fairtrial.compare again.") from error
    sys.modules.update(modules)
    set_config(**settings)
    return value


def _refuse_other_python(source: str, content: bytes) -> None:
    mark = re.search(_MADE_BY + rb"([\d.]+)\Z", content[-100:])
    if mark and (python := mark[1].decode()) != _PYTHON:
        raise UserError(
            f"The object of {source} holds code for Python {python}, and this is {_PYTHON}. "
            f"Use Python {python}, or call fairtrial.compare again."
        )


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
