"""Step 5: take the logarithm of a skewed continuous feature, if that leaves it less skewed."""

import numpy as np

from fairtrial.data.prepared import Prepared
from fairtrial.data.standardise import standardised


def reduce_skew(table: Prepared, continuous: set[str], limit: float) -> None:
    changed = []
    for column, name in enumerate(table.feature_names):
        if name not in continuous:
            continue
        known = table.known(column)
        before = skewness(known)
        if abs(before) <= limit:
            continue
        side = np.sign(before)  # A left tail is mirrored, treated as a right one, and mirrored back.
        if abs(skewness(_logarithm(side * known, side * known))) < abs(before):
            table.features[:, column] = side * _logarithm(side * table.features[:, column], side * known)
            changed.append(column)
    table.note("reduce_skew", "Took the logarithm, to reduce skew", changed)


def skewness(values: np.ndarray) -> float:
    """The uncorrected moment estimate."""
    return float(np.mean(standardised(values) ** 3))


def _logarithm(values: np.ndarray, training: np.ndarray) -> np.ndarray:
    """log(1 + (x − min)/s), with s = median − min, or mean − min where that is 0."""
    least = training.min()
    scale = np.median(training - least) or np.mean(training - least)
    return np.log1p(np.maximum(values - least, 0) / scale)
