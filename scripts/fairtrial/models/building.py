"""From what `use` names to a model that is seeded and on the run's threads, and what that model asks of its data."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from fairtrial.errors import NEAR_MISS, UserError, nearest_hint

_BOOSTER = re.compile(r"(lightgbm|xgboost|catboost)\..*\.(LGBMModel|XGBModel|Booster|CatBoost)$|sklearn\..*Boost")


def build_model(named: Any, params: Mapping[str, Any], seed: int) -> Any:
    """`named` is a class, an estimator, or a function that returns one. What it does not take goes to `set_params`."""
    held = {"random_state": seed} | _jobs_for(named)
    held = {name: value for name, value in held.items() if params.get(name) is None}
    if isinstance(named, type) or not is_model(named):
        accepted = parameters(named)
        takes_any = isinstance(named, type) or _takes_any(named)
        nests = not isinstance(named, type) or hasattr(named, "set_params")
        given = {
            name: value
            for name, value in params.items()
            if name in accepted or (takes_any and not (nests and "__" in name))
        }
        own = {name: value for name, value in held.items() if name in accepted and not _is_catboost(named)}
        model = named(**given | own)
        if not is_model(model):
            raise UserError(f"{named.__name__} should give a model with a method `fit`, not a {type(model).__name__}.")
        model = model if isinstance(named, type) else _fresh(model)  # A function may hand out the same one each time.
    else:
        model, given = _fresh(named), {}
    _set_params(model, {name: value for name, value in params.items() if name not in given})
    _hold(model, {name: value for name, value in held.items() if name != "n_jobs" or _jobs_for(model)}, seed)
    return model


def weight_argument(model: Any) -> str | None:
    """The argument of its fit that takes the rows' weights, if it has one."""
    if hasattr(model, "fit_history"):
        return "sample_weight" if {"sample_weight", "validation_weight"} <= parameters(model.fit_history) else None
    wrapped = getattr(model, "regressor", None) or getattr(model, "estimator", None)
    if type(model).__name__ == "CalibratedClassifierCV" and is_model(wrapped):  # It could weigh its calibration alone.
        return "sample_weight" if weight_argument(wrapped) == "sample_weight" else None
    if "sample_weight" in parameters(model.fit):
        return "sample_weight"
    if steps := getattr(model, "steps", None):  # A pipeline passes it to a step by that step's name.
        return (inner := weight_argument(steps[-1][1])) and f"{steps[-1][0]}__{inner}"
    if type(model).__name__.startswith(("Voting", "Stacking")) and (members := getattr(model, "estimators", None)):
        # A vote or a stack passes it to each member, and under this name only.
        parts = [member for _, member in members] + [getattr(model, "final_estimator", None)]
        takes = all(weight_argument(part) == "sample_weight" for part in parts if is_model(part))
        return "sample_weight" if takes else None
    return weight_argument(wrapped) if is_model(wrapped) and _passes_on(model) else None


def asks_for(model: Any, attribute: str, tag: Callable[[Any], bool]) -> bool:
    """As the model's attribute says, or else its scikit-learn tags."""
    if hasattr(model, attribute):
        return bool(getattr(model, attribute))
    try:
        return bool(tag(model.__sklearn_tags__()))
    except AttributeError:  # No tags, or a mixin's without BaseEstimator.
        return False


def boosts_to_the_end(model: Any) -> bool:
    """Whether a fitted model is or holds a booster that has no early stopping of its own."""
    nested = model.get_params().values() if hasattr(model, "get_params") else []
    for part in (model, *nested, *getattr(model, "__dict__", {}).values()):
        if any(_BOOSTER.match(f"{kind.__module__}.{kind.__name__}") for kind in type(part).__mro__):
            own = part.get_params() if hasattr(part, "get_params") else {}
            stops = own.get("early_stopping_rounds") or own.get("early_stopping_round")
            stops = stops or getattr(part, "best_iteration_", None) or getattr(part, "best_iteration", None)
            if hasattr(part, "validation_score_"):
                stops = len(part.validation_score_)
            if not (stops or ("early_stopping" not in own and own.get("n_iter_no_change"))):
                return True
    return False


def _jobs_for(thing: Any) -> dict[str, int]:
    """In scikit-learn one job is the default, and saying so can warn."""
    return {} if _threads() == 1 and thing.__module__.startswith("sklearn.") else {"n_jobs": _threads()}


def _threads() -> int:
    return int(os.environ.get("FAIRTRIAL_THREADS", 1))


def parameters(function: Callable[..., Any]) -> set[str]:
    return set(_signature(function))


def _signature(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # Compiled code may have no signature.
        return {}


def _takes_any(function: Callable[..., Any]) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in _signature(function).values())


def _passes_on(wrapper: Any) -> bool:
    """Whether its fit hands further arguments to the model inside. Most of scikit-learn's do so only with routing."""
    kind = type(wrapper)
    if kind.__module__.startswith("sklearn.") and not kind.__name__.endswith(("SearchCV", "TargetRegressor", "RFE")):
        from sklearn import get_config

        return _takes_any(wrapper.fit) and bool(get_config()["enable_metadata_routing"])
    return _takes_any(wrapper.fit)


def is_model(thing: Any) -> bool:
    return hasattr(thing, "fit") or hasattr(thing, "fit_history")


def _is_catboost(thing: Any) -> bool:
    kind = thing if isinstance(thing, type) else type(thing)
    return any(base.__module__.startswith("catboost.") for base in kind.__mro__)


def _fresh(model: Any) -> Any:
    from sklearn.base import clone

    return clone(model, safe=False)


def _set_params(model: Any, params: Mapping[str, Any]) -> None:
    if not params:
        return
    if not hasattr(model, "set_params"):
        raise UserError(f"it takes no param '{next(iter(params))}', as it has no `set_params`.")
    try:
        model.set_params(**params)
    except (ValueError, AttributeError) as error:
        known = model.get_params() if hasattr(model, "get_params") else {}
        if unknown := [name for name in params if name not in known]:
            raise UserError(
                f"it takes no param '{unknown[0]}'. {nearest_hint(unknown[0], known, NEAR_MISS)}".strip()
            ) from error
        raise


def _hold(model: Any, held: Mapping[str, int], seed: int) -> None:
    """Reaches parameters that a constructor hides in **kwargs, and those of nested estimators."""
    if not (hasattr(model, "get_params") and hasattr(model, "set_params")):
        return
    params = model.get_params()
    unset = {key: key.rpartition("__")[2] for key, value in params.items() if value is None}
    model.set_params(**{key: held[name] for key, name in unset.items() if name in held})
    for part in (model, *params.values()):
        if _is_catboost(part) and is_model(part) and not isinstance(part, type):
            # It has names of its own, takes every core, and writes into one folder that all runs would share.
            given = part.get_params()
            wanted = {"thread_count": _threads(), "allow_writing_files": False}
            wanted |= {} if "random_state" in given else {"random_seed": seed}
            part.set_params(**{name: value for name, value in wanted.items() if name not in given})
