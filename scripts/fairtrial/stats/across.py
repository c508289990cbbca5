"""All the statistics across datasets, for one table of scores."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fairtrial.seeds import derive_seed
from fairtrial.stats.comparisons import LEVEL, differences, holm, merge_close
from fairtrial.stats.metrics import Measure
from fairtrial.stats.rank_tests import (
    bayesian_signed_rank,
    bootstrap_intervals,
    critical_difference,
    elo_ratings,
    friedman,
    lead,
    posterior_weights,
    wilcoxon_p,
    win_rates,
)
from fairtrial.wording import count

TEST_COLUMNS = [
    *("friedman_chi2", "friedman_p", "iman_davenport_f", "iman_davenport_p"),
    *("friedman_chi2_uncorrected", "critical_difference"),
]
PAIR_COLUMNS = [
    *("a", "b", "wins", "ties", "losses", "p", "p_holm", "verdict"),
    *("p_better", "p_equivalent", "p_worse", "note"),
]


@dataclass(frozen=True)
class Ranking:
    dataset_ranks: pd.DataFrame  # dataset, method, score, rank
    ranks: pd.DataFrame  # method, mean_rank, low, high, datasets, unscored, may_be_best, beaten_by, elo, win_rate
    tests: dict[str, float]  # TEST_COLUMNS; NaN with one dataset or one method
    pairs: pd.DataFrame  # PAIR_COLUMNS
    wins: pd.DataFrame  # a, b, wins, ties, losses, for every ordered pair


def rank_methods(
    table: pd.DataFrame,
    measure: Measure,
    margin: float,
    pairs: list[tuple[str, str]],
    seed: int,
    baseline: str | None = None,
) -> Ranking:
    """A row a dataset and a column a method. NaN is a failure, and comes last. Elo's origin is `baseline`."""
    table = table.sort_index().sort_index(axis="columns")
    datasets, methods = table.shape
    merit = measure.sign * table
    ranks = np.array([_ranks(row) for row in merit.to_numpy(dtype=float)])
    tests = dict.fromkeys(TEST_COLUMNS, np.nan)
    low = high = np.full(methods, np.nan)
    if datasets > 1 and methods > 1:
        tests = friedman(ranks) | {"critical_difference": critical_difference(datasets, methods)}
        low, high = bootstrap_intervals(ranks, np.random.default_rng(derive_seed(seed, "bootstrap")))
    tested = _test_pairs(merit, measure.relative, margin, pairs, seed)
    decided = tested[tested["verdict"] != "undecided"].itertuples()
    defeats = {(row.a, row.b) if row.verdict == "worse" else (row.b, row.a) for row in decided}
    beaten_by = ruled_out(merit.iloc[:, np.argsort(ranks.mean(axis=0), kind="stable")], measure.relative, defeats)
    mean_ranks = pd.DataFrame(
        {
            "method": table.columns,
            "mean_rank": ranks.mean(axis=0),
            "low": low,
            "high": high,
            "datasets": datasets,
            "unscored": table.isna().sum().to_numpy(),
            "may_be_best": ~table.columns.isin(beaten_by) & (table.notna().any().to_numpy()),
            "beaten_by": [beaten_by.get(method, "") for method in table.columns],
            "elo": elo_ratings(ranks, list(table.columns).index(baseline) if baseline in table.columns else None),
            "win_rate": win_rates(ranks),
        }
    )
    cells = pd.MultiIndex.from_product([table.index, table.columns], names=["dataset", "method"])
    rank_of = dict(zip(table.columns, ranks.T, strict=True))
    records = {(a, b): _record(rank_of[b] - rank_of[a]) for a, b in permutations(table.columns, 2)}
    return Ranking(
        dataset_ranks=pd.DataFrame({"score": table.to_numpy().ravel(), "rank": ranks.ravel()}, cells).reset_index(),
        ranks=mean_ranks.sort_values(["mean_rank", "method"], ignore_index=True),
        tests=tests,
        pairs=tested,
        wins=pd.DataFrame([(*pair, *record) for pair, record in records.items()], columns=PAIR_COLUMNS[:5]),
    )


def ruled_out(merit: pd.DataFrame, relative: bool = False, defeats: Collection[tuple[str, str]] = ()) -> dict[str, str]:
    """Each method that another leads in a one-sided signed-rank test, with the first such rival among the columns.

    `defeats` are the losers and winners of verdicts, which count too. The best is lost only by one of its own k − 1
    comparisons, so all pairs need not be paid for. The level is LEVEL / k, with which two methods get their verdict's.
    """
    merits = {method: merit[method].to_numpy(float) for method in merit.columns if merit[method].notna().any()}

    def loses(a: str, b: str) -> bool:
        gains = _gains(merits[a], merits[b], relative, 0)
        return (a, b) in defeats or (lead(gains) < 0 and wilcoxon_p(gains) / 2 < LEVEL / len(merit.columns))

    out = {a: rival for a in merits if (rival := next((b for b in merits if loses(a, b)), None)) is not None}
    return out if len(out) < len(merits) else {}  # Methods can beat each other in a circle.


def datasets_to_rule_out(methods: int) -> int:
    """The fewest on which a method can leave those that may be best: a clean sweep of n has a one-sided p of 1/2ⁿ."""
    return math.floor(math.log2(methods / LEVEL)) + 1


def _ranks(merits: np.ndarray) -> np.ndarray:
    scored = ~np.isnan(merits)
    costs = np.full(len(merits), np.inf)
    costs[scored] = merge_close(-merits[scored], np.abs(merits[scored]))
    return rankdata(costs)


def _record(gains: np.ndarray) -> tuple[int, int, int]:
    return int((gains > 0).sum()), int((gains == 0).sum()), int((gains < 0).sum())


def _gains(a: np.ndarray, b: np.ndarray, relative: bool, margin: float) -> np.ndarray:
    """How far a is ahead on each dataset. A failure loses by more than any score does; two failures tie."""
    scored = ~np.isnan(a) & ~np.isnan(b)
    gains = np.zeros(len(a))
    gains[scored] = differences(a[scored], b[scored], relative)
    forfeit = 2 * (np.abs(gains).max() + margin) + 1
    return gains + forfeit * (np.isnan(b).astype(int) - np.isnan(a))


def _test_pairs(
    merit: pd.DataFrame, relative: bool, margin: float, pairs: list[tuple[str, str]], seed: int
) -> pd.DataFrame:
    weights = posterior_weights(len(merit), np.random.default_rng(derive_seed(seed, "signed rank")))
    failures = merit.isna().sum()
    all_gains = [_gains(merit[a].to_numpy(float), merit[b].to_numpy(float), relative, margin) for a, b in pairs]
    tested = len(merit) > 1
    p = np.array([wilcoxon_p(gains) if tested else np.nan for gains in all_gains])
    rows = []
    for (a, b), gains, p_raw, p_holm in zip(pairs, all_gains, p, holm(p), strict=True):
        notes = [
            f"No verdict: {method} lacks a score on {count(failures[method], 'dataset')}, where it comes last."
            for method in (a, b)
            if failures[method]
        ]
        verdict = "undecided"
        if p_holm < LEVEL and not notes:
            verdict = "better" if lead(gains) > 0 else "worse"
        chances = bayesian_signed_rank(gains, margin, weights) if tested else (np.nan,) * 3
        note = " ".join(notes) if tested else "One dataset allows no test across datasets."
        rows.append((a, b, *_record(gains), p_raw, p_holm, verdict, *chances, note))
    return pd.DataFrame(rows, columns=PAIR_COLUMNS)
