"""Pickles that hold the user's own code by value, so that they open where its files and its notebook are absent."""

import functools
import io
import pickle
import random
import re
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from fairtrial.errors import UserError
from fairtrial.store.libraries import is_installed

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
    return top != "fairtrial" and not is_installed(Path(path)) and not any(metadata.distributions(name=top))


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
