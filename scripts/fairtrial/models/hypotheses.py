"""The model study's hypotheses. H1: an MLP does as well as XGBoost. H2: preprocessing helps the MLP more."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairtrial.analysis.differences import Contest, Referee
from fairtrial.analysis.scores import whole_mean
from fairtrial.analysis.verdicts import verdicts_of
from fairtrial.models.two_digits import CELL, Measures, two_digit_outcome
from fairtrial.stats.comparisons import differences
from fairtrial.stats.estimate import Estimate, corrected_t
from fairtrial.stats.rank_tests import wilcoxon_p

RIVALS = ["mlp", "xgboost"]
HELPED_MORE = {"better": "mlp", "worse": "xgboost", "equivalent": "neither", "undecided": "undecided"}
H1 = [*CELL, *RIVALS, "difference", "low", "high", "two_digit_rule", "verdict", "not_ok"]
H1 += ["low_adjusted", "high_adjusted"]
GAINS = ["dataset", "task", "method", "gain", "low", "high", "not_ok"]
H2 = [*("dataset", "task", "mlp_gain", "xgboost_gain", "interaction"), *("low", "high", "p", "helped_more", "not_ok")]
Row = tuple[Any, ...]


def by_dataset(
    scores: pd.DataFrame, verdicts: pd.DataFrame, referee: Referee
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The tables of H1, of the gains from preprocessing, and of H2."""
    own = verdicts_of("mlp", verdicts)
    verdict_of_mlp = own[own["rival"] == "xgboost"].set_index(CELL).to_dict("index")
    h1: list[Row] = []
    gains: list[Row] = []
    h2: list[Row] = []
    for names, group in scores.groupby(["dataset", "task"]):
        both, rivals = group["preprocessing"].nunique() == 2, group[group["method"].isin(RIVALS)]
        if not both and rivals["method"].nunique() < 2:
            continue
        contest = referee.contest_of_variants(group)
        if both:
            gains += [(*names, *row) for row in _gains(contest, group)]
        if rivals["method"].nunique() == 2:
            h1 += _h1(contest, rivals, verdict_of_mlp)
            h2 += [(*names, *_h2(contest), rivals["not_ok"].sum())] if both else []
    return pd.DataFrame(h1, columns=H1), pd.DataFrame(gains, columns=GAINS), pd.DataFrame(h2, columns=H2)


def _h1(contest: Contest, rivals: pd.DataFrame, verdict_of_mlp: dict[Row, dict[str, Any]]) -> Iterator[Row]:
    """The two-digit rule's answer, beside the verdict if the study compares this pair."""
    for cell, group in rivals.groupby(CELL):
        names = [f"{method} {cell[-1]}" for method in RIVALS]
        mlp, xgboost = (contest.scores[name].mean() for name in names)
        gap, verdict = contest.difference(*names), ""
        ends = gap.low, gap.high
        if pair := verdict_of_mlp.get(cell):
            verdict, low, high = pair["verdict"], pair["low_adjusted"], pair["high_adjusted"]
            ends = (low, high) if pair["a"] == "mlp" else (-high, -low)
        answers = two_digit_outcome(mlp, xgboost, contest.measure.sign), verdict
        yield *cell, mlp, xgboost, gap.mean, gap.low, gap.high, *answers, group["not_ok"].sum(), *ends


def _gains(contest: Contest, scores: pd.DataFrame) -> Iterator[Row]:
    for method, own in scores.groupby("method"):
        gain = _lead(contest, [f"{method} on"], [f"{method} off"])
        yield method, gain.mean, gain.low, gain.high, own.drop_duplicates("path")["not_ok"].sum()


def _h2(contest: Contest) -> Row:
    """The interaction (MLP on − off) − (XGBoost on − off), split by split."""
    gains = [_lead(contest, [f"{method} on"], [f"{method} off"]).mean for method in RIVALS]
    sides = ["mlp on", "xgboost off"], ["mlp off", "xgboost on"]
    (judged,) = contest.judge([contest.gap(*sides)], [contest.margin_of(*sides[0], *sides[1])])
    lead = _lead(contest, *sides)
    return *gains, lead.mean, lead.low, lead.high, lead.p, HELPED_MORE[judged.verdict]


def _lead(contest: Contest, first: list[str], second: list[str]) -> Estimate:
    """How much better `first` is, whichever way the measure points."""
    return contest.gap(first, second) if contest.measure.higher_is_better else contest.gap(second, first)


def h2_across(h2: pd.DataFrame, measures: Measures) -> pd.DataFrame:
    """The mean interaction of each task. Datasets are independent, so its t interval needs no correction."""
    rows = []
    for task, group in h2.groupby("task"):
        if measures[task].relative and len(group) > 1:  # Gains in different units have no mean.
            group = group.assign(mlp_gain=np.nan, xgboost_gain=np.nan, interaction=np.nan)
        interactions = group["interaction"].to_numpy()
        test = corrected_t(interactions, overlap=0)
        p = np.nan if np.isnan(test.p) else wilcoxon_p(differences(interactions, np.zeros(len(group))))
        gains = whole_mean(group["mlp_gain"]), whole_mean(group["xgboost_gain"])
        rows.append((task, len(group), *gains, test.mean, test.low, test.high, p, group["not_ok"].sum()))
    columns = ["task", "datasets", "mlp_gain", "xgboost_gain", "interaction", "low", "high", "wilcoxon_p", "not_ok"]
    return pd.DataFrame(rows, columns=columns)
