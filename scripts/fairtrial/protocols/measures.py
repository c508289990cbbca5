"""How good predictions are. `labels` are class numbers, and `probabilities` are rows x classes."""

import math

import numpy as np

SMALLEST_PROBABILITY = np.finfo(np.float64).eps


def regression_measures(truth: np.ndarray, prediction: np.ndarray) -> dict[str, float]:
    return {
        "score": r_squared(truth, prediction),
        "rmse": rmse(truth, prediction),
        "mae": float(np.mean(np.abs(truth - prediction))),
    }


def classification_measures(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    return {
        "score": macro_auc(labels, probabilities),
        "cross_entropy": cross_entropy(labels, probabilities),
        "brier": brier(labels, probabilities),
        "accuracy": float(np.mean(probabilities.argmax(axis=1) == labels)),
    }


def rmse(truth: np.ndarray, prediction: np.ndarray) -> float:
    errors = np.abs(truth - prediction)
    largest = float(errors.max())  # Keeps the squares in range, whatever the unit.
    return largest * math.sqrt(np.mean((errors / largest) ** 2)) if 0 < largest < math.inf else largest


def r_squared(truth: np.ndarray, prediction: np.ndarray) -> float:
    """1 − SSE/SST, both of these rows."""
    ratio = rmse(truth, prediction) / rmse(truth, np.full(len(truth), truth.mean()))
    return 1 - ratio * ratio


def cross_entropy(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """In nats. A confident mistake costs at most 36."""
    return float(-np.mean(np.log(np.maximum(probabilities[np.arange(len(labels)), labels], SMALLEST_PROBABILITY))))


def brier(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """Squared error summed over the classes; for two classes, by custom, that of one alone."""
    classes = probabilities.shape[1]
    total = float(np.sum((probabilities - (labels[:, None] == np.arange(classes))) ** 2)) / len(labels)
    return total / 2 if classes == 2 else total


def macro_auc(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean one-against-rest AUC of the classes that occur in `labels`, of which there must be two."""
    classes = [1] if probabilities.shape[1] == 2 else np.unique(labels).tolist()
    return float(np.mean([auc(labels == label, probabilities[:, label]) for label in classes]))


def auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The share of pairs of a positive and a negative row in which the positive scores higher; ties count half."""
    negatives = np.sort(scores[~positive])
    below = np.searchsorted(negatives, scores[positive], side="left")
    below_or_tied = np.searchsorted(negatives, scores[positive], side="right")
    return float(np.mean(below + below_or_tied)) / (2 * len(negatives))
