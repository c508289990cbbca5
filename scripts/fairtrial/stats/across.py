"""All the statistics across datasets, for one table of scores. Ranks are datasets x methods.

Friedman's and Wilcoxon's tests follow Demšar (2006), and the Bayesian signed-rank test Benavoli et al. (2017).
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, log_expit

from fairtrial.seeds import derive_seed
from fairtrial.stats.comparisons import LEVEL, differences, holm, merge_close
from fairtrial.stats.metrics import Measure
from fairtrial.wording import count

TEST_COLUMNS = [
    *("friedman_chi2", "friedman_p", "iman_davenport_f", "iman_davenport_p"),
    *("friedman_chi2_uncorrected", "critical_difference"),
]
PAIR_COLUMNS = [
    *("a", "b", "wins", "ties", "losses", "p", "p_holm", "verdict"),
    *("p_better", "p_equivalent", "p_worse", "note"),
]
BOOTSTRAP_SAMPLES = 10_000
POSTERIOR_SAMPLES = 20_000
PRIOR_WEIGHT = 0.5  # of one imagined dataset on which the two methods tie
MOST_EXACT = 50  # datasets; as in SciPy
FEWEST_FOR_ELO = 4  # on fewer, most pairs are clean sweeps, which say nothing of the size of a lead
ORIGIN = 1000
SCALE = 400 / math.log(10)  # a lead of 400 is odds of ten to one
IMAGINED_WINS = 0.25  # for each side: a tie of half a dataset's weight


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
    return stats.rankdata(costs)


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


def friedman(ranks: np.ndarray) -> dict[str, float]:
    """Friedman's χ², corrected for ties as in SciPy, and Iman and Davenport's less conservative F.

    SciPy's own function refuses two methods, and divides by zero where all scores tie.
    """
    datasets, methods = ranks.shape
    centred = ranks - (methods + 1) / 2
    between, total = float((centred.sum(axis=0) ** 2).sum()), float((centred**2).sum())
    chi2 = (methods - 1) * between / total if total else 0.0
    f = iman_davenport(chi2, datasets, methods)
    if math.isinf(f):  # Every dataset gives the same order; the chance of that is known exactly.
        tied = np.unique(ranks[0], return_counts=True)[1]
        log_orders = math.lgamma(methods + 1) - sum(math.lgamma(size + 1) for size in tied)
        f_p = math.exp(-(datasets - 1) * log_orders)
    else:
        f_p = float(stats.f.sf(f, methods - 1, (methods - 1) * (datasets - 1)))
    return {
        "friedman_chi2": chi2,
        "friedman_p": float(stats.chi2.sf(chi2, methods - 1)),
        "iman_davenport_f": f,
        "iman_davenport_p": f_p,
        "friedman_chi2_uncorrected": 12 * between / (datasets * methods * (methods + 1)),
    }


def iman_davenport(chi2: float, datasets: int, methods: int) -> float:
    largest = datasets * (methods - 1)
    return math.inf if math.isclose(chi2, largest) else (datasets - 1) * chi2 / (largest - chi2)


def critical_difference(datasets: int, methods: int) -> float:
    """Nemenyi's: two mean ranks that lie further apart differ at the 5% level."""
    q = stats.studentized_range.ppf(1 - LEVEL, methods, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(methods * (methods + 1) / (6 * datasets)))


