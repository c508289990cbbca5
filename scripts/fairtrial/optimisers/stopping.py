"""Early-stopping rules, from L. Prechelt, "Early stopping: but when?" (1998).

A curve has one entry a look, and a strip is counted in entries. A rule gives the index, from 0, at which it first
fires, or None.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike


def generalisation_loss(validation: ArrayLike) -> np.ndarray:
    """GL = 100 · (E_va / lowest E_va so far − 1), at each entry."""
    errors = np.asarray(validation, dtype=np.float64)
    return 100 * (_ratio(errors, np.minimum.accumulate(errors)) - 1)


def training_progress(training: ArrayLike, strip: int) -> np.ndarray:
    """P = 1000 · (mean / min of E_tr over the strip that ends at an entry − 1). NaN for the first `strip` entries."""
    errors = np.asarray(training, dtype=np.float64)
    progress = np.full(len(errors), np.nan)
    if len(errors) > strip:
        strips = sliding_window_view(errors[1:], strip)
        # Rounding can put the mean of a flat strip below its minimum, and a negative P would fire PQ at GL = 0.
        progress[strip:] = 1000 * np.maximum(_ratio(strips.mean(axis=1), strips.min(axis=1)) - 1, 0)
    return progress


def pq_fires(loss: np.ndarray, progress: np.ndarray, alpha: float) -> np.ndarray:
    """Where GL > α · P."""
    with np.errstate(invalid="ignore"):  # 0 · ∞
        return loss > alpha * progress


def first_pq(training: ArrayLike, validation: ArrayLike, alpha: float, strip: int) -> int | None:
    """PQα: GL > α · P, tested once a whole strip has passed."""
    return first_true(pq_fires(generalisation_loss(validation), training_progress(training, strip), alpha))


def first_gl(validation: ArrayLike, alpha: float) -> int | None:
    """GLα: GL > α."""
    return first_true(generalisation_loss(validation) > alpha)


def first_up(validation: ArrayLike, successive: int, strip: int) -> int | None:
    """UPs: the validation error at the end of a strip has risen in `successive` strips in a row."""
    at_strip_ends = np.asarray(validation, dtype=np.float64)[strip - 1 :: strip]
    rose = np.diff(at_strip_ends) > 0
    if len(rose) < successive:
        return None
    start = first_true(sliding_window_view(rose, successive).all(axis=1))  # type: ignore[arg-type]
    return None if start is None else (start + successive + 1) * strip - 1


def first_true(fires: np.ndarray) -> int | None:
    return int(fires.argmax()) if fires.any() else None


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """With a zero denominator: 1 if the numerator is 0 too, else infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == denominator, 1.0, numerator / denominator)
