"""Gradient-boosted trees, by XGBoost (Chen and Guestrin, 2016)."""

import json
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import xgboost

from fairtrial.errors import nearest_hint

# XGBoost takes either name. Given both, it would ignore one in silence.
ALIASES = {
    "learning_rate": "eta",
    "reg_lambda": "lambda",
    "reg_alpha": "alpha",
    "min_split_loss": "gamma",
    "n_jobs": "nthread",
}
REFUSED = {
    "n_estimators": "the number of rounds is `iterations`",
    "num_boost_round": "the number of rounds is `iterations`",
    "early_stopping_rounds": "`smoothing.patience` stops all iterative models by one rule",
    "eval_metric": "all models are judged by the same validation loss",
    "num_class": "it follows from the data",
}


class _Boosted:
    """`iterations` is the number of rounds. Every other parameter is XGBoost's own, such as `eta` and `max_depth`."""

    takes_missing = True

    def __init__(self, iterations: int = 1000, random_state: int | None = None, **params: Any) -> None:
        if isinstance(iterations, bool) or not isinstance(iterations, int | float) or iterations < 1 or iterations % 1:
            raise ValueError(f"iterations must be a whole number from 1, not {iterations!r}.")
        self.iterations = int(iterations)
        self.params = {"nthread": 1, "seed": random_state or 0} | _checked(params)

    def fit(self, x: np.ndarray, y: np.ndarray) -> Self:
        self.booster_ = xgboost.train(self._task_params(y) | self.params, self._matrix(x, y), self.iterations)
        return self

    def fit_history(
        self,
        x: np.ndarray,
        y: np.ndarray,
        x_validation: np.ndarray,
        y_validation: np.ndarray,
        stop: Callable[[list[float]], bool],
    ) -> np.ndarray:
        recorder = _Recorder(stop)
        self.booster_ = xgboost.train(
            self._task_params(y) | self.params,
            self._matrix(x, y),
            self.iterations,
            evals=[(self._matrix(x_validation, y_validation), "validation")],
            verbose_eval=False,
            callbacks=[recorder],
        )
        return np.array(recorder.history)

    def predict_at(self, x: np.ndarray, iteration: int) -> np.ndarray:
        return self.booster_.inplace_predict(x, iteration_range=(0, iteration)).astype(np.float64)

    def _matrix(self, x: np.ndarray, y: np.ndarray) -> xgboost.DMatrix:
        return xgboost.DMatrix(x, y, nthread=self.params["nthread"])

    def _task_params(self, y: np.ndarray) -> dict[str, Any]:
        raise NotImplementedError


class BoostedRegressor(_Boosted):
    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.predict_at(x, self.booster_.num_boosted_rounds())

    def _task_params(self, y: np.ndarray) -> dict[str, Any]:
        return {"objective": "reg:squarederror", "eval_metric": "rmse"}


class BoostedClassifier(_Boosted):
    def predict_at(self, x: np.ndarray, iteration: int) -> np.ndarray:
        p = super().predict_at(x, iteration)
        return np.column_stack([1 - p, p]) if p.ndim == 1 else p / p.sum(axis=1, keepdims=True)

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return self.predict_at(x, self.booster_.num_boosted_rounds())

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.predict_proba(x).argmax(axis=1)

    def _task_params(self, y: np.ndarray) -> dict[str, Any]:
        classes = int(y.max()) + 1
        if classes == 2:
            return {"objective": "binary:logistic", "eval_metric": "logloss"}
        return {"objective": "multi:softprob", "eval_metric": "mlogloss", "num_class": classes}


class _Recorder(xgboost.callback.TrainingCallback):
    def __init__(self, stop: Callable[[list[float]], bool]) -> None:
        super().__init__()
        self.stop = stop
        self.history: list[float] = []

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        (self.history,) = evals_log["validation"].values()
        return self.stop(self.history)


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    """The parameters under XGBoost's main names. XGBoost itself only warns of one it does not know."""
    for name in given:
        if name in REFUSED:
            raise ValueError(f"xgboost takes no '{name}' here: {REFUSED[name]}.")
        if ALIASES.get(name) in given:
            raise ValueError(f"'{name}' and '{ALIASES[name]}' are one XGBoost parameter. Use '{ALIASES[name]}' alone.")
    params = {ALIASES.get(name, name): value for name, value in given.items() if value is not None}
    if params.get("booster", "gbtree") != "gbtree":
        raise ValueError("booster must be 'gbtree': the others cannot be taken back to an earlier iteration.")
    if isinstance(params.get("monotone_constraints"), list):  # YAML has no tuples, and XGBoost takes no list.
        params["monotone_constraints"] = tuple(params["monotone_constraints"])

    with warnings.catch_warnings(record=True) as caught, xgboost.config_context(verbosity=1):
        warnings.simplefilter("always")
        data = xgboost.DMatrix(np.zeros((1, 1)), np.ones(1), nthread=1)
        try:
            probe = xgboost.Booster({"nthread": 1} | params | {"validate_parameters": True, "verbosity": 1}, [data])
            known = set(_keys(json.loads(probe.save_config())))
        except xgboost.core.XGBoostError as error:
            raise ValueError(f"XGBoost refuses a parameter: {str(error).partition('Stack trace')[0].strip()}") from None
    for warning in caught:
        if unused := re.search(r'Parameters: \{ "(.*?)"', str(warning.message)):
            hint = nearest_hint(unused[1], sorted(known - {unused[1]} | {"iterations"}))
            raise ValueError(f"XGBoost has no parameter '{unused[1]}', or no use for it with these others. {hint}")
    return params


def _keys(config: dict[str, Any]) -> Iterator[str]:
    for key, value in config.items():
        yield from _keys(value) if isinstance(value, dict) else [key]
