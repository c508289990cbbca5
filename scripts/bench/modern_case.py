"""The work that fairtrial and its peers do in the benchmark of the modern MLP."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.case import Run
from bench.mlp_case import made_up_data
from fairtrial.kernels.batches import shuffle
from fairtrial.kernels.modern_layout import Shape
from fairtrial.kernels.modern_steps import draw_keys
from fairtrial.models.methods.modern_mlp import ModernClassifier, ModernRegressor, Training


def tensors(shape: Shape, vector: np.ndarray) -> list[np.ndarray]:
    """The parts of a weight vector, split further so that each has one rate and one decay."""
    parts, layers = shape.split(vector), len(shape.units)
    scales, waves, *embeddings = parts[layers:]
    dense = [piece for matrix in parts[:layers] for piece in (matrix[:-1], matrix[-1])]
    return [*dense, scales, waves[..., :1], waves[..., 1:2], waves[..., 2:].transpose(0, 2, 1), *embeddings]


@dataclass
class Fit:
    """The default network on made-up data, with a quarter as many rows for validation.

    Each contender returns the validation loss after each epoch: RMSE, or cross-entropy if `binary`.
    """

    rows: int
    features: int
    binary: bool
    epochs: int = 64

    @cached_property
    def data(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        x, y, x_validation, y_validation = made_up_data(self.rows, self.features, self.binary)
        return x, y, x_validation[: self.rows // 4], y_validation[: self.rows // 4]

    @cached_property
    def model(self) -> ModernClassifier | ModernRegressor:
        return (ModernClassifier if self.binary else ModernRegressor)(iterations=self.epochs)

    @cached_property
    def start(self) -> tuple[Training, np.ndarray, np.ndarray, np.ndarray]:
        """What the peers get for free: fairtrial's scaled tables, first weights and schedule; the rows of each batch;
        and the keys that decide dropout, those of the units by epoch and layer, and those of the rows by batch."""
        training, hidden = self.model.set_up(*self.data), self.model.layers * self.model.width
        orders, keys = (np.zeros((self.epochs, size), np.uint32) for size in (self.rows, hidden + self.rows))
        for epoch in range(self.epochs):
            shuffle(orders[epoch], self.rows, training.seed, epoch + 1)
            draw_keys(keys[epoch], training.seed, epoch + 1)
        unit_keys, row_keys = np.split(keys.view(np.int32), [hidden], axis=1)
        by_layer, by_batch = (self.epochs, self.model.layers, -1), (*training.schedule.shape[:2], -1)
        batches = orders.view(np.int32).reshape(by_batch)
        return training, batches, unit_keys.reshape(by_layer), row_keys.reshape(by_batch)


def prepare_fairtrial(case: Fit) -> Run:
    return lambda: case.model.fit_history(*case.data, stop=lambda history: False)
