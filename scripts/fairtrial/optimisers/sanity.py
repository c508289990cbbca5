"""The study's test errors beside the mean predictor's and Prechelt's."""

import numpy as np
import pandas as pd

from fairtrial.analysis.scores import whole_mean
from fairtrial.store.layout import Run

# Mean test errors on each file's own split, from L. Prechelt, "Proben1", Technical Report 21/94, Universität Karlsruhe,
# 1994, tables 3, 4, 10 and 11: the linear network's, then a multilayer network and its error.
PRECHELT = {
    "cancer1": (3.52, "4x2", 1.32),
    "card1": (10.61, "32", 10.35),
    "flare1": (0.52, "32", 0.54),
    "gene1": (9.92, "4x2", 8.66),
    "heartc1": (16.12, "16x8", 16.99),
    "horse1": (12.93, "16x8", 13.32),
}
COLUMNS = [
    *("dataset", "architecture", "method", "test_error", "not_ok", "mean_predictor"),
    *("prechelt_linear", "prechelt_architecture", "prechelt_multilayer"),
]


def reference_errors(trials: pd.DataFrame, runs: dict[str, Run], proben1: str | None) -> list[tuple]:
    """Rows of COLUMNS for one dataset and architecture."""
    # The mean predictor's error belongs to the split, so any scored run of a trial has it.
    errors = [runs[path].details["mean_predictor_error"] if path in runs else np.nan for path in trials["path"]]
    mean_predictor = whole_mean(trials.assign(error=errors).groupby("trial")["error"].first())
    is_squared = all(run.figures.get("loss", "squared-error") == "squared-error" for run in runs.values())
    published = PRECHELT[proben1] if is_squared and proben1 in PRECHELT else (np.nan, "", np.nan)
    return [
        (*names, whole_mean(own["score"]), own["not_ok"].sum(), mean_predictor, *published)
        for names, own in trials.groupby(["dataset", "architecture", "method"])
    ]
