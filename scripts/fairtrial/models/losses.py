"""The validation losses that choose an iteration. They are taken after each one, so they check nothing."""

import math

import numpy as np

SMALLEST_PROBABILITY = np.finfo(np.float64).eps


def rmse(truth: np.ndarray, prediction: np.ndarray, weights: np.ndarray | None = None) -> float:
    errors = np.abs(truth - prediction)
    largest = float(errors.max())  # Keeps the squares in range, whatever the unit.
    return (
        largest * math.sqrt(np.average((errors / largest) ** 2, weights=weights)) if 0 < largest < math.inf else largest
    )


def cross_entropy(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None) -> float:
    """In nats. A confident mistake costs at most 36."""
    logs = np.log(np.maximum(probabilities[np.arange(len(labels)), labels], SMALLEST_PROBABILITY))
    return float(-np.average(logs, weights=weights))
