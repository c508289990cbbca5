"""Plug-ins whose seconds are far beyond what their counted work explains, as happens with uncharged algebra."""

from collections.abc import Callable, Collection

import pandas as pd

from fairtrial.store.layout import Run

FAR_BEYOND = 10  # times the seconds that are explained
STEP_SECONDS = 5e-5  # what plain Python spends on a step, whatever its work
FRAMEWORK_STEP_SECONDS = 5e-4
FRAMEWORKS = {"torch", "jax"}
WORK_SECONDS = 1e-9  # for a unit of work, where no compiled method gives this machine's pace
COLUMNS = ["dataset", "architecture", "method", "seconds", "explained", "times"]


def slow_plug_ins(scores: pd.DataFrame, plug_ins: Collection[str], read: Callable[[str], Run]) -> pd.DataFrame:
    """Rows of COLUMNS, with medians over the selected runs in `scores`. Runs stored without their steps give none."""
    rows = []
    totals = ["total_seconds", "total_work", "total_steps"]
    known = scores.reindex(columns=[*COLUMNS[:3], "engine", "path", *totals]).dropna()
    for cell, trials in known.groupby(COLUMNS[:2]):
        compiled = trials[trials["engine"] == "compiled"]
        pace = (compiled["total_seconds"] / compiled["total_work"]).median() if len(compiled) else WORK_SECONDS
        for method, own in trials[trials["method"].isin(plug_ins) & (trials["engine"] == "python")].groupby("method"):
            uses_framework = FRAMEWORKS & set(read(own["path"].iloc[0]).recipe["libraries"])
            a_step = FRAMEWORK_STEP_SECONDS if uses_framework else STEP_SECONDS
            explained = own["total_work"] * pace + own["total_steps"] * a_step
            if (times := (own["total_seconds"] / explained).median()) > FAR_BEYOND:
                rows.append((*cell, method, own["total_seconds"].median(), explained.median(), times))
    return pd.DataFrame(rows, columns=COLUMNS)
