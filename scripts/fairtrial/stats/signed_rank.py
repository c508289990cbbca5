"""Two methods over several datasets: Wilcoxon's signed-rank test, and its Bayesian form (Benavoli et al. 2017)."""

import numpy as np
from scipy import stats

from fairtrial.stats.comparisons import LEVEL

POSTERIOR_SAMPLES = 20_000
PRIOR_WEIGHT = 0.5  # of one imagined dataset on which the two methods tie
MOST_EXACT = 50  # datasets; as in SciPy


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
