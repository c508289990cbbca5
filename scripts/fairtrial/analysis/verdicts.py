"""A verdict on each pair of methods, on each dataset and variant."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairtrial.analysis.differences import Contest, Referee
from fairtrial.analysis.results import StudyResults
from fairtrial.stats.comparisons import pairs_to_compare
from fairtrial.stats.estimate import Estimate, Judgement
from fairtrial.wording import count, number

COLUMNS = [
    *("measure", "a", "b", "difference", "low", "high", "p_holm", "verdict"),
    *("p", "margin", "trials", "not_ok", "trials_needed", "note"),
    *("low_adjusted", "high_adjusted", "detectable", "test"),
]
OPPOSITE = {"better": "worse", "worse": "better", "equivalent": "equivalent", "undecided": "undecided"}


def judge_pairs(results: StudyResults, scores: pd.DataFrame, referee: Referee) -> pd.DataFrame:
    cell = results.cell
    rows = [
        dict(zip(cell, names, strict=True)) | row
        for names, family in scores.groupby(cell)
        for row in _judge_family(results, family, referee)
    ]
    return pd.DataFrame(rows, columns=[*cell, *COLUMNS]).astype({"trials_needed": "Int64"})


def verdicts_of(method: str, pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs that `method` is in, each with its `rival`, and with `verdict` turned to be of `method`."""
    own = pairs[(pairs["a"] == method) | (pairs["b"] == method)]
    first = own["a"] == method
    turned = own["verdict"].where(first, own["verdict"].map(OPPOSITE))
    return own.assign(rival=own["b"].where(first, own["a"]), verdict=turned)


def _judge_family(results: StudyResults, family: pd.DataFrame, referee: Referee) -> Iterator[dict[str, Any]]:
    faults = {method: _faults(method, rows) for method, rows in family.groupby("method")}
    not_ok = family.groupby("method")["not_ok"].sum().to_dict()
    if not (pairs := pairs_to_compare(faults, results.study.baseline, results.study.comparisons)):
        return
    contest = referee.contest(family)
    for (a, b), (estimate, judged) in zip(pairs, contest.judge_pairs(pairs), strict=True):
        yield {
            "measure": contest.measure.name,
            "a": a,
            "b": b,
            "difference": estimate.mean,
            "low": estimate.low,
            "high": estimate.high,
            "p_holm": judged.p_holm,
            "verdict": judged.verdict,
            "p": estimate.p,
            "margin": contest.margin_of(a, b),
            "trials": estimate.trials,
            "not_ok": not_ok[a] + not_ok[b],
            "trials_needed": judged.trials_needed,
            "note": " ".join([*faults[a], *faults[b], *_remarks(contest, estimate, judged)]),
            "low_adjusted": judged.low,
            "high_adjusted": judged.high,
            "detectable": judged.detectable,
            "test": contest.test,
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


def _remarks(contest: Contest, estimate: Estimate, judged: Judgement) -> Iterator[str]:
    if np.isnan(estimate.mean):
        return
    if np.isnan(estimate.standard_error):
        yield f"{'One trial gives' if estimate.trials == 1 else 'These test rows give'} no measure of uncertainty."
        return
    if estimate.standard_error == 0:
        yield "The difference is the same in every trial."
    elif judged.verdict == "undecided":
        yield f"These data could have shown a difference of {number(judged.detectable, 2)} or more."
    if contest.rows is None and contest.overlap == 0:
        yield "Speaks of one fixed split only."
    elif contest.rows and not contest.design.resampled:
        yield "Speaks of the models fitted to these training rows."


def with_adjusted_interval(table: pd.DataFrame) -> pd.DataFrame:
    """To show beside a verdict: the plain interval can leave out 0 where the verdict is undecided."""
    return table.assign(low=table["low_adjusted"], high=table["high_adjusted"])
