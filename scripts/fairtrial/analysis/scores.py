"""Each method's score in each trial, and their summary."""

import numpy as np
import pandas as pd

from fairtrial.analysis.measure import BY_TASK, TEST_ERROR
from fairtrial.runs.results import StudyResults


def cell_columns(results: StudyResults) -> list[str]:
    """The columns that name one dataset and variant: one family of comparisons."""
    return ["dataset", *results.variant_columns]


def scored_runs(results: StudyResults) -> pd.DataFrame:
    """All runs in order of name, with `measure`, `score` (NaN if there is none), `validation` and `not_ok`."""
    order = [*cell_columns(results), "method", "trial", "setting"]
    runs = results.runs.sort_values(order, ignore_index=True)
    if results.study.kind == "models":
        measure = [BY_TASK[task].name for task in runs["task"]]
        runs = runs.assign(measure=measure, score=runs["test_score"], validation=runs["validation_loss"])
    else:
        runs = runs.assign(measure=TEST_ERROR.name, score=runs["test_error"], validation=runs["validation_error"])
        runs["engine"] = runs["engine"].astype(object).fillna("")
    return runs.assign(score=runs["score"].where(np.isfinite(runs["score"])), not_ok=runs["status"] != "ok")


def trial_scores(runs: pd.DataFrame, cell: list[str]) -> pd.DataFrame:
    """The selected run of each trial. `not_ok` and `tuning_seconds` cover all the settings that the trial tried."""
    trials = runs.groupby([*cell, "method", "trial"])
    totals = {"not_ok": trials["not_ok"].transform("sum"), "tuning_seconds": trials["seconds"].transform("sum")}
    return runs.assign(**totals)[runs["selected"].astype(bool)].reset_index(drop=True)


def whole_mean(values: pd.Series) -> float:
    """NaN if any value is missing: a mean of the survivors would flatter a method that fails on the hard cases."""
    return values.mean(skipna=False)


def summarise(scores: pd.DataFrame, cell: list[str]) -> pd.DataFrame:
    groups = scores.groupby([*cell, "method", "measure"])
    score = groups["score"]
    unscored = score.size() - score.count()
    spread = {
        "mean": score.mean(),
        "sd": score.std(),
        "median": score.median(),
        "q25": score.quantile(0.25),
        "q75": score.quantile(0.75),
    }
    summary = pd.DataFrame({name: values.where(unscored == 0) for name, values in spread.items()}).assign(
        trials=score.size(),
        not_ok=groups["not_ok"].sum(),
        seconds=groups["seconds"].agg(whole_mean),
        unscored=unscored,
        survivors_mean=score.mean().where(unscored > 0),
    )
    if "architecture" in cell:
        summary = summary.assign(
            work=groups["work"].agg(whole_mean).where(unscored == 0),
            engine=groups["engine"].agg(lambda engines: " and ".join(sorted(set(engines) - {""}))),
            never_fired=groups["stop_epoch"].agg(lambda epochs: int(epochs.isna().sum())) - unscored,
            diverged=groups["status"].agg(lambda statuses: int((statuses == "diverged").sum())),
        )
    return summary.reset_index()
