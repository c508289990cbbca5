"""Prechelt's stopping rules ("Early stopping: but when?", 1998) replayed on the stored curves."""

import numpy as np
import pandas as pd

from fairtrial.optimisers import schedule
from fairtrial.store.layout import Run

RULES = [
    *(("GL", alpha) for alpha in (1, 2, 3, 5)),
    *(("PQ", alpha) for alpha in (0.5, 0.75, 1, 2, 3)),
    *(("UP", successive) for successive in (2, 3, 4, 6, 8)),
]
CELL = ["dataset", "architecture", "method"]
RULE = ["rule", "family", "threshold"]
FIGURES = ["epochs", "epochs_share", "test_error", "error_lost", "error_lost_share"]
COUNTS = ["runs", "never_fired", "unscored", "not_ok"]
COLUMNS = [*CELL, *RULE, *FIGURES, *COUNTS]
NEGLIGIBLE_SHARE = 0.01
"""Of the mean predictor's error. A loss as a share of a smaller error would swamp all others in a mean."""


def replay_curves(curves: dict[str, np.ndarray], strip: int) -> np.ndarray:
    """Epochs spent, test error at the lowest validation error by then, and 1 if the run ended first.

    A row a rule, and a last one for the whole run. `strip` is counted in looks.
    """
    validation = curves["validation_error"].astype(float)
    loss = schedule.generalisation_loss(validation)
    progress = schedule.training_progress(curves["training_error"], strip)
    # Like the others, GL waits for one strip; else the noise of the first batches would fire it.
    after_a_strip = np.concatenate([np.minimum.accumulate(validation[:strip]), validation[strip:]])
    first = {
        "GL": lambda alpha: schedule.first_gl(after_a_strip, alpha),
        "PQ": lambda alpha: schedule.first_true(schedule.pq_fires(loss, progress, alpha)),
        "UP": lambda successive: schedule.first_up(validation, successive, strip),
    }
    rows = []
    for stop in [*(first[family](threshold) for family, threshold in RULES), None]:
        last = len(validation) - 1 if stop is None else stop
        best = np.argmin(validation[: last + 1])
        rows.append((curves["epoch"][last], curves["test_error"][best], stop is None))
    return np.array(rows, dtype=float)


def replay_rules(trials: pd.DataFrame, runs: dict[str, Run], strip_epochs: float) -> list[tuple]:
    """Rows of COLUMNS: each rule's means over a method's trials. `runs` has, by path, those with a score."""
    rows = []
    for cell, own in trials.groupby(CELL):
        scored = [runs[path] for path in own["path"] if path in runs]
        strips = [max(1, round(strip_epochs * run.details["looks_per_epoch"])) for run in scored]
        totals = np.zeros((len(RULES) + 1, 3))
        for run, strip in zip(scored, strips, strict=True):
            totals += replay_curves(run.arrays, strip)
        unscored = len(own) - len(scored)
        epochs, errors = totals[:, :2].T / (np.nan if unscored else len(scored))
        negligible = NEGLIGIBLE_SHARE * max((run.details["mean_predictor_error"] for run in scored), default=0)
        whole_run = np.maximum(errors[-1], negligible)
        for index, (family, threshold) in enumerate(RULES):
            if family == "PQ" and 1 in strips:  # A strip of one stored look shows no progress.
                continue
            lost = errors[index] - errors[-1]
            lost_share = lost / whole_run if whole_run else np.nan if lost else 0.0
            figures = epochs[index], epochs[index] / epochs[-1], errors[index], lost, lost_share
            counts = len(own), int(totals[index, 2]), unscored, own["not_ok"].sum()
            rows.append((*cell, f"{family}{threshold}", family, threshold, *figures, *counts))
    return rows


def summarise_replay(replay: pd.DataFrame) -> pd.DataFrame:
    """A row a rule, each dataset weighing the same. `left_out` counts the runs of cells that have no mean."""
    # Rules compare only on the same runs.
    replay = replay[replay.groupby("rule")["runs"].transform("size") == replay.groupby(CELL).ngroups]
    means = ["epochs", "epochs_share", "error_lost", "error_lost_share"]
    whole = replay[means].notna().all(axis="columns")
    by_dataset = replay[whole].groupby([*RULE, "dataset"])[means].mean()
    counts = replay.assign(left_out=replay["runs"].where(~whole, 0)).groupby(RULE, sort=False)[[*COUNTS, "left_out"]]
    return counts.sum().join(by_dataset.groupby(RULE).mean())[[*means, *COUNTS, "left_out"]].reset_index()
