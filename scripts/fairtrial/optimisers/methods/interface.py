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

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fairtrial.errors import UserError
from fairtrial.optimisers.problem import Problem

GRADIENT_PASSES = 3
"""A gradient counts as this many forward passes: one forward, and two for the way back."""
_MOST_CHARGED = 1e15


@dataclass
class Tally:
    steps: int = 0  # finished
    passes: int = 0  # forward passes of one row
    algebra: int = 0  # multiply-adds that the optimiser has charged


class Objective:
    """The loss on the current batch, summed over its rows. It counts the work asked of it.

    The loss is half the squared error, or the cross-entropy in nats. The network computes in float32. No array that
    goes in is changed or kept, and each that comes out is new.
    """

    def __init__(self, problem: Problem, tally: Tally, progress: Callable[[], float]) -> None:
        self._problem, self._tally, self._progress = problem, tally, progress
        self._rows: list[int] = problem.batches.counts.tolist()

    @property
    def rows(self) -> int:
        """The rows in the current batch."""
        return self._rows[self._batch]

    @property
    def epoch(self) -> int:
        """The pass through the training rows that the batch belongs to, from 1."""
        return self._tally.steps // len(self._rows) + 1

    @property
    def progress(self) -> float:
        """The share of the run's budget that is spent, from 0 to 1."""
        return min(self._progress(), 1.0)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The parts of the vector, in order: for each layer its weights, (inputs, units), then its biases, (units,)."""
        return self._problem.shapes

    def loss(self, weights: ArrayLike) -> Any:
        """A float for one vector of weights; for a matrix with a vector in each row, an array of losses."""
        given = as_weights(weights, self._problem.size, "objective.loss was given", population=True)
        losses = self._problem.losses(np.atleast_2d(given), self._batch)
        self._tally.passes += len(losses) * self.rows
        return losses if given.ndim == 2 else float(losses[0])

    def loss_and_gradient(self, weights: ArrayLike) -> tuple[float, np.ndarray]:
        """The loss at one vector of weights, and its gradient, summed over the rows."""
        given = as_weights(weights, self._problem.size, "objective.loss_and_gradient was given")
        self._tally.passes += GRADIENT_PASSES * self.rows
        return self._problem.loss_and_gradient(given, self._batch)

    def residuals_and_jacobian(self, weights: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """r, with an entry for each row and output, and J, with a row for each entry and a column for each weight.

        Jᵀr is the gradient and JᵀJ the Gauss–Newton matrix, under either loss. Under squared error, r is the outputs
        less the targets, and J its derivative.
        """
        given = as_weights(weights, self._problem.size, "objective.residuals_and_jacobian was given")
        residuals, jacobian = self._problem.residuals_and_jacobian(given, self._batch)
        self._tally.passes += self.rows + (GRADIENT_PASSES - 1) * len(residuals)
        return residuals, jacobian

    def charge(self, multiply_adds: float) -> None:
        """Count an optimiser's own algebra as work. A pass of one row takes one multiply-add for each weight."""
        if (
            not isinstance(multiply_adds, int | float | np.integer | np.floating)
            or not 0 <= multiply_adds <= _MOST_CHARGED
        ):
            raise UserError(f"objective.charge takes a number from 0 to {_MOST_CHARGED:g}, not {multiply_adds!r}.")
        self._tally.algebra += math.ceil(multiply_adds)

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
