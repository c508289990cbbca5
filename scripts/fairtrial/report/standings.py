"""How the methods stand behind each recommendation: the figures for its words and its charts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.analysis.scores import whole_mean
from fairtrial.report.page.cells import rows_like
from fairtrial.stats.comparisons import LEVEL
from fairtrial.stats.estimate import Estimate
from fairtrial.stats.metrics import Measure

Results = TypeVar("Results", bound=StudyResults)
Value = TypeVar("Value")
COLUMNS = ["method", "score", "difference", "low", "high", "may_be_best", "cost"]


def once_a_study(work_out: Callable[[Results], Value]) -> Callable[[Results], Value]:
    """For what both the figures and the page need, and takes a pass over the runs' files."""
    known: WeakKeyDictionary[Results, Value] = WeakKeyDictionary()

    @wraps(work_out)
    def remembered(results: Results) -> Value:
        if results not in known:
            known[results] = work_out(results)
        return known[results]

    return remembered


@dataclass(frozen=True)
class Standing:
    advice: pd.Series  # the row of the recommendations
    keys: list[str]  # those of its columns that say what it is for
    title: str
    measure: Measure
    margin: float  # in the score's unit
    trials: int
    methods: pd.DataFrame  # COLUMNS, best first; `difference` is from the first
    left_out: list[str]  # for want of a score in every trial

    @property
    def dataset(self) -> str:
        return str(self.advice["dataset"])

    @property
    def method(self) -> str:
        return str(self.advice["method"])

    def own(self, table: pd.DataFrame) -> pd.DataFrame:
        return rows_like(table, self.advice, self.keys)


def cost_of(results: StudyResults) -> tuple[str, str]:
    """The column of the scores that says what a method costs, and its name."""
    by_cost = next((ranked for ranked in results.analysis.rankings if ranked.caveat), None)
    return (by_cost.per_trial, by_cost.title) if by_cost else ("tuning_seconds", "CPU seconds, with tuning")


@once_a_study
def standings(results: StudyResults) -> list[Standing]:
    analysis = results.analysis
    keys = [column for column in ("dataset", "architecture") if column in analysis.recommendations]
    scores = analysis.scores.groupby(keys)
    return [
        _standing(results, advice, keys, results.presenter().contenders(scores.get_group(tuple(advice[keys]))))
        for _, advice in analysis.recommendations.iterrows()
    ]


def _standing(results: StudyResults, advice: pd.Series, keys: list[str], runs: pd.DataFrame) -> Standing:
    contest, costs = results.analysis.referee.contest(runs), runs.groupby("method")[cost_of(results)[0]].agg(whole_mean)
    means = {method: float(own.mean()) for method, own in contest.scores.items() if not np.isnan(own).any()}
    ordered = sorted(means, key=lambda method: (-contest.measure.sign * means[method], method))
    kept = advice["may_be_best"]
    rows = []
    for method in ordered:
        gap = contest.difference(method, ordered[0]) if method != ordered[0] else Estimate(0.0)
        # The level at which the recommendation rules a method out, so that the chart cannot contradict it.
        ends = gap.interval(2 * LEVEL / len(ordered))
        rows.append((method, means[method], gap.mean, *ends, f",{method}," in f",{kept},", costs[method]))
    return Standing(
        advice,
        keys,
        results.cell_title(advice) if len(keys) > 1 else advice["dataset"],
        contest.measure,
        contest.margin_of(ordered[0]) if ordered else np.nan,
        runs["trial"].nunique(),
        pd.DataFrame(rows, columns=COLUMNS).astype({"may_be_best": bool}),
        sorted(set(contest.scores) - set(means)),
    )


def winning_settings(runs: pd.DataFrame) -> dict[str, str]:
    """Of the runs of one dataset and variant: for each method that tried several, the best on validation data."""
    groups = runs.assign(ok=runs["status"] == "ok").groupby(["method", "setting"], as_index=False)
    means = groups[["ok", "cost", "second_cost"]].mean()
    tuned = means[means.duplicated("method", keep=False) & (means["ok"] == 1)].sort_values(["cost", "second_cost"])
    return dict(tuned.drop_duplicates("method")[["method", "setting"]].itertuples(index=False))
