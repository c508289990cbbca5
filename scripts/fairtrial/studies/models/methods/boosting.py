"""Gradient-boosted trees, by XGBoost (Chen and Guestrin, 2016)."""

import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import xgboost

from fairtrial.errors import UserError, nearest_hint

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
    **dict.fromkeys(
        ("rate_drop", "one_drop", "skip_drop"), "dropping trees changes the earlier rounds, which are scored"
    ),
}

# Their targets must not be negative, as standardised ones are.
RAW_OBJECTIVES = {"count:poisson", "reg:tweedie", "reg:gamma", "reg:squaredlogerror"}
CONSTRAINTS = ("monotone_constraints", "interaction_constraints")


class _Boosted:
    """`iterations` is the number of rounds. Every other parameter is XGBoost's own, such as `eta` and `max_depth`."""

    takes_missing = True

    def __init__(self, iterations: int = 1000, random_state: int | None = None, **params: Any) -> None:
        if isinstance(iterations, bool) or not isinstance(iterations, int | float) or iterations < 1 or iterations % 1:
            raise ValueError(f"iterations must be a whole number from 1, not {iterations!r}.")
        self.iterations = int(iterations)
        self.constraints = {name: value for name in CONSTRAINTS if (value := params.pop(name, None)) is not None}
        self.params = {"nthread": 1, "seed": random_state or 0} | _checked(params)
        self.takes_raw_target = self.params.get("objective") in RAW_OBJECTIVES

    def fit(self, x: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        params = self._task_params(y) | self.params | self._constraints_for([], [])
        self.booster_ = xgboost.train(params, self._matrix(x, y, sample_weight), self.iterations)
        return self

    def fit_history(
        self,
        x: Any,
        y: np.ndarray,
        x_validation: Any,
        y_validation: np.ndarray,
        stop: Callable[[list[float]], bool],
        sample_weight: np.ndarray | None = None,
        validation_weight: np.ndarray | None = None,
        feature_names: Sequence[str] = (),
        absent_names: Sequence[str] = (),
    ) -> np.ndarray:
        recorder = _Recorder(stop)
        self.booster_ = xgboost.train(
            self._task_params(y) | self.params | self._constraints_for(feature_names, absent_names),
            self._matrix(x, y, sample_weight),
            self.iterations,
            evals=[(self._matrix(x_validation, y_validation, validation_weight), "validation")],
            verbose_eval=False,
            callbacks=[recorder],
        )
        return np.array(recorder.history)

    def predict_at(self, x: Any, iteration: int) -> np.ndarray:
        return self.booster_.inplace_predict(_plain(x), iteration_range=(0, iteration)).astype(np.float64)

    def _matrix(self, x: Any, y: np.ndarray, weights: np.ndarray | None) -> xgboost.DMatrix:
        return xgboost.DMatrix(_plain(x), y, weight=weights, nthread=self.params["nthread"], enable_categorical=True)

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


def _plain(x: Any) -> Any:
    """A frame with its dates as numbers, and without its names, of which XGBoost refuses many."""
    if isinstance(x, np.ndarray):
        return x
    dates = {name: x[name].to_numpy("datetime64[s]") for name in x.select_dtypes("datetime")}
    seconds = {name: np.where(np.isnat(values), np.nan, values.astype(float)) for name, values in dates.items()}
    return x.assign(**seconds).set_axis([f"f{place}" for place in range(x.shape[1])], axis="columns")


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
