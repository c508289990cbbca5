"""The model study's published outputs, which rest on one rule: scores equal to two significant digits are a tie."""

import math
from collections import Counter
from collections.abc import Mapping

import pandas as pd
from scipy import stats

from fairtrial.analysis.scores import whole_mean
from fairtrial.stats.comparisons import pairs_to_compare
from fairtrial.stats.metrics import Measure
from fairtrial.stats.rank_tests import chance_range

Measures = Mapping[str, Measure]  # by task
VARIANT = ["task", "preprocessing"]
CELL = ["dataset", *VARIANT]
WIN_COLUMNS = [*VARIANT, "a", "b", "wins", "ties", "losses", "chance_low", "chance_high", "p", "unscored", "not_ok"]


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
