"""Step 8: drop features with no association with the response. The best feature always stays.

Each feature is tested alone, so one that acts only through an interaction is dropped too.
"""

import numpy as np
from scipy.special import chdtrc, fdtrc

from fairtrial.data.prepared import Prepared
from fairtrial.data.standardise import standardised


def drop_unassociated(table: Prepared, continuous: set[str], p_limit: float, bins: int) -> None:
    test = anova_p if table.task == "regression" else chi_square_p
    p_values = [
        test(quantile_groups(values, bins) if name in continuous else _numbered(values), table.target[table.train])
        for name, values in zip(table.feature_names, table.features[table.train].T, strict=True)
    ]
    columns = [column for column, p in enumerate(p_values) if p > p_limit and column != np.argmin(p_values)]
    table.drop("drop_unassociated", "as showing no association with the response", columns)


def quantile_groups(values: np.ndarray, bins: int) -> np.ndarray:
    """Right-closed quantile bins. A value that fills a bin's share of the rows is a group of its own, as is missing."""
    missing = np.isnan(values)
    ordered = np.sort(values[~missing])
    # No value lies between an interpolated quantile and the value below it, and the latter has no round-off.
    edges = ordered[np.arange(1, bins) * (len(ordered) - 1) // bins]
    distinct = _numbered(values)
    apart = missing | (np.bincount(distinct)[distinct] * bins >= len(values))
    return _numbered(np.where(apart, bins + distinct, np.searchsorted(edges, values, side="left")))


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
    classes = _numbered(labels)
    observed = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(observed, (groups, classes), 1)
    df = (observed.shape[0] - 1) * (observed.shape[1] - 1)
    if df == 0:
        return 1.0
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(groups)
    return float(chdtrc(df, np.sum((observed - expected) ** 2 / expected)))


def _numbered(values: np.ndarray) -> np.ndarray:
    """The distinct values as 0, 1, …; all missing cells are one value."""
    return np.unique(values, return_inverse=True)[1]
