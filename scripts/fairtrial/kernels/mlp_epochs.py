"""Epochs of Adam (Kingma and Ba 2015) on reshuffled batches, each followed by a pass over the validation rows."""

import math
from typing import NamedTuple

import numpy as np
from numba import float32, float64, int64, typeof, void

from fairtrial.kernels.activations import LOSSES, SQUARED, row_losses, write_deltas
from fairtrial.kernels.batches import BLOCK, gather, shuffle
from fairtrial.kernels.compiling import inlined, kernel
from fairtrial.kernels.layout import (
    CHUNK,
    MATRIX,
    NETWORK,
    OFFSETS,
    PANEL,
    ROWS,
    Network,
    Rows,
    aligned_zeros,
    real_rows,
    round_up,
    weight_count,
)
from fairtrial.kernels.passes import backward, forward, panels_for
from fairtrial.kernels.vectors import (
    FLUSH_TO_ZERO,
    LANES,
    Value,
    at,
    cases,
    emitted,
    loop,
    swap_denormal_mode,
    variable,
)

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Training(NamedTuple):
    """What stays the same from epoch to epoch, and memory to work in."""

    table: np.ndarray
    """A row an example: the inputs, the target, any weight, and zeros up to whole blocks."""
    order: np.ndarray
    """The epoch's row numbers, and then zeros, so that reading ahead needs no check."""
    panels: np.ndarray
    gradient: np.ndarray
    loss: int
    batch_size: int
    learning_rate: float
    seed: int
    weighted: bool


def make_state(weights: np.ndarray) -> np.ndarray:
    """All that changes in training, as three rows of whole vectors: the weights and Adam's two moments."""
    state = aligned_zeros(3, round_up(len(weights), LANES))
    state[0, : len(weights)] = weights
    return state


def make_training(
    sizes: list[int],
    inputs: np.ndarray,
    target: np.ndarray,
    loss: int,
    batch_size: int,
    rate: float,
    seed: int,
    weights: np.ndarray | None = None,
) -> Training:
    table = aligned_zeros(len(inputs), round_up(sizes[0] + 1 + (weights is not None), BLOCK))
    table[:, : sizes[0]] = inputs
    table[:, sizes[0]] = target
    if weights is not None:
        table[:, sizes[0] + 1] = weights / weights.mean()
    order = np.zeros(len(inputs) + 2 * PANEL, np.uint32)
    panels = aligned_zeros(CHUNK, table.shape[1], PANEL)
    gradient = aligned_zeros(round_up(weight_count(sizes), LANES))
    return Training(table, order, panels, gradient, loss, batch_size, rate, seed, weights is not None)


@emitted()
def _gather(table: Value, columns: Value, order: Value, first: Value, panel: Value) -> None:
    gather(table, columns, order + first, panel, PANEL)


@emitted(float32)
def _panel_loss(loss: Value, outputs: Value, targets: Value, units: Value, remaining: Value) -> Value:
    """The sum of squared errors, or of cross-entropies in nats, over one panel."""
    total = variable(units.constant(0.0))
    for known in cases(loss, LOSSES):
        for offset, real in real_rows(remaining):
            losses = row_losses(known, outputs + offset, units, PANEL, (targets + offset).load())
            total.set(total.get() + losses.only_where(real))
    return total.get().total()


@emitted()
def _replace_by_deltas(
    loss: Value, outputs: Value, targets: Value, units: Value, remaining: Value, scale: Value
) -> None:
    """Replace one panel's outputs by the derivative of `scale` times their loss."""
    for known in cases(loss, LOSSES):
        for offset, real in real_rows(remaining):
            target = (targets + offset).load()
            write_deltas(known, outputs + offset, units, PANEL, target, scale.spread().only_where(real))


@emitted()
def _weigh_deltas(deltas: Value, weights: Value, units: Value) -> None:
    """Multiply one panel's deltas by the weights of its rows."""
    for offset in OFFSETS:
        weight = (weights + offset).load()
        with loop(units) as unit:
            place = deltas + offset + unit * PANEL
            place.store(place.load() * weight)


