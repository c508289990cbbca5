"""Which pairs of methods are tested, Holm's (1979) adjustment for several, and ties that survive round-off."""

import math
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from fairtrial.wording import number

LEVEL = 0.05
TOLERANCE = 1e-10  # of the size of the numbers that a value was computed from


def pairs_to_compare(methods: Iterable[str], baseline: str | None, comparisons: str) -> list[tuple[str, str]]:
    """Pairs (a, b) in order of name, but with the baseline always as b."""
    ordered = sorted(methods, key=lambda method: (method == baseline, method))
    pairs = list(combinations(ordered, 2))
    if comparisons == "baseline" and baseline in ordered:
        return [pair for pair in pairs if pair[1] == baseline]
    return pairs


def holm_factors(p: np.ndarray) -> np.ndarray:
    """What Holm multiplies each p by: the number that are no smaller. An untested pair (NaN) counts as p = 1."""
    known = np.nan_to_num(p, nan=1.0)
    return len(p) - np.searchsorted(np.sort(known), known)


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)  # NaN sorts last, and stays NaN
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate((p * holm_factors(p))[order])
    return np.minimum(adjusted, 1.0)


def datasets_needed(comparisons: int) -> int:
    """The fewest for a Wilcoxon–Holm result: a clean sweep of n datasets has p = 2/2ⁿ, which Holm multiplies."""
    return math.floor(math.log2(2 * comparisons / LEVEL)) + 1


def p_value(p: float | None) -> str:
    if p is not None and p < 1e-4:
        return "<0.0001"
    return number(p, 3 if number(p, 2) == number(LEVEL, 2) else 2)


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