def bootstrap_intervals(ranks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The 95% percentile interval of each mean rank, from resampling datasets: a row of lows and one of highs."""
    datasets = len(ranks)
    in_order = ranks[np.lexsort(ranks.T)]  # so that renaming a dataset changes no draw
    draws = rng.multinomial(datasets, np.full(datasets, 1 / datasets), size=BOOTSTRAP_SAMPLES)
    return np.quantile(draws @ in_order / datasets, [LEVEL / 2, 1 - LEVEL / 2], axis=0)


def wilcoxon_p(differences: np.ndarray) -> float:
    """Two-sided, with zero differences left out."""
    differences = differences[differences != 0]
    if len(differences) > MOST_EXACT:
        return float(stats.wilcoxon(differences, method="asymptotic").pvalue)
    # SciPy has no quick exact test where sizes tie. Doubled ranks are whole numbers, so their sums can be counted.
    ranks = np.rint(2 * stats.rankdata(np.abs(differences))).astype(int)
    chance_of_sum = np.zeros(ranks.sum() + 1)
    chance_of_sum[0] = 1
    for rank in ranks:
        chance_of_sum = (chance_of_sum + np.roll(chance_of_sum, rank)) / 2
    smaller_sum = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    return min(1.0, 2 * float(chance_of_sum[: smaller_sum + 1].sum()))


def lead(differences: np.ndarray) -> float:
    """The sum of the signed ranks, whose sign is the test's direction."""
    differences = differences[differences != 0]
    return float(np.sign(differences) @ stats.rankdata(np.abs(differences)))


def posterior_weights(datasets: int, rng: np.random.Generator) -> np.ndarray:
    """Draws of the Dirichlet process's weights: a row for the prior and for each dataset, a column a draw."""
    return np.ascontiguousarray(rng.dirichlet([PRIOR_WEIGHT] + [1] * datasets, POSTERIOR_SAMPLES).T)


def bayesian_signed_rank(gains: np.ndarray, margin: float, weights: np.ndarray) -> tuple[float, float, float]:
    """The probabilities that a gain above the margin, a difference within it, or a loss is the likeliest outcome."""
    gains = np.concatenate([[0.0], np.sort(gains)])  # so that renaming a dataset changes no draw
    above, below = _weight_above(gains, margin, weights), _weight_above(-gains, margin, weights)
    likeliest = np.argmax([above, 1 - above - below, below], axis=0)
    better, equivalent, worse = np.bincount(likeliest, minlength=3) / len(likeliest)
    return float(better), float(equivalent), float(worse)


def _weight_above(gains: np.ndarray, margin: float, weights: np.ndarray) -> np.ndarray:
    """Σ wᵢwⱼ over all i and j with (gᵢ + gⱼ)/2 > margin, for each draw."""
    order = np.argsort(-gains)
    weight_of_largest = np.vstack([np.zeros(weights.shape[1]), np.cumsum(weights[order], axis=0)])
    # The factor keeps a mean that equals the margin but for round-off within it.
    partners = np.searchsorted(-gains[order], gains - 2 * margin * (1 + 1e-9))
    return np.einsum("ij,ij->j", weights, weight_of_largest[partners])


def chance_range(contests: int) -> tuple[int, int]:
    """The numbers of wins that a fair coin gives at least 95% of the time."""
    low = int(stats.binom.ppf(LEVEL / 2, contests, 0.5))
    return low, contests - low


def win_rates(ranks: np.ndarray) -> np.ndarray:
    """The share of its contests that each method wins, with a tie as half."""
    methods = ranks.shape[1]
    return (methods - ranks.mean(axis=0)) / (methods - 1) if methods > 1 else np.full(1, np.nan)


def elo_ratings(ranks: np.ndarray, anchor: int | None = None) -> np.ndarray:
    """Bradley and Terry's maximum likelihood. The method numbered `anchor` is at ORIGIN, or else the mean is."""
    datasets, methods = ranks.shape
    if datasets < FEWEST_FOR_ELO or methods < 2:
        return np.full(methods, np.nan)
    wins = np.array([(1 + np.sign(ranks - own[:, None])).sum(axis=0) / 2 for own in ranks.T])
    # Methods that never lose to the rest would be infinitely far ahead, so only such pairs get an imagined tie.
    tier = connected_components(wins, connection="strong")[1]
    wins += IMAGINED_WINS * (tier[:, None] != tier)
    strengths = SCALE * _likeliest(wins / datasets)
    return ORIGIN + strengths - (strengths.mean() if anchor is None else strengths[anchor])


def _likeliest(wins: np.ndarray) -> np.ndarray:
    def cost_and_slope(strengths: np.ndarray) -> tuple[float, np.ndarray]:
        leads = strengths[:, None] - strengths
        surprises = wins * expit(-leads)
        return -float((wins * log_expit(leads)).sum()), surprises.sum(axis=0) - surprises.sum(axis=1)

    return minimize(cost_and_slope, np.zeros(len(wins)), jac=True, method="BFGS", options={"gtol": 1e-9}).x
