"""A verdict on each pair of methods, on each dataset and variant."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.stats.comparisons import holm, holm_factors, pairs_to_compare
from fairtrial.stats.corrected_t import PairedTest, corrected_t, trials_needed, verdict
from fairtrial.stats.round_off import differences
from fairtrial.wording import count

COLUMNS = [
    *("measure", "a", "b", "difference", "low", "high", "p_holm", "verdict"),
    *("p", "margin", "trials", "not_ok", "trials_needed", "note"),
]
OPPOSITE = {"better": "worse", "worse": "better", "equivalent": "equivalent", "undecided": "undecided"}


def judge_pairs(results: StudyResults, scores: pd.DataFrame, overlaps: dict[str, float]) -> pd.DataFrame:
    """`overlaps` has each dataset's test rows / training rows, or 0 where all trials share one split."""
    cell = results.cell
    rows = [
        dict(zip(cell, names, strict=True)) | row
        for names, family in scores.groupby(cell)
        for row in _judge_family(results, family, overlaps[names[0]])
    ]
    return pd.DataFrame(rows, columns=[*cell, *COLUMNS]).astype({"trials_needed": "Int64"})


def verdicts_of(method: str, pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs that `method` is in, each with its `rival`, and with `verdict` turned to be of `method`."""
    own = pairs[(pairs["a"] == method) | (pairs["b"] == method)]
    first = own["a"] == method
    turned = own["verdict"].where(first, own["verdict"].map(OPPOSITE))
    return own.assign(rival=own["b"].where(first, own["a"]), verdict=turned)


def paired_test(a: np.ndarray, b: np.ndarray, overlap: float) -> PairedTest:
    if np.isnan(a).any() or np.isnan(b).any():
        return PairedTest(len(a), overlap, mean=np.nan)
    return corrected_t(differences(a, b), overlap)


def _judge_family(results: StudyResults, family: pd.DataFrame, overlap: float) -> Iterator[dict[str, Any]]:
    study, measure = results.study, results.measure_of(family)
    trials = dict(iter(family.groupby("method")))
    score = {method: rows["score"].to_numpy() for method, rows in trials.items()}
    faults = {method: _faults(method, rows) for method, rows in trials.items()}
    not_ok = family.groupby("method")["not_ok"].sum().to_dict()

    pairs = pairs_to_compare(trials, study.baseline, study.comparisons)
    tests = [paired_test(score[a], score[b], overlap) for a, b in pairs]
    p = np.array([test.p for test in tests])
    for (a, b), test, p_holm, factor in zip(pairs, tests, holm(p), holm_factors(p), strict=True):
        margin = results.margin(measure) * (
            (abs(score[a].mean()) + abs(score[b].mean())) / 2 if measure.relative else 1
        )
        outcome = verdict(test, p_holm, margin, measure.sign)
        needed = trials_needed(test, margin, factor) if outcome == "undecided" and test.sd > 0 else None
        notes = [*faults[a], *faults[b], *_remarks(test, outcome, needed)]
        yield {
            "measure": measure.name,
            "a": a,
            "b": b,
            "difference": test.mean,
            "low": test.low,
            "high": test.high,
            "p_holm": p_holm,
            "verdict": outcome,
            "p": test.p,
            "margin": margin,
            "trials": test.trials,
            "not_ok": not_ok[a] + not_ok[b],
            "trials_needed": needed,
            "note": " ".join(notes),
        }


def _faults(method: str, trials: pd.DataFrame) -> list[str]:
    of_all = f"of {count(len(trials), 'trial')}"
    unscored = trials["score"].isna()
    notes = []
    if unscored.any():
        causes = sorted(set(trials.loc[unscored, "status"].replace("ok", "the measure is undefined")))
        notes.append(f"Not tested: {method} has no score in {unscored.sum()} {of_all} ({', '.join(causes)}).")
    if diverged := (~unscored & (trials["status"] == "diverged")).sum():
        notes.append(f"In {diverged} {of_all} {method} diverged, and counts with its best earlier figures.")
    if "clipped" in trials and (clipped := trials["clipped"].sum()):
        notes.append(f"{count(clipped, 'test prediction')} of {method} had to be clipped for the metric.")
    if lost := trials.loc[trials["status"] == "ok", "not_ok"].sum():
        notes.append(f"In {count(lost, 'run')} a setting of {method} was not ok, so another was chosen.")
    return notes


def _remarks(test: PairedTest, outcome: str, needed: int | None) -> Iterator[str]:
    if np.isnan(test.mean):
        return
    if test.trials == 1:
        yield "One trial gives no measure of uncertainty."
        return
    if test.sd == 0:
        yield "The difference is the same in every trial."
    elif needed:
        yield f"About {needed} trials in all might settle it."
    elif outcome == "undecided":
        yield "More trials are unlikely to settle it."
    if test.overlap == 0:
        yield "Speaks of one fixed split only."
