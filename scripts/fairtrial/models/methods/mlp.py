"""A multilayer perceptron with ReLU units, trained by Adam, whose width follows from the size of the data."""

import bisect
import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from fairtrial.kernels.activations import SQUARED
from fairtrial.kernels.layout import Rows, aligned_zeros, layer_matrices, make_network, pack_rows, weight_count
from fairtrial.kernels.mlp_epochs import make_state, make_training, run_epochs
from fairtrial.kernels.passes import outputs
from fairtrial.models.methods.mlp_parts import Classifying, Perceptron, check_shapes
from fairtrial.models.methods.params import number, whole
from fairtrial.models.stopping import cross_entropy, rmse

CHECKPOINT_EPOCHS = 10
CHECKPOINT_BYTES = 64 * 2**20


def choose_width(rows: int, features: int, outputs: int, layers: int, opp: float, min_width: int) -> int:
    """The width whose count of weights and biases is nearest to rows/opp. Ties go narrower."""

    def excess(width: int) -> float:
        return weight_count([features, *[width] * layers, outputs]) - rows / opp

    above = bisect.bisect_left(range(min_width + math.ceil(rows / opp)), 0.0, lo=min_width, key=excess)
    return min(max(min_width, above - 1), above, key=lambda width: abs(excess(width)))


def initial_weights(sizes: list[int], rng: np.random.Generator) -> np.ndarray:
    """Weights and biases, uniform in ±1/√(fan-in)."""
    weights = rng.uniform(-1, 1, weight_count(sizes))
    for matrix, fan_in in zip(layer_matrices(sizes, weights), sizes, strict=False):
        matrix /= math.sqrt(max(fan_in, 1))
    return weights.astype(np.float32)


class _MLP(Perceptron):
    """`layers` hidden layers share one width: `width`, or else the one that gives `opp` training rows a parameter.

    `iterations` counts epochs. Batches are reshuffled in each, and have min(256, ⌈rows/10⌉) rows unless `batch_size`
    is given.
    """

    _earlier: Mapping[int, np.ndarray] = {}
    """The weights that `keep_only` kept beside the last."""

    def __init__(
        self,
        layers: int = 2,
        opp: float = 5,
        iterations: int = 1000,
        min_width: int = 2,
        width: int | None = None,
        learning_rate: float = 0.001,
        batch_size: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.layers = whole("layers", layers)
        self.opp = number("opp", opp)
        self.iterations = whole("iterations", iterations)
        self.min_width = whole("min_width", min_width)
        self.width = None if width is None else whole("width", width)
        self.learning_rate = number("learning_rate", learning_rate)
        self.batch_size = None if batch_size is None else whole("batch_size", batch_size)
        self.random_state = random_state

    def fit_history(
        self,
        X: np.ndarray,
        y: np.ndarray,
        X_validation: np.ndarray,
        y_validation: np.ndarray,
        stop: Callable[[np.ndarray], bool],
        sample_weight: np.ndarray | None = None,
        validation_weight: np.ndarray | None = None,
    ) -> np.ndarray:
        """Train, and return the validation loss after each epoch: RMSE, or cross-entropy in nats."""
        self._set_up(_finite(X), _finite(y), _finite(y_validation), sample_weight)
        validation = self._pack(X_validation, np.reshape(y_validation, (-1, 1)))
        state = make_state(self._initial)
        self._interval = max(CHECKPOINT_EPOCHS, math.ceil(self.iterations * state.nbytes / CHECKPOINT_BYTES))
        self._checkpoints, self._earlier = [state.copy()], {}
        history = np.empty(self.iterations)
        for done in range(0, self.iterations, self._interval):
            self.epochs_ = min(self.iterations, done + self._interval)
            losses = history[done : self.epochs_]
            if validation_weight is None:
                run_epochs(self._network, self._training, state, done, validation, losses)
            else:  # The kernel's own validation loss knows no weights.
                loss = rmse if self._training.loss == SQUARED else cross_entropy
                for epoch in range(len(losses)):
                    run_epochs(self._network, self._training, state, done + epoch, _no_rows(), np.empty(1))
                    prediction = self._predict(state[0, : len(self._initial)], validation)
                    losses[epoch] = loss(y_validation, prediction, validation_weight)
            self._checkpoints.append(state.copy())
            if stop(history[: self.epochs_]):
                break
        return history[: self.epochs_]

    def _set_up(self, X: np.ndarray, y: np.ndarray, y_validation: np.ndarray, weights: np.ndarray | None) -> None:
        check_shapes(X, y)
        rows, features = X.shape
        units, loss = self._head(np.concatenate([y, y_validation]))
        width = self.width or choose_width(rows, features, units, self.layers, self.opp, self.min_width)
        sizes = [features, *[width] * self.layers, units]
        batch_size = min(rows, self.batch_size or min(256, math.ceil(rows / 10)))
        rng = np.random.default_rng(self.random_state)
        self._initial = initial_weights(sizes, rng)
        self._network = make_network(sizes, hidden="relu", output="linear")
        self._training = make_training(
            sizes, X, y, loss, batch_size, self.learning_rate, int(rng.integers(2**63)), weights
        )
        self.details_ = {"width": width, "parameters": len(self._initial)}

    def _pack(self, X: np.ndarray, targets: np.ndarray) -> Rows:
        inputs = _finite(X)
        if inputs.shape[1:] != (self._network.sizes[0],):
            raise ValueError(f"The MLP has {self._network.sizes[0]} features, but the rows have shape {inputs.shape}.")
        return pack_rows(inputs, targets)

    def weights_at(self, iteration: int) -> np.ndarray:
        """The weights after that epoch. The few epochs since the last checkpoint are replayed, bit for bit."""
        if iteration == self.epochs_:
            return self._checkpoints[-1][0, : len(self._initial)]
        if iteration in self._earlier:
            return self._earlier[iteration]
        if not 1 <= iteration < self.epochs_ or len(self._checkpoints) == 1:
            raise ValueError(f"iteration must be from 1 to {self.epochs_}, and not forgotten, unlike {iteration}")
        index, extra = divmod(iteration, self._interval)
        state = aligned_zeros(*self._checkpoints[index].shape)
        state[:] = self._checkpoints[index]
        run_epochs(self._network, self._training, state, iteration - extra, _no_rows(), np.empty(extra))
        return state[0, : len(self._initial)]

    def keep_only(self, *iterations: int) -> None:
        """Forget every other epoch's weights, and the training rows that replaying them needs."""
        kept = {iteration: self.weights_at(iteration).copy() for iteration in iterations}
        self.epochs_ = max(kept)
        self._checkpoints, self._earlier = [kept.pop(self.epochs_)[np.newaxis]], kept
        vars(self).pop("_training", None)

    def predict_stages(self, X: np.ndarray, iterations: Iterable[int]) -> list[np.ndarray]:
        rows = self._pack(X, np.empty((len(X), 0)))
        return [self._predict(self.weights_at(iteration), rows) for iteration in iterations]

    def _predict(self, weights: np.ndarray, rows: Rows) -> np.ndarray:
        return self._prediction(outputs(self._network, weights, rows).astype(np.float64))


class MLPRegressor(_MLP):
    pass


class MLPClassifier(Classifying, _MLP):
    pass


def _no_rows() -> Rows:
    return pack_rows(np.empty((0, 0)), np.empty((0, 0)))


def _finite(values: np.ndarray) -> np.ndarray:
    array = np.asarray(values, np.float32)
    if not np.isfinite(array).all():
        raise ValueError("The MLP cannot take missing values, or values beyond the range of float32.")
    return array
