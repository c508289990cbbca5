"""Gradient-boosted trees, by CatBoost (Prokhorenkova et al., 2018)."""

import inspect
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from fairtrial.errors import NEAR_MISS, UserError, nearest_hint
from fairtrial.models.methods.rounds import ONE_LOSS, ONE_RULE, ROUNDS, Booster, Problem, Stop, as_array, main_names

try:
    import catboost
except ModuleNotFoundError:
    raise UserError("CatBoost is an optional extra, and is not installed. Run `pip install catboost`.") from None

REFUSED = {
    "iterations": ROUNDS,
    **dict.fromkeys(("od_type", "od_wait", "od_pval", "use_best_model"), ONE_RULE),
    **dict.fromkeys(("eval_metric", "class_weights", "auto_class_weights", "scale_pos_weight"), ONE_LOSS),
    "cat_features": "it follows from the data",
    "model_shrink_rate": "shrinking changes the earlier rounds, which are scored",
}
KNOWN = inspect.signature(catboost.CatBoostRegressor).parameters.keys()
QUIET = {"logging_level": "Silent", "allow_writing_files": False, "use_best_model": False}


class _Cat(Booster):
    """`iterations` is the most rounds. Every other parameter is CatBoost's own, such as `depth`."""

    def __init__(self, iterations: int = 2000, random_state: int | None = None, n_jobs: int = 1, **params: Any) -> None:
        super().__init__(iterations)
        own = main_names("CatBoost", params, self.main_name, REFUSED)
        for name in own.keys() - KNOWN:
            raise ValueError(f"CatBoost has no parameter '{name}'. {nearest_hint(name, KNOWN, NEAR_MISS)}".strip())
        sampling = {"bootstrap_type": "Bernoulli"} if "subsample" in own else {}  # as for several classes it must be
        # CatBoost's own rate would follow from `iterations`, which is only a cap here.
        self.params = QUIET | {"learning_rate": 0.05, "thread_count": n_jobs, "random_seed": random_state or 0}
        self.params |= sampling | own
        loss = str(own.get("objective", own.get("loss_function")))
        self.takes_raw_target = loss.startswith(("Poisson", "Tweedie", "MAPE"))
        if self.takes_raw_target and "MAPE" not in loss:
            raise ValueError("with this loss CatBoost reports no RMSE in the target's unit. Use lightgbm or xgboost.")

    @staticmethod
    def main_name(name: str) -> str:
        return _main_names().get(name, name)

    @classmethod
    def settled_by(cls, params: Mapping[str, Any]) -> set[str]:
        idle = {"subsample"} if params.get("bootstrap_type") in ("Bayesian", "No") else set()
        return super().settled_by(params) | idle | ({"grow_policy"} if "Ordered" in params.values() else set())

    def _train(self, problem: Problem, stop: Stop) -> list[float]:
        self._categories = problem.categories
        loss = {0: "RMSE", 2: "Logloss"}.get(problem.classes, "MultiClass")
        recorder = _Recorder(stop, loss)
        params = {"loss_function": loss, "eval_metric": loss, "iterations": self.iterations} | self.params
        # Older trees would shrink under monotone constraints.
        self.booster_ = catboost.CatBoost(params | {"model_shrink_rate": 0}).fit(
            self._pool(*problem.training), eval_set=self._pool(*problem.validation), callbacks=[recorder]
        )
        return recorder.history

    def predict_at(self, x: Any, iteration: int) -> np.ndarray:
        kind = "Probability" if self.classifies else "RawFormulaVal"
        return self.booster_.predict(self._pool(x), kind, ntree_end=iteration, thread_count=self.params["thread_count"])

    def _pool(self, x: Any, y: np.ndarray | None = None, weights: np.ndarray | None = None) -> catboost.Pool:
        frame = pd.DataFrame(as_array(x))
        frame[self._categories] = frame[self._categories].fillna(-1).astype(int)
        return catboost.Pool(frame, y, self._categories, weight=weights, thread_count=self.params["thread_count"])


class CatRegressor(_Cat):
    pass


class CatClassifier(_Cat):
    classifies = True


@cache
def _main_names() -> dict[str, str]:
    """By alias. Given every parameter at once, CatBoost objects to one group of synonyms at a time, main name first."""
    mains: dict[str, str] = {}
    for _ in KNOWN:
        try:
            catboost.CatBoost(dict.fromkeys(KNOWN - mains.keys(), "?")).fit(np.eye(2), [0, 1])
        except Exception as error:  # In the end it objects to the values.
            if not (group := re.search(r"only one of the parameters (.*) should", str(error))):
                break
            names = group[1].split(", ")
            mains |= dict.fromkeys(names, names[0])
    return mains


class _Recorder:
    def __init__(self, stop: Stop, loss: str) -> None:
        self.stop, self.loss = stop, loss
        self.history: list[float] = []

    def after_iteration(self, info: Any) -> bool:
        """Whether to go on."""
        self.history.append(info.metrics["validation"][self.loss][-1])
        return not self.stop(self.history)
