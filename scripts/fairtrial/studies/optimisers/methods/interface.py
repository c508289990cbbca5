"""What an optimiser is, and what it is given.

    class GradientDescent:
        def __init__(self, weights, rng, rate=0.1):
            self.weights, self.rate = weights, rate

        def step(self, objective):
            loss, gradient = objective.loss_and_gradient(self.weights)
            self.weights -= self.rate * gradient
            return self.weights

`weights` is the trial's initial float64 vector, and is the optimiser's own to keep or change. All randomness must come
from `rng`. `step` returns the weights to be judged.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fairtrial.errors import UserError
from fairtrial.network import squared_error
from fairtrial.network.layout import Network, Rows

GRADIENT_PASSES = 3
"""A gradient counts as this many forward passes."""


@dataclass
class Tally:
    steps: int = 0  # finished
    passes: int = 0  # forward passes of one row


class Objective:
    """Half the sum of squared errors on the current batch. It counts the work asked of it.

    The network computes in float32. No array that goes in is changed or kept, and each that comes out is new.
    """

    def __init__(self, network: Network, batches: Rows, tally: Tally) -> None:
        self._network, self._batches, self._tally = network, batches, tally
        self._rows: list[int] = batches.counts.tolist()
        self._size = int(network.weight_starts[-1])

    @property
    def rows(self) -> int:
        """The rows in the current batch."""
        return self._rows[self._batch]

    @property
    def epoch(self) -> int:
        """The pass through the training rows that the batch belongs to, from 1."""
        return self._tally.steps // len(self._rows) + 1

    def loss(self, weights: ArrayLike) -> Any:
        """A float for one vector of weights; for a matrix with a vector in each row, an array of losses."""
        given = as_weights(weights, self._size, "objective.loss was given", population=True)
        members = np.atleast_2d(given)
        losses = np.empty(len(members))
        squared_error.population_loss(self._network, members, self._batches, self._batch, losses)
        self._tally.passes += len(members) * self.rows
        return losses if given.ndim == 2 else float(losses[0])

    def loss_and_gradient(self, weights: ArrayLike) -> tuple[float, np.ndarray]:
        """The loss at one vector of weights, and its gradient, summed over the rows."""
        given = as_weights(weights, self._size, "objective.loss_and_gradient was given")
        gradient = np.empty_like(given)
        loss = squared_error.loss_and_gradient(self._network, given, self._batches, self._batch, gradient)
        self._tally.passes += GRADIENT_PASSES * self.rows
        return loss, gradient.astype(np.float64)

    @property
    def _batch(self) -> int:
        return self._tally.steps % len(self._rows)


class Optimiser(Protocol):
    def step(self, objective: Objective) -> np.ndarray:
        """Take one step on the current batch, and return the weights to be judged."""


def as_weights(value: Any, size: int, context: str, population: bool = False) -> np.ndarray:
    """What a plug-in hands over, as contiguous float32. `context` begins the message if it does not fit."""
    try:
        array = np.asarray(value)
    except ValueError:  # ragged
        array = np.asarray(None)
    if array.dtype.kind not in "fiu":
        found = "None" if value is None else f"{array.dtype} values" if array is value else f"a {type(value).__name__}"
    elif array.shape[-1:] != (size,) or array.ndim > (2 if population else 1):
        found = f"an array of shape {array.shape}"
    else:
        with np.errstate(over="ignore"):  # What is too large becomes infinite, and the run counts as diverged.
            return np.ascontiguousarray(array, dtype=np.float32)
    shapes = f"({size},) or (members, {size})" if population else f"({size},)"
    raise UserError(f"{context} {found}; it must be an array of real weights of shape {shapes}.")
