"""What the two MLPs share: checks of their parameters and labels, and the step from logits to probabilities."""

import math
from numbers import Real
from typing import Any

import numpy as np


def number(name: str, value: Any, zero: bool = False, below: float = math.inf) -> float:
    """`zero` says whether that is allowed."""
    if isinstance(value, bool) or not isinstance(value, Real) or not (0 < float(value) < below or (zero and not value)):
        limits = ("of at least 0" if zero else "above 0") + (f" and below {below}" if below < math.inf else "")
        raise ValueError(f"{name} must be a number {limits}, not {value!r}")
    return float(value)


def whole(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Real) or float(value) < 1 or float(value) % 1 != 0:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(float(value))


def class_count(labels: np.ndarray) -> int:
    if labels.min() < 0 or (labels != np.floor(labels)).any():
        raise ValueError("The MLP needs classes that are numbered 0, 1, 2 and so on.")
    return max(2, int(labels.max()) + 1)


def probabilities(outputs: np.ndarray) -> np.ndarray:
    """rows × classes. A single output is the logit of the second of two classes."""
    logits = np.hstack([np.zeros_like(outputs), outputs]) if outputs.shape[1] == 1 else outputs
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def row_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (rows,) or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample_weight needs a finite weight for each row: none negative, and not all zero.")
    return weights
