"""The work that fairtrial and its peers do in the benchmark of MLP epochs."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from bench.case import Run
from fairtrial.kernels.batches import shuffle
from fairtrial.kernels.layout import layer_matrices
from fairtrial.models.methods.mlp import MLPClassifier, MLPRegressor, initial_weights

BATCH_SIZE, SEED = 256, 0


def made_up_data(rows: int, features: int, binary: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Inputs and targets for training, and a third as many for validation, as in a 60/20/20 split."""
    rng = np.random.default_rng(SEED)
    x = rng.normal(size=(rows + rows // 3, features))
    signal = np.tanh(x @ rng.normal(size=(features, 8)) / features**0.5) @ rng.normal(size=8)
    y = 0.8 * signal / signal.std() + 0.6 * rng.normal(size=len(x))
    x, y = x.astype(np.float32), (y > 0 if binary else y).astype(np.float32)
    return x[:rows], y[:rows], x[rows:], y[rows:]


@dataclass
class Epochs:
    """Each contender returns the validation loss after each epoch: RMSE, or cross-entropy if `binary`."""

    rows: int
    sizes: list[int]
    binary: bool
    epochs: int

    @cached_property
    def data(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return made_up_data(self.rows, self.sizes[0], self.binary)

    @cached_property
    def start(self) -> tuple[list[tuple[np.ndarray, np.ndarray]], np.ndarray]:
        """fairtrial's initial weights and biases, and its row order in each epoch. The peers get both for free."""
        rng = np.random.default_rng(SEED)
        matrices = layer_matrices(self.sizes, initial_weights(self.sizes, rng))
        orders, seed = np.zeros((self.epochs, self.rows), np.uint32), int(rng.integers(2**63))
        for epoch, order in enumerate(orders):
            shuffle(order, self.rows, seed, epoch)
        return [(matrix[:-1], matrix[-1]) for matrix in matrices], orders.astype(np.int64)

    @property
    def operations(self) -> int:
        """Those of the matrix products alone. The first layer passes no error back."""
        products = [2 * fan_in * units for fan_in, units in pairwise(self.sizes)]
        return self.epochs * (self.rows * (3 * sum(products) - products[0]) + self.rows // 3 * sum(products))


def prepare_fairtrial(case: Epochs) -> Run:
    kind, data = MLPClassifier if case.binary else MLPRegressor, case.data
    model = kind(
        layers=len(case.sizes) - 2,
        width=case.sizes[1],
        iterations=case.epochs,
        batch_size=BATCH_SIZE,
        random_state=SEED,
    )
    return lambda: model.fit_history(*data, stop=lambda history: False)
