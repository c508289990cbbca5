"""Tests on the ranks of several methods over several datasets, after Demšar (2006). Ranks are datasets x methods."""

import math

import numpy as np
from scipy import stats

from fairtrial.stats.comparisons import LEVEL

BOOTSTRAP_SAMPLES = 10_000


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
