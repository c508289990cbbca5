"""Scores from a run's stored predictions. Nothing here is in a run's key, so a new metric trains nothing."""

from collections.abc import Mapping

import numpy as np

from fairtrial.stats.measure import Measure
from fairtrial.stats.metrics import METRICS, Scored

R2 = Measure("r2", "test R²", higher_is_better=True, margin=0.01)
AUC = Measure("auc", "test AUC", higher_is_better=True, margin=0.01)
BY_TASK = {"regression": R2, "classification": AUC}
# The metric behind each figure that every run has.
FIGURES = {
    "regression": {"test_score": "r2", "test_rmse": "rmse", "test_mae": "mae"},
    "classification": {
        "test_score": "auc",
        "test_cross_entropy": "log_loss",
        "test_brier": "brier",
        "test_accuracy": "accuracy",
    },
}


def scored(arrays: Mapping[str, np.ndarray], part: str) -> Scored:
    """`part` is "validation" or "test"."""
    return Scored(arrays[f"{part}_rows"], arrays[f"{part}_truth"], arrays[f"{part}_prediction"])


def figures_on_test(arrays: Mapping[str, np.ndarray]) -> dict[str, float]:
    if "test_truth" not in arrays:  # It left no predictions, or is of format 1 and has its scores with it.
        return {}
    test = scored(arrays, "test")
    task = "regression" if test.prediction.ndim == 1 else "classification"
    return {figure: METRICS[name].score(test) for figure, name in FIGURES[task].items()}