@emitted()
def _adam(state: Value, gradient: Value, length: Value, rate: Value, epsilon: Value) -> None:
    """One update, with both bias corrections folded into `rate` and `epsilon`. It clears the gradient."""
    with loop(length // LANES) as vector:
        index = vector * LANES
        weight, mean, square = state + index, state + length + index, state + length * 2 + index
        g = (gradient + index).load()
        m = mean.load().times_plus(BETA1, g * (1 - BETA1))
        v = square.load().times_plus(BETA2, g * g * (1 - BETA2))
        weight.store(weight.load() - rate.spread() * m / (v.call("sqrt") + epsilon.spread()))
        mean.store(m)
        square.store(v)
        (gradient + index).store(g.like(0.0))


@inlined
def _add_batch_gradient(network: Network, training: Training, state: np.ndarray, start: int, end: int) -> None:
    columns, units = training.table.shape[1], network.sizes[-1]
    inputs, step = at(training.panels, 0), columns * PANEL
    for first in range(start, end, CHUNK * PANEL):
        panels = panels_for(end - first)
        for panel in range(panels):
            _gather(training.table, columns, training.order, first + panel * PANEL, at(inputs, panel * step))
        values = forward(network, at(state, 0), 0, inputs, step, panels)
        for panel in range(panels):
            outputs, targets = at(values, panel * units * PANEL), at(inputs, panel * step + network.sizes[0] * PANEL)
            _replace_by_deltas(training.loss, outputs, targets, units, end - first - panel * PANEL, 1 / (end - start))
            if training.weighted:
                _weigh_deltas(outputs, at(inputs, panel * step + (network.sizes[0] + 1) * PANEL), units)
        backward(network, at(state, 0), inputs, step, panels, at(training.gradient, 0))


@inlined
def _mean_loss(network: Network, loss: int, state: np.ndarray, rows: Rows) -> float:
    count, units, step = rows.counts[0], network.sizes[-1], rows.panels.shape[1] * PANEL
    total = 0.0
    for first in range(0, count, CHUNK * PANEL):
        panels, inputs = panels_for(count - first), at(rows.panels, first // PANEL * step)
        values = forward(network, at(state, 0), 0, inputs, step, panels)
        for panel in range(panels):
            outputs, targets = at(values, panel * units * PANEL), at(inputs, panel * step + network.sizes[0] * PANEL)
            total += _panel_loss(loss, outputs, targets, units, count - first - panel * PANEL)
    return total / count


_TRAINING = typeof(make_training([1, 1], np.zeros((1, 1)), np.zeros(1), 0, 1, 1.0, 0))


@kernel(void(NETWORK, _TRAINING, MATRIX, int64, ROWS, float64[::1]), _nrt=False)
def run_epochs(
    network: Network, training: Training, state: np.ndarray, done: int, validation: Rows, losses: np.ndarray
) -> None:
    """Advance `state`, which has had `done` epochs, by one for each of `losses`: the RMSE or cross-entropy after it."""
    mode = swap_denormal_mode(FLUSH_TO_ZERO)
    rows = len(training.table)
    updates = float(done * ((rows + training.batch_size - 1) // training.batch_size))
    for epoch in range(len(losses)):
        shuffle(training.order, rows, training.seed, done + epoch)
        for start in range(0, rows, training.batch_size):
            _add_batch_gradient(network, training, state, start, min(rows, start + training.batch_size))
            updates += 1
            root = math.sqrt(1 - BETA2**updates)
            rate = training.learning_rate * root / (1 - BETA1**updates)
            _adam(state, training.gradient, state.shape[1], rate, EPSILON * root)
        mean = _mean_loss(network, training.loss, state, validation)
        losses[epoch] = math.sqrt(mean) if training.loss == SQUARED else mean
    swap_denormal_mode(mode)
