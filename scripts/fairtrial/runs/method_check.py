"""Inside a worker: does a method import, have the interface, and take its params? Nothing is trained."""

import inspect
import traceback
from typing import Any

import numpy as np

from fairtrial.errors import UserError, nearest_hint
from fairtrial.home import PACKAGE
from fairtrial.runs.loading import importing_for, load_class, refuse_hidden_imports
from fairtrial.runs.worker import Job

_INTERFACES = {"models": ("fit", "fit_history"), "optimisers": ("step",)}


def try_method(job: Job, targets: list[str], depends: list[str], kind: str, settings: list[dict[str, Any]]) -> None:
    for target in targets:
        with importing_for(target, depends):
            method = import_method(target)
        job.verify_code()
        built_in = target.startswith("fairtrial.")
        if not built_in:
            refuse_hidden_imports(job.task.labels["method"])
        if inspect.isclass(method) and not any(hasattr(method, name) for name in _INTERFACES[kind]):
            raise UserError(f"{target} has no method `{_INTERFACES[kind][0]}`, which a study of {kind} needs.")
        for params in settings:
            _try_params(method, kind, dict(params), built_in)


def import_method(target: str) -> type:
    try:
        method = load_class(target)
    except UserError:
        raise
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [
            frame
            for frame in frames
            if not frame.filename.startswith((str(PACKAGE), "<")) and "importlib" not in frame.filename
        ]
        place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        raise UserError(f"{target} does not import: {type(error).__name__}: {error}{place}") from None
    if not callable(method):
        raise UserError(f"{target} is not a class.")
    return method


def _try_params(method: type, kind: str, params: dict[str, Any], built_in: bool) -> None:
    leading: tuple[Any, ...] = ()
    if kind == "optimisers":
        leading = (np.zeros(4, np.float32), np.random.default_rng(0))
        size = params.pop("batch_size", 1)
        if size not in (None, "full") and (type(size) is not int or size < 1):
            raise UserError(f"batch_size should be a whole number from 1, or `full` (got {size!r}).")
    parameters = list(inspect.signature(method).parameters.values())
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        known = [parameter.name for parameter in parameters[len(leading) :]]
        for name in params:
            if name not in known:
                raise UserError(f"it takes no param '{name}'. {nearest_hint(name, known)}")
    # What a plug-in makes of a value is its own affair, and a failed run at worst.
    if built_in:
        try:
            method(*leading, **params)
        except (TypeError, ValueError) as error:
            raise UserError(str(error)) from None
