"""The work that each optimiser needs to match the baseline.

The work up to a run's own best flatters a method that learns little, as it gets there early. A shared goal does not.
"""

import numpy as np
import pandas as pd

from fairtrial.analysis.results import whole_mean
from fairtrial.stats.across import rank_methods
from fairtrial.stats.metrics import Measure
from fairtrial.store.layout import Run

WORK = Measure("work", "work", higher_is_better=False, relative=True, margin=0.05, unit="connection traversals")
COLUMNS = ["dataset", "architecture", "method", "work", "times_baseline", "reached", "trials", "not_ok"]


def work_to_reach(curves: dict[str, np.ndarray], goal: float) -> float:
    """Infinite if the validation error never falls to `goal`."""
    there = np.flatnonzero(curves["validation_error"] <= goal)
    return float(curves["work"][there[0]]) if len(there) else np.inf


def spent_by_look(run: Run, clock: str = "work") -> np.ndarray:
    """A step far past the budget is paid for but not judged. Its look repeats the last, and is put at the budget."""
    spent, errors = run.arrays[clock].astype(float), run.arrays["validation_error"]
    if len(spent) > 1 and errors[-1] == errors[-2]:
        spent[-1] = max(spent[-2], np.interp(run.figures.get("epoch_cap") or np.inf, run.arrays["epoch"], spent))
    return spent


def matching_work(trials: pd.DataFrame, runs: dict[str, Run], baseline: str | None, margin: float) -> list[tuple]:
    """Rows of COLUMNS for one dataset and architecture; none unless the baseline has a score in every trial.

    A trial's goal is the baseline's lowest validation error in it, plus the margin. `work` is the median over all
    trials, those that never get there counting as endless, so it is NaN unless more than half do.
    """
    goals = trials[trials["method"] == baseline].set_index("trial")["validation"] * (1 + margin)
    if goals.empty or goals.isna().any() or trials["method"].nunique() == 1:
        return []
    spent = [
        work_to_reach(runs[path].arrays, goals[trial]) if path in runs else np.inf
        for path, trial in zip(trials["path"], trials["trial"], strict=True)
    ]
    groups = trials.assign(spent=spent).groupby(["dataset", "architecture", "method"])
    medians = groups["spent"].apply(np.median).replace(np.inf, np.nan)
    relative = medians / medians.xs(baseline, level="method").item()
    return [
        (*names, medians[names], relative[names], np.isfinite(own["spent"]).sum(), len(own), own["not_ok"].sum())
        for names, own in groups
    ]


def matching_ranks(matching: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Mean ranks over datasets. A method comes last where it does not match the baseline on every architecture."""
    if matching.empty:
        return pd.DataFrame()
    table = matching.groupby(["dataset", "method"])["work"].agg(whole_mean).unstack()
    ranks = rank_methods(table, WORK, 0, [], seed).ranks.rename(columns={"unscored": "unmatched"})
    return ranks.assign(not_ok=ranks["method"].map(matching.groupby("method")["not_ok"].sum()))
