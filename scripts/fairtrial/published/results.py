"""The article's questions. H1: an MLP does as well as XGBoost. H2: preprocessing helps the MLP more.

Its own answers rest on one rule: scores that are equal to two significant digits are a tie.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fairtrial.analysis.decision import Contest, verdicts_of
from fairtrial.analysis.results import whole_mean
from fairtrial.models.results import ModelAnalysis, ModelResults
from fairtrial.stats.across import chance_range, wilcoxon_p
from fairtrial.stats.comparisons import differences, pairs_to_compare
from fairtrial.stats.estimate import Estimate, corrected_t, judge
from fairtrial.stats.metrics import Measure

Measures = Mapping[str, Measure]  # by task
VARIANT = ["task", "preprocessing"]
CELL = ["dataset", *VARIANT]
WIN_COLUMNS = [*VARIANT, "a", "b", "wins", "ties", "losses", "chance_low", "chance_high", "p", "unscored", "not_ok"]
RIVALS = ["mlp", "xgboost"]
HELPED_MORE = {"better": "mlp", "worse": "xgboost", "equivalent": "neither", "undecided": "undecided"}
H1 = [*CELL, *RIVALS, "difference", "low", "high", "two_digit_rule", "verdict", "not_ok"]
H1 += ["low_adjusted", "high_adjusted"]
H2 = [*("dataset", "task", "mlp_gain", "xgboost_gain", "interaction"), *("low", "high", "p", "helped_more", "not_ok")]
Row = tuple[Any, ...]


def two_digits(score: float) -> float:
    return float(f"{score:.2g}")


def two_digit_outcome(a: float, b: float, sign: int = 1) -> str:
    """For a: `win`, `tie` or `loss`; `unscored` if either has no score."""
    if math.isnan(a) or math.isnan(b):
        return "unscored"
    return "tie" if two_digits(a) == two_digits(b) else "win" if sign * a > sign * b else "loss"


def scores_by_dataset(summary: pd.DataFrame, scores: pd.DataFrame, measures: Measures) -> pd.DataFrame:
    table = summary[[*CELL, "method", "measure", "mean"]].rename(columns={"mean": "score"})
    rounded = table["score"].map(two_digits)
    signs = table["task"].map(lambda task: measures[task].sign)
    cells = [table[column] for column in CELL]
    linear = table["score"].where(table["method"] == "linear").groupby(cells).transform("max")
    tuning = scores.groupby([*CELL, "method"], as_index=False)["tuning_seconds"].mean()
    return table.assign(
        two_digits=rounded,
        best=signs * rounded == (signs * rounded).groupby(cells).transform("max"),
        gain_over_linear=signs * (table["score"] - linear) + 0.0,
        not_ok=summary["not_ok"],
        seconds=summary["seconds"],
    ).merge(tuning)


def mean_scores(by_dataset: pd.DataFrame, measures: Measures) -> pd.DataFrame:
    means = by_dataset.groupby([*VARIANT, "method", "measure"], as_index=False).agg(
        score=("score", whole_mean),
        gain_over_linear=("gain_over_linear", whole_mean),
        best=("best", "sum"),
        datasets=("dataset", "size"),
        not_ok=("not_ok", "sum"),
        seconds=("seconds", whole_mean),
        tuning_seconds=("tuning_seconds", whole_mean),
    )
    in_several_units = means["task"].map(lambda task: measures[task].relative) & (means["datasets"] > 1)
    means.loc[in_several_units, ["score", "gain_over_linear"]] = math.nan
    return means


def two_digit_wins(by_dataset: pd.DataFrame, baseline: str | None, measures: Measures) -> pd.DataFrame:
    rows = []
    for variant, group in by_dataset.groupby(VARIANT):
        table = measures[variant[0]].sign * group.pivot(index="dataset", columns="method", values="score")
        not_ok = group.groupby("method")["not_ok"].sum()
        for a, b in pairs_to_compare(table.columns, baseline, "all"):
            outcomes = Counter(map(two_digit_outcome, table[a], table[b]))
            record = outcomes["win"], outcomes["tie"], outcomes["loss"]
            contests = outcomes["win"] + outcomes["loss"]
            p = stats.binomtest(outcomes["win"], contests).pvalue if contests else 1.0
            faults = outcomes["unscored"], not_ok[a] + not_ok[b]
            rows.append((*variant, a, b, *record, *chance_range(contests), p, *faults))
    return pd.DataFrame(rows, columns=WIN_COLUMNS)


@dataclass(frozen=True, kw_only=True)
class PublishedAnalysis(ModelAnalysis):
    # CELL, method, measure, score, two_digits, best, gain_over_linear, not_ok, seconds, tuning_seconds
    scores_by_dataset: pd.DataFrame
    # task, preprocessing, method, measure, score, gain_over_linear, best, datasets, not_ok, seconds, tuning_seconds
    mean_scores: pd.DataFrame
    two_digit_wins: pd.DataFrame  # WIN_COLUMNS
    h1: pd.DataFrame  # H1; `verdict` is empty if the study does not compare the pair
    h2: pd.DataFrame  # H2
    # task, datasets, mlp_gain, xgboost_gain, interaction, low, high, wilcoxon_p, not_ok
    h2_across: pd.DataFrame


class PublishedResults(ModelResults):
    @cached_property
    def analysis(self) -> PublishedAnalysis:
        usual, measures = super().analysis, self.measure_by_task
        own = verdicts_of("mlp", usual.verdicts)
        verdict_of_mlp = own[own["rival"] == "xgboost"].set_index(CELL).to_dict("index")
        h1, h2 = [], []
        for names, rivals in usual.scores[usual.scores["method"].isin(RIVALS)].groupby(["dataset", "task"]):
            if rivals["method"].nunique() == 2:
                contest = self.contest_of_variants(rivals)
                h1 += list(_h1(contest, rivals, verdict_of_mlp))
                h2 += [(*names, *_h2(contest), rivals["not_ok"].sum())] if len(contest.scores) == 4 else []
        by_dataset = scores_by_dataset(self.compared(usual.summary), usual.scores, measures)
        interactions = pd.DataFrame(h2, columns=H2)
        return PublishedAnalysis(
            **vars(usual),
            scores_by_dataset=by_dataset,
            mean_scores=mean_scores(by_dataset, measures),
            two_digit_wins=two_digit_wins(by_dataset, self.study.baseline, measures),
            h1=pd.DataFrame(h1, columns=H1),
            h2=interactions,
            h2_across=h2_across(interactions, measures),
        )


def _h1(contest: Contest, rivals: pd.DataFrame, verdict_of_mlp: dict[Row, dict[str, Any]]) -> Iterator[Row]:
    """The two-digit rule's answer, beside the verdict if the study compares this pair."""
    for cell, group in rivals.groupby(CELL):
        names = [f"{method} {cell[-1]}" for method in RIVALS]
        mlp, xgboost = (contest.means[name] for name in names)
        gap, verdict = contest.difference(*names), ""
        ends = gap.low, gap.high
        if pair := verdict_of_mlp.get(cell):
            verdict, low, high = pair["verdict"], pair["low_adjusted"], pair["high_adjusted"]
            ends = (low, high) if pair["a"] == "mlp" else (-high, -low)
        answers = two_digit_outcome(mlp, xgboost, contest.measure.sign), verdict
        yield *cell, mlp, xgboost, gap.mean, gap.low, gap.high, *answers, group["not_ok"].sum(), *ends


def _h2(contest: Contest) -> Row:
    """The interaction (MLP on − off) − (XGBoost on − off), split by split."""
    gains = [_lead(contest, [f"{method} on"], [f"{method} off"]).mean for method in RIVALS]
    sides = ["mlp on", "xgboost off"], ["mlp off", "xgboost on"]
    (judged,) = judge([contest.gap(*sides)], [contest.margin_of(*sides[0], *sides[1])], contest.measure.sign)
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
