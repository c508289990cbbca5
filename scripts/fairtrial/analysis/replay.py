"""Prechelt's stopping rules ("Early stopping: but when?", 1998) replayed on the stored curves."""

import numpy as np
import pandas as pd

from fairtrial.protocols.stopping import first_gl, first_pq, first_up
from fairtrial.runs.results import StudyResults

STRIP_EPOCHS = 5
RULES = [
    *(("GL", alpha) for alpha in (1, 2, 3, 5)),
    *(("PQ", alpha) for alpha in (0.5, 0.75, 1, 2, 3)),
    *(("UP", successive) for successive in (2, 3, 4, 6, 8)),
]
RULE_NAMES = [f"{family}{threshold}" for family, threshold in RULES]
CELL = ["dataset", "architecture", "method"]
RULE = ["rule", "family", "threshold"]
FIGURES = ["epochs", "epochs_share", "test_error", "error_lost", "error_lost_share"]
COUNTS = ["runs", "never_fired", "unscored", "not_ok"]


def replay_curves(curves: dict[str, np.ndarray], strip: int) -> np.ndarray:
    """A row a rule, and a last one for the whole run: epochs spent, test error of the best look by then, never fired."""
    training, validation = (curves[name].astype(float) for name in ("training_error", "validation_error"))
    rows = []
    for family, threshold in [*RULES, ("none", 0)]:
        stop = None
        if family == "GL":
            stop = first_gl(validation, threshold)
        elif family == "PQ":
            stop = first_pq(training, validation, threshold, strip)
        elif family == "UP":
            stop = first_up(validation, int(threshold), strip)
        last = len(validation) - 1 if stop is None else stop
        best = np.argmin(validation[: last + 1])
        rows.append((curves["epoch"][last], curves["test_error"][best], stop is None))
    return np.array(rows, dtype=float)


def replay_study(results: StudyResults, scores: pd.DataFrame) -> pd.DataFrame:
    """Each rule's means over the selected runs of each dataset, architecture and method."""
    rows = []
    for cell, trials in scores.groupby(CELL):
        replays = []
        for path in trials.loc[trials["score"].notna(), "path"]:
            run = results.run(path)
            strip = max(1, round(STRIP_EPOCHS * run.details["looks_per_epoch"]))
            replays.append(replay_curves(run.arrays, strip))
        unscored, not_ok = len(trials) - len(replays), trials["not_ok"].sum()
        totals = np.sum(replays, axis=0) if replays else np.zeros((len(RULES) + 1, 3))
        epochs, errors = totals[:, :2].T / (np.nan if unscored else len(replays))
        for index, (name, rule) in enumerate(zip(RULE_NAMES, RULES, strict=True)):
            lost = errors[index] - errors[-1]
            lost_share = lost / errors[-1] if errors[-1] else np.nan if lost else 0.0
            figures = epochs[index], epochs[index] / epochs[-1], errors[index], lost, lost_share
            rows.append((*cell, name, *rule, *figures, len(trials), int(totals[index, 2]), unscored, not_ok))
    return pd.DataFrame(rows, columns=[*CELL, *RULE, *FIGURES, *COUNTS])


def summarise_replay(replay: pd.DataFrame) -> pd.DataFrame:
    """A row a rule, each dataset weighing the same. `left_out` counts the runs of cells that have no mean."""
    means = ["epochs", "epochs_share", "error_lost", "error_lost_share"]
    whole = replay[means].notna().all(axis="columns")
    by_dataset = replay[whole].groupby([*RULE, "dataset"])[means].mean()
    counts = replay.assign(left_out=replay["runs"].where(~whole, 0)).groupby(RULE, sort=False)[[*COUNTS, "left_out"]]
    return counts.sum().join(by_dataset.groupby(RULE).mean())[[*means, *COUNTS, "left_out"]].reset_index()
