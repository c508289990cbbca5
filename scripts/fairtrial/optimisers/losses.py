"""What a trial needs to know of a loss, beyond the kernels that compute it. An error is a loss as it is reported."""

from typing import Protocol

import numpy as np

from fairtrial.errors import UserError
from fairtrial.kernels.losses import log_softmax


class Loss(Protocol):
    name: str
    output: str  # the network's output units

    def coded(self, targets: np.ndarray) -> np.ndarray:
        """The targets that the network is trained on."""

    def error_scale(self, rows: int, outputs: int) -> float:
        """The error is this times the summed loss."""

    def mean_predictor_error(self, training: np.ndarray, scored: np.ndarray) -> float:
        """Of always answering the mean of the training rows' targets."""

    def test_arrays(self, outputs: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
        """What a run stores of the network's outputs."""


class SquaredError:
    """The error is Prechelt's percentage: 100 times the mean of (output − target)² over rows and outputs."""

    name = "squared-error"

    def __init__(self, output: str) -> None:
        self.output = output

    def coded(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def error_scale(self, rows: int, outputs: int) -> float:
        return 200 / (outputs * rows)

    def mean_predictor_error(self, training: np.ndarray, scored: np.ndarray) -> float:
        return 100 * float(np.mean((scored - training.mean(0, np.float64)) ** 2))

    def test_arrays(self, outputs: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
        return {"test_prediction": outputs}


class CrossEntropy:
    """The error is the mean over rows of −ln(the probability of the row's class)."""

    name, output = "cross-entropy", "softmax"

    def coded(self, targets: np.ndarray) -> np.ndarray:
        if targets.shape[1] == 1:
            targets = np.hstack([1 - targets, targets])
        if wrong := np.count_nonzero((targets < 0).any(axis=1) | (abs(targets.sum(axis=1) - 1) > 1e-5)):
            raise UserError(
                f"Cross-entropy needs one class in each row, and {wrong} of {len(targets)} rows have none or several. "
                "Use `network.loss: squared-error`."
            )
        return targets

    def error_scale(self, rows: int, outputs: int) -> float:
        return 1 / rows

    def mean_predictor_error(self, training: np.ndarray, scored: np.ndarray) -> float:
        # A class without training rows counts as half a row, or the error would be infinite.
        counts = np.maximum(training.sum(0, np.float64), 0.5)
        return float(np.mean(scored @ -np.log(counts / counts.sum())))

    def test_arrays(self, outputs: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
        logs = log_softmax(outputs)
        # A probability can round to 0, so the errors could not be had from the predictions.
        return {"test_prediction": np.exp(logs).astype(np.float32), "test_row_error": -(targets * logs).sum(axis=1)}
