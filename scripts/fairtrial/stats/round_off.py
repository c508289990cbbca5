"""Ties that survive round-off: 0.1 + 0.2 and 0.3 are one score."""

import numpy as np

TOLERANCE = 1e-10  # of the size of the numbers that a value was computed from


def merge_close(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Finite `values`, with each run of neighbours that differ by round-off alone set to its lowest."""
    order = np.argsort(values, kind="stable")
    rising, slack = values[order], TOLERANCE * sizes[order]
    starts = np.ones(len(values), dtype=bool)
    starts[1:] = np.diff(rising) > np.maximum(slack[1:], slack[:-1])
    merged = np.empty(len(values))
    merged[order] = rising[starts][np.cumsum(starts) - 1]
    return merged


def differences(a: np.ndarray, b: np.ndarray, relative: bool = False) -> np.ndarray:
    """a − b of finite scores, or its share of their mean. Sizes that differ by round-off alone come out equal."""
    gaps, sizes = a - b, np.maximum(np.abs(a), np.abs(b))
    gaps = np.where(np.abs(gaps) <= TOLERANCE * sizes, 0.0, gaps)
    if relative:
        gaps = np.divide(gaps, (np.abs(a) + np.abs(b)) / 2, out=np.zeros(len(gaps)), where=gaps != 0)
        sizes = np.ones(len(gaps))
    real = gaps != 0
    gaps[real] = np.sign(gaps[real]) * merge_close(np.abs(gaps[real]), sizes[real])
    return gaps
