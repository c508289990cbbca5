"""What a smaller search would have found: each method's score, and the verdicts, at equal draws and at equal time."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import pandas as pd

from fairtrial.analysis.differences import Referee
from fairtrial.analysis.results import StudyResults, by_preference
from fairtrial.analysis.scores import whole_mean
from fairtrial.stats.comparisons import pairs_to_compare

CURVES = ["method", "measure", "draws", "score", "seconds"]
VERDICTS = ["measure", "by", "budget", "a", "b", "a_draws", "b_draws", "difference", "low", "high", "verdict"]
ROUND_NUMBERS = [float(f"{digit}e{power}") for power in range(-2, 8) for digit in (1, 2, 5)]
MOST_TIME_BUDGETS = 6


def search_tables(results: StudyResults, runs: pd.DataFrame, referee: Referee) -> dict[str, pd.DataFrame]:
    cell, curves, verdicts = results.cell, [], []
    for names, own in runs.groupby(cell) if "draw" in runs else []:
        curve = pd.DataFrame(_curve(own), columns=CURVES)
        curves += [(*names, *row) for row in curve.itertuples(index=False)]
        verdicts += [(*names, *row) for row in _verdicts(results, own, curve, referee)]
    return {
        "search_curves": pd.DataFrame(curves, columns=[*cell, *CURVES]),
        "search_verdicts": pd.DataFrame(verdicts, columns=[*cell, *VERDICTS]),
    }


def _curve(runs: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    for (method, measure), own in by_preference(runs.dropna(subset="draw"), "setting").groupby(["method", "measure"]):
        own, trials = own[["trial", "draw", "score", "seconds"]], own["trial"].nunique()
        for draws in range(1, int(own["draw"].max()) + 1):
            tried = own[own["draw"] <= draws]
            score = whole_mean(tried.drop_duplicates("trial")["score"])
            yield method, measure, draws, score, tried["seconds"].sum() / trials


def _verdicts(
    results: StudyResults, runs: pd.DataFrame, curve: pd.DataFrame, referee: Referee
) -> Iterator[tuple[Any, ...]]:
    """Methods that do not search take part as they are, so that the last budget gives the study's own verdicts."""
    study, ranked = results.study, by_preference(runs, "setting")
    whole = {
        name: own["seconds"].sum() / own["trial"].nunique() for name, own in runs[runs["draw"].isna()].groupby("method")
    }

    @cache
    def judged(allowed: tuple[tuple[str, int], ...]) -> list[tuple[Any, ...]]:
        draws = dict(allowed)
        tried = ranked[ranked["draw"].fillna(0) <= ranked["method"].map(draws)]
        if not (pairs := pairs_to_compare(draws, study.baseline, study.comparisons)):
            return []
        contest = referee.contest(tried.drop_duplicates(["method", "trial"]))
        return [
            (a, b, draws[a] or None, draws[b] or None, gap.mean, gap.low, gap.high, judgement.verdict)
            for (a, b), (gap, judgement) in zip(pairs, contest.judge_pairs(pairs), strict=True)
            if a in study.trained and b in study.trained  # An ensemble has seen every draw.
        ]

    for by, budget in _budgets(curve, whole):
        draws = curve[curve[by] <= budget].groupby("method")["draws"].max().to_dict()
        draws |= {
            name: 0
            for name, seconds in whole.items()
            if by == "draws" or name not in study.trained or seconds <= budget
        }
        for row in judged(tuple(sorted(draws.items()))):
            yield runs["measure"].iloc[0], by, budget, *row


def _budgets(curve: pd.DataFrame, whole: Mapping[str, float]) -> Iterator[tuple[str, float]]:
    most = curve["draws"].max()
    yield from (("draws", draws) for draws in sorted({3, most, *ROUND_NUMBERS}) if 1 <= draws <= most)
    longest = max([curve["seconds"].max(), *whole.values()])
    too_short = [seconds for seconds in ROUND_NUMBERS if seconds < longest]
    yield from (("seconds", seconds) for seconds in ROUND_NUMBERS[: len(too_short) + 1][-MOST_TIME_BUDGETS:])
