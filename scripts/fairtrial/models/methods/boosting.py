"""Gradient-boosted trees, by XGBoost (Chen and Guestrin, 2016)."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import xgboost

from fairtrial.errors import UserError, nearest_hint
from fairtrial.models.methods.rounds import (
    ONE_LOSS,
    ONE_RULE,
    ROUNDS,
    Booster,
    Problem,
    Stop,
    as_array,
    is_multiclass,
    main_names,
)

REFUSED = {
    "n_estimators": ROUNDS,
    "num_boost_round": ROUNDS,
    "early_stopping_rounds": ONE_RULE,
    "eval_metric": ONE_LOSS,
    "num_class": "it follows from the data",
    **dict.fromkeys(
        ("rate_drop", "one_drop", "skip_drop"), "dropping trees changes the earlier rounds, which are scored"
    ),
}

# Their targets must not be negative, as standardised ones are.
RAW_OBJECTIVES = {"count:poisson", "reg:tweedie", "reg:gamma", "reg:squaredlogerror"}
CONSTRAINTS = ("monotone_constraints", "interaction_constraints")
MARK = "0.375"  # no default, and exact in single precision


class _Boosted(Booster):
    """`iterations` is the number of rounds. Every other parameter is XGBoost's own, such as `eta` and `max_depth`."""

    def __init__(self, iterations: int = 1000, random_state: int | None = None, n_jobs: int = 1, **params: Any) -> None:
        super().__init__(iterations)
        self.constraints = {name: value for name in CONSTRAINTS if (value := params.pop(name, None)) is not None}
        self.params = {"nthread": n_jobs, "seed": random_state or 0} | _checked(params)
        self.takes_raw_target = self.params.get("objective") in RAW_OBJECTIVES

    @staticmethod
    @cache
    def main_name(name: str) -> str:
        """XGBoost's config shows a value under each of its parameter's names. The shortest is the main one."""
        try:
            with xgboost.config_context(verbosity=0):
                config = _config({name: MARK})
        except xgboost.core.XGBoostError:  # Only parameters that take fractions have several names.
            return name
        return min((key for key, value in config.items() if value == MARK), key=len, default=name)

    def _train(self, problem: Problem, stop: Stop) -> list[float]:
        params = _task_params(problem.classes, is_multiclass(self.params)) | self.params
        params |= self._constraints_for(problem.names, problem.absent)
        kinds = ["c" if place in problem.categories else "q" for place in range(problem.training[0].shape[1])]
        common = {"nthread": params["nthread"], "feature_types": kinds if problem.categories else None}
        training, validation = (
            xgboost.DMatrix(x, y, weight=weights, enable_categorical=True, **common)
            for x, y, weights in (problem.training, problem.validation)
        )
        recorder, watched = _Recorder(stop), [(validation, "validation")]
        self.booster_ = xgboost.train(
            params, training, self.iterations, evals=watched, verbose_eval=False, callbacks=[recorder]
        )
        return recorder.history

    def predict_at(self, x: Any, iteration: int) -> np.ndarray:
        values = self.booster_.inplace_predict(as_array(x), iteration_range=(0, iteration))
        return self._prediction(values.astype(np.float64))

    def _constraints_for(self, columns: Sequence[str], absent: Sequence[str]) -> dict[str, Any]:
        """As XGBoost takes them: by position. One by name follows its column, or goes with it if that was dropped."""

        def places(column: int | str) -> list[int]:
            if not isinstance(column, str):
                return [column]
            found = [place for place, name in enumerate(columns) if name == column or name.startswith(f"{column}=")]
            if not found and column not in absent:
                raise UserError(f"A constraint names '{column}', which is no column. {nearest_hint(column, columns)}")
            return found

        params = dict(self.constraints)
        if isinstance(monotone := params.get("monotone_constraints"), dict):
            signs = {place: sign for column, sign in monotone.items() for place in places(column)}
            monotone = [signs.get(place, 0) for place in range(len(columns))]
        if isinstance(monotone, list):
            params["monotone_constraints"] = tuple(monotone)
        if isinstance(groups := params.get("interaction_constraints"), list):
            params["interaction_constraints"] = json.dumps(
                [[at for column in group for at in places(column)] for group in groups]
            )
        return params


class BoostedRegressor(_Boosted):
    def predict(self, x: Any) -> np.ndarray:
        return self.predict_at(x, self.booster_.num_boosted_rounds())


class BoostedClassifier(_Boosted):
    classifies = True

    def predict_proba(self, x: Any) -> np.ndarray:
        return self.predict_at(x, self.booster_.num_boosted_rounds())

    def predict(self, x: Any) -> np.ndarray:
        return self.predict_proba(x).argmax(axis=1)


def _task_params(classes: int, multiclass: bool) -> dict[str, Any]:
    if not classes:
        return {"objective": "reg:squarederror", "eval_metric": "rmse"}
    if classes == 2 and not multiclass:
        return {"objective": "binary:logistic", "eval_metric": "logloss"}
    return {"objective": "multi:softprob", "eval_metric": "mlogloss", "num_class": classes}


class _Recorder(xgboost.callback.TrainingCallback):
    def __init__(self, stop: Stop) -> None:
        super().__init__()
        self.stop = stop
        self.history: list[float] = []

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        (self.history,) = evals_log["validation"].values()
        return self.stop(self.history)


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    """The parameters under XGBoost's main names. XGBoost itself only warns of one it does not know."""
    params = main_names("XGBoost", given, _Boosted.main_name, REFUSED)
    if params.get("booster", "gbtree") != "gbtree":
        raise ValueError("booster must be 'gbtree': the others cannot be taken back to an earlier iteration.")
    if params.get("objective") == "multi:softmax":  # It trains the same trees, but gives no probabilities.
        params["objective"] = "multi:softprob"
    classes = {"num_class": 2} if is_multiclass(params) else {}
    with warnings.catch_warnings(record=True) as caught, xgboost.config_context(verbosity=1):
        warnings.simplefilter("always")
        try:
            known = _config(params | classes | {"validate_parameters": True, "verbosity": 1}).keys()
        except xgboost.core.XGBoostError as error:
            raise ValueError(f"XGBoost refuses a parameter: {str(error).partition('Stack trace')[0].strip()}") from None
    for warning in caught:
        if unused := re.search(r'Parameters: \{ "(.*?)"', str(warning.message)):
            hint = nearest_hint(unused[1], sorted(known - {unused[1]} | {"iterations"}))
            raise ValueError(f"XGBoost has no parameter '{unused[1]}', or no use for it with these others. {hint}")
    return params


def _config(params: dict[str, Any]) -> dict[str, Any]:
    """All that XGBoost would train with."""
    data = xgboost.DMatrix(np.zeros((1, 1)), np.ones(1), nthread=1)
    probe = xgboost.Booster({"nthread": 1} | params, [data])
    return dict(_leaves(json.loads(probe.save_config())))


def _leaves(config: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        yield from _leaves(value) if isinstance(value, dict) else [(key, value)]
