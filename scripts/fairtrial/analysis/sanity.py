"""The study's test errors beside the mean predictor's and Prechelt's."""

import numpy as np
import pandas as pd

from fairtrial.analysis.scores import whole_mean
from fairtrial.runs.results import StudyResults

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
PUBLISHED_COLUMNS = ["prechelt_linear", "prechelt_architecture", "prechelt_multilayer"]


def sanity_table(results: StudyResults, scores: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    files = {entry.name: entry.proben1 for entry in results.study.datasets}
    references = []
    for (dataset, architecture), trials in scores.groupby(["dataset", "architecture"]):
        # The mean predictor's error belongs to the split, so any scored run of a trial has it.
        paths = trials[trials["score"].notna()].groupby("trial")["path"].first()
        errors = paths.map(lambda path: results.run(path).details["mean_predictor_error"]).astype(float)
        mean_predictor = whole_mean(errors.reindex(trials["trial"].unique()))
        published = PRECHELT.get(files[dataset] or "", (np.nan, "", np.nan))
        references.append((dataset, architecture, mean_predictor, *published))
    columns = ["dataset", "architecture", "mean_predictor", *PUBLISHED_COLUMNS]
    own = summary[["dataset", "architecture", "method", "mean", "not_ok"]].rename(columns={"mean": "test_error"})
    return own.merge(pd.DataFrame(references, columns=columns))
