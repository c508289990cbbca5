"""Tests of one feature against the target, for the last preprocessing step."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, fdtrc

from fairtrial.tables.features import standardised


def quantile_groups(values: np.ndarray, bins: int) -> np.ndarray:
    """Right-closed quantile bins. A value that fills a bin's share of the rows is a group of its own, as is missing."""
    missing = np.isnan(values)
    ordered = np.sort(values[~missing])
    # No value lies between an interpolated quantile and the value below it, and the latter has no round-off.
    edges = ordered[np.arange(1, bins) * (len(ordered) - 1) // bins]
    distinct = numbered(values)
    apart = missing | (np.bincount(distinct)[distinct] * bins >= len(values))
    return numbered(np.where(apart, bins + distinct, np.searchsorted(edges, values, side="left")))


def anova_p(groups: np.ndarray, response: np.ndarray) -> float:
    """One-way analysis of variance; 1 where it is undefined."""
    sizes = np.bincount(groups)
    between_df, within_df = len(sizes) - 1, len(groups) - len(sizes)
    if between_df == 0 or within_df == 0:
        return 1.0
    scores = standardised(response)
    means = np.bincount(groups, scores) / sizes
    between, within = sizes @ means**2, np.sum((scores - means[groups]) ** 2)
    if within == 0:
        return 0.0 if between > 0 else 1.0
    return float(fdtrc(between_df, within_df, (between / between_df) / (within / within_df)))


def chi_square_p(groups: np.ndarray, labels: np.ndarray) -> float:
    """Pearson's test of independence, without continuity correction; 1 where it is undefined."""
    classes = numbered(labels)
    observed = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(observed, (groups, classes), 1)
    df = (observed.shape[0] - 1) * (observed.shape[1] - 1)
    if df == 0:
        return 1.0
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(groups)
    return float(chdtrc(df, np.sum((observed - expected) ** 2 / expected)))


def p_within(
    strata: np.ndarray, values: np.ndarray, target: np.ndarray, test: Callable[[np.ndarray, np.ndarray], float]
) -> float:
    """`test` within each stratum of ten rows or more in which `values` vary, combined by Fisher's method."""
    order = np.argsort(strata, kind="stable")
    parts = [rows for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1) if len(rows) >= 10]
    p = [test(groups, target[rows]) for rows in parts if (groups := numbered(values[rows])).any()]
    return float(chdtrc(2 * len(p), -2 * np.log(np.maximum(p, 1e-300)).sum())) if p else 1.0


def numbered(values: np.ndarray) -> np.ndarray:
    """The distinct values as 0, 1, …; all missing cells are one value."""
    return np.unique(values, return_inverse=True)[1]
