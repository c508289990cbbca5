"""What the two MLPs share: how the last layer answers each task, and checks of their data."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from fairtrial.kernels.activations import BINARY, SOFTMAX, SQUARED


class Perceptron:
    """It predicts a number, unless it is `Classifying` too."""

    epochs_: int
    fit_history: Callable[..., np.ndarray]
    predict_stages: Callable[..., list[np.ndarray]]
    """`predict_at` for each of several epochs, with the rows prepared once."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None, **others: Any) -> Self:
        self.fit_history(X, y, X[:0], y[:0], lambda history: False, sample_weight, **others)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_at(X, self.epochs_)

    def predict_at(self, X: np.ndarray, iteration: int) -> np.ndarray:
        """Values, or rows × classes probabilities, of the network as it stood after that epoch (from 1)."""
        return self.predict_stages(X, [iteration])[0]

    def _head(self, labels: np.ndarray) -> tuple[int, int]:
        """The number of outputs, and the loss."""
        return 1, SQUARED

    def _prediction(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0]


class Classifying(Perceptron):
    """Classes are numbered from 0. Two have one logistic output, and more have a softmax."""

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.predict_at(X, self.epochs_)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)

    def _head(self, labels: np.ndarray) -> tuple[int, int]:
        if labels.min() < 0 or (labels != np.floor(labels)).any():
            raise ValueError("The MLP needs classes that are numbered 0, 1, 2 and so on.")
        self.classes_ = np.arange(max(2, int(labels.max()) + 1))
        return (1, BINARY) if len(self.classes_) == 2 else (len(self.classes_), SOFTMAX)

    def _prediction(self, outputs: np.ndarray) -> np.ndarray:
        logits = np.hstack([np.zeros_like(outputs), outputs]) if outputs.shape[1] == 1 else outputs
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def check_shapes(X: np.ndarray, y: np.ndarray) -> None:
    if X.ndim != 2 or y.shape != (len(X),) or not len(X):
        raise ValueError(f"The MLP needs a matrix with a target for each row, not shapes {X.shape} and {y.shape}.")


def row_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (rows,) or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample_weight needs a finite weight for each row: none negative, and not all zero.")
    return weights
