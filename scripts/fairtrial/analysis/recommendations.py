"""One recommendation for each dataset: which method to use, what that can lose, and why."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairtrial.analysis.differences import Contest, Referee
from fairtrial.analysis.results import StudyResults
from fairtrial.analysis.verdicts import OPPOSITE
from fairtrial.stats.choice import MOST_NAMES, choose
from fairtrial.stats.comparisons import pairs_to_compare
from fairtrial.wording import listing

CHEAPER = 0.5  # of the leader's cost
FLATTERING = ["leak", "subject", "dates", "repeated rows"]  # kinds of finding


def recommend_all(
    results: StudyResults, scores: pd.DataFrame, referee: Referee, findings: pd.DataFrame
) -> pd.DataFrame:
    table = pd.DataFrame([row for _, own in scores.groupby("dataset") for row in results.recommend(own, referee)])
    doubted = table["dataset"].isin(findings.loc[findings["kind"].isin(FLATTERING), "dataset"])
    table.loc[doubted, "reason"] += " But first see the audit: these scores may be too good."
    first = ["dataset", *(column for column in ["architecture"] if column in table), "method"]
    return table[[*first, *table.columns.drop(first)]]


def recommendation(
    results: StudyResults,
    contest: Contest,
    preferred: Callable[[str], Sequence[str]],
    manner: Callable[[str], str] = lambda method: "",
) -> dict[str, Any]:
    """`preferred` gives the methods that are simpler or cheaper than one, and `manner` the words on how to use one."""
    measure = contest.measure
    means = {method: float(own.mean()) for method, own in contest.scores.items() if not np.isnan(own).any()}
    row = {"method": "", "measure": measure.name, "score": np.nan, "may_be_best": "", "most_lost": np.nan}
    if not means:
        return row | {"reason": "No method has a score in every trial, so none can be recommended."}
    pairs = pairs_to_compare(means, results.study.baseline, results.study.comparisons)
    verdicts = {pair: judged.verdict for pair, (_, judged) in zip(pairs, contest.judge_pairs(pairs), strict=True)}
    verdicts |= {(b, a): OPPOSITE[verdict] for (a, b), verdict in verdicts.items()}
    leader = min(means, key=lambda method: (-measure.sign * means[method], method))
    margin, simplest = contest.margin_of(leader), preferred(leader)
    choice = choose(means, contest.difference, margin, measure.sign, lambda a, b: verdicts.get((a, b)), simplest)
    method = choice.method
    sentences = [f"Use {method}{manner(method)} ({measure.short} {measure.text(means[method])}).", choice.reason]
    if left_out := sorted(set(contest.scores) - set(means)):
        sentences.append(f"Left out, for want of a score in every trial: {listing(left_out, MOST_NAMES)}.")
    return row | {
        "method": method,
        "score": means[method],
        "may_be_best": ",".join(choice.may_be_best),
        "most_lost": choice.most_lost,
        "reason": " ".join(sentences),
    }


def clearly_cheaper(costs: pd.Series, leader: str) -> list[str]:
    """The cheapest first."""
    return costs[costs <= CHEAPER * costs[leader]].sort_values(kind="stable").index.tolist()
