"""Gradient-boosted trees, by LightGBM (Ke et al., 2017)."""

import re
from typing import Any

import lightgbm
import numpy as np

from fairtrial.errors import NEAR_MISS, nearest_hint
from fairtrial.models.methods.params import ALIASES
from fairtrial.models.methods.rounds import ONE_LOSS, ONE_RULE, ROUNDS, Booster, Problem, Stop, as_array, main_names

REFUSED = {
    **dict.fromkeys(("n_estimators", "num_iterations", "num_boost_round"), ROUNDS),
    **dict.fromkeys(("early_stopping_round", "early_stopping_rounds"), ONE_RULE),
    **dict.fromkeys(("num_class", "categorical_feature"), "it follows from the data"),
    "metric": ONE_LOSS,
}
# Their targets must be in their own unit.
RAW_OBJECTIVES = {"poisson", "gamma", "tweedie", "mape"}
# Left to itself, LightGBM times two layouts and takes the quicker, so results would differ from run to run.
REPEATABLE = {"deterministic": True, "force_col_wise": True, "verbosity": -1}


class _Light(Booster):
    """`iterations` is the most rounds. Every other parameter is LightGBM's own, such as `num_leaves`."""

    def __init__(self, iterations: int = 2000, random_state: int | None = None, n_jobs: int = 1, **params: Any) -> None:
        super().__init__(iterations)
        own = _checked(params)
        bagging = {"bagging_freq": 1} if "bagging_fraction" in own else {}  # Without it, the fraction does nothing.
        self.params = REPEATABLE | {"num_threads": n_jobs, "seed": random_state or 0} | bagging | own
        self.takes_raw_target = own.get("objective") in RAW_OBJECTIVES

    def _train(self, problem: Problem, stop: Stop) -> list[float]:
        params, (x, y, weights) = _task_params(problem.classes) | self.params, problem.training
        training = lightgbm.Dataset(x, y, weight=weights, categorical_feature=problem.categories, params=params)
        self.booster_ = booster = lightgbm.Booster(params, training)
        booster.add_valid(training.create_valid(*problem.validation), "validation")
        history: list[float] = []
        self._kept_rounds = []  # A round that finds no split is not kept.
        while len(history) < self.iterations and not stop(history):
            booster.update()
            self._kept_rounds.append(booster.current_iteration())
            history.append(booster.eval_valid()[0][2])
        booster.free_dataset()
        return history

    def predict_at(self, x: Any, iteration: int) -> np.ndarray:
        rounds, threads = self._kept_rounds[iteration - 1], self.params["num_threads"]
        values = self.booster_.predict(as_array(x), num_iteration=rounds, num_threads=threads)
        return self._prediction(np.asarray(values))


class LightRegressor(_Light):
    pass


class LightClassifier(_Light):
    classifies = True


def _task_params(classes: int) -> dict[str, Any]:
    if not classes:
        return {"objective": "regression", "metric": "rmse"}
    if classes == 2:
        return {"objective": "binary", "metric": "binary_logloss"}
    return {"objective": "multiclass", "metric": "multi_logloss", "num_class": classes}


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    """LightGBM itself only warns of a parameter that it does not know. A saved model lists those that it does."""
    params = main_names("LightGBM", given, ALIASES["lightgbm"], REFUSED)
    if params.get("boosting", "gbdt") not in ("gbdt", "goss"):
        raise ValueError("boosting must be 'gbdt': the others cannot be taken back to an earlier iteration.")
    # Those that speak of the columns or the task would not fit the probe's table.
    plain = {name: value for name, value in params.items() if not isinstance(value, list) and name != "objective"}
    plain |= REPEATABLE | {"num_threads": 1}
    try:
        probe = lightgbm.Booster(plain, lightgbm.Dataset(np.eye(10), np.ones(10), params=plain))
    except lightgbm.basic.LightGBMError as error:
        raise ValueError(f"LightGBM refuses a parameter: {str(error).partition(' at ')[0]}") from None
    known = re.findall(r"^\[(\w+):", probe.model_to_string(), re.MULTILINE)
    for name in params.keys() - known:
        raise ValueError(f"LightGBM has no parameter '{name}'. {nearest_hint(name, known, NEAR_MISS)}".strip())
    return params
