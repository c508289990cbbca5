"""The optimiser study's kernels: the loss over one group of rows, its gradient and its Jacobian.

The loss is half the sum of squared errors or, for softmax outputs, the sum of cross-entropies in nats. Those need
targets that add up to 1 in each row.

    network = make_network([9, 4, 2, 2], hidden="logistic", output="logistic")
    batches = pack_rows(inputs, targets, counts=[30, 30, 12])
    value = loss_and_gradient(network, weights, batches, 2, gradient)

That and `population_loss` can be called from Python or from another kernel. Weights are contiguous float32, and losses
float64. A weight vector's loss is the same to the last bit from both.

`population_loss` is also the fast way to follow the errors on whole sets: collect the weights of 16 or more steps and
score them in one call, which fetches each row from memory once for all of them.
"""

from collections.abc import Callable

import numpy as np
from numba import float32, float64, int64, void

from fairtrial.kernels.activations import (
    ACTIVATIONS,
    ELLIOTT,
    LINEAR,
    LOGISTIC,
    LOGITS,
    RELU,
    TANH,
    exp,
    log1p,
    slope,
    softmax_parts,
)
from fairtrial.kernels.compiling import inlined, kernel
from fairtrial.kernels.layout import (
    CHUNK,
    NETWORK,
    PANEL,
    READ_MATRIX,
    READ_VECTOR,
    ROWS,
    VECTOR,
    Network,
    Rows,
    layer_matrices,
    real_rows,
)
from fairtrial.kernels.passes import backward, forward, panels_for
from fairtrial.kernels.vectors import (
    FLUSH_TO_ZERO,
    Pointer,
    Value,
    at,
    cases,
    emitted,
    loop,
    swap_denormal_mode,
    variable,
)

NEAR_WEIGHTS = 16384
# A unit's output, and its slope from that output.
_UNITS: dict[int, tuple[Callable, Callable]] = {
    LINEAR: (np.asarray, np.ones_like),
    LOGITS: (np.asarray, np.ones_like),
    RELU: (lambda x: np.maximum(x, 0), lambda y: y > 0),
    LOGISTIC: (lambda x: (1 + np.tanh(x / 2)) / 2, lambda y: y * (1 - y)),
    ELLIOTT: (lambda x: x / (1 + abs(x)), lambda y: (1 - abs(y)) ** 2),
    TANH: (np.tanh, lambda y: 1 - y * y),
}
_LEAST_PROBABILITY = 1e-30


@emitted(float32)
def _sum_of_squares(outputs: Value, targets: Value, units: Value, remaining: Value) -> Value:
    total = variable(units.constant(0.0))
    with loop(units) as unit:
        for offset, real in real_rows(remaining):
            place = unit * PANEL + offset
            error = ((outputs + place).load() - (targets + place).load()).only_where(real)
            total.set(error.times_plus(error, total.get()))
    return total.get().total()


@emitted()
def _replace_by_deltas(activation: Value, outputs: Value, targets: Value, units: Value, remaining: Value) -> None:
    for known in cases(activation, ACTIVATIONS.values()):
        with loop(units) as unit:
            for offset, real in real_rows(remaining):
                place = unit * PANEL + offset
                y = (outputs + place).load()
                (outputs + place).store(((y - (targets + place).load()) * slope(known, y)).only_where(real))


@emitted(float32)
def _cross_entropy(logits: Value, targets: Value, units: Value, remaining: Value, descend: Value) -> Value:
    """With `descend`, the logits are replaced by their deltas."""
    total = units.constant(0.0)
    for offset, real in real_rows(remaining):
        largest, powers = softmax_parts(logits + offset, units, PANEL)
        losses = variable(log1p(powers - 1.0))
        with loop(units) as unit:
            place, target = logits + offset + unit * PANEL, (targets + offset + unit * PANEL).load()
            gap = largest - place.load()
            losses.set(target.times_plus(gap, losses.get()))
            for _ in cases(descend, [1]):
                place.store((exp(-gap) / powers - target).only_where(real))
        total = total + losses.get().only_where(real)
    return total.total()


@inlined
def _panel_loss(output: int, values: Pointer, targets: Pointer, units: int, remaining: int, descend: int) -> float:
    if output == LOGITS:
        return _cross_entropy(values, targets, units, remaining, descend)
    total = _sum_of_squares(values, targets, units, remaining)
    if descend:
        _replace_by_deltas(output, values, targets, units, remaining)
    return 0.5 * total


@inlined
def _check(network: Network, weights: int, rows: Rows, group: int) -> None:
    if weights != network.weight_starts[-1]:
        raise ValueError("The weight vector's length is not the network's number of weights.")
    if rows.panels.shape[1] != network.sizes[0] + network.sizes[-1] or not 0 <= group < len(rows.counts):
        raise ValueError("The rows do not fit the network, or have no such group.")


@kernel(float64(NETWORK, READ_VECTOR, ROWS, int64, VECTOR), _nrt=False)
def loss_and_gradient(network: Network, weights: np.ndarray, rows: Rows, group: int, gradient: np.ndarray) -> float:
    """Return the loss, and overwrite `gradient` with its gradient, summed over the rows."""
    _check(network, len(weights), rows, group)
    _check(network, len(gradient), rows, group)
    for index in range(len(gradient)):
        gradient[index] = 0
    mode = swap_denormal_mode(FLUSH_TO_ZERO)
    count, units, step = rows.counts[group], network.sizes[-1], rows.panels.shape[1] * PANEL
    total = 0.0
    for first in range(0, count, CHUNK * PANEL):
        panels = panels_for(count - first)
        inputs = at(rows.panels, (rows.starts[group] + first // PANEL) * step)
        values = forward(network, at(weights, 0), 0, inputs, step, panels)
        for panel in range(panels):
            outputs, targets = at(values, panel * units * PANEL), at(inputs, panel * step + network.sizes[0] * PANEL)
            total += _panel_loss(network.output, outputs, targets, units, count - first - panel * PANEL, 1)
        backward(network, at(weights, 0), inputs, step, panels, at(gradient, 0))
    swap_denormal_mode(mode)
    return total


@kernel(void(NETWORK, READ_MATRIX, ROWS, int64, float64[:]), _nrt=False)
def population_loss(network: Network, members: np.ndarray, rows: Rows, group: int, losses: np.ndarray) -> None:
    """Overwrite `losses` with the loss of each row of `members`."""
    size, length = members.shape
    _check(network, length, rows, group)
    if len(losses) != size:
        raise ValueError("There must be one loss for each member.")
    mode = swap_denormal_mode(FLUSH_TO_ZERO)
    count, units, step = rows.counts[group], network.sizes[-1], rows.panels.shape[1] * PANEL
    for member in range(size):
        losses[member] = 0
    # The weights of those that go together stay in the nearest cache, while all rows pass by.
    most = max(2, min(CHUNK, NEAR_WEIGHTS // length) // 2 * 2)
    for first in range(0, size, most):
        together = min(most, size - first)
        for row in range(0, count, PANEL):
            inputs = at(rows.panels, (rows.starts[group] + row // PANEL) * step)
            targets = at(inputs, network.sizes[0] * PANEL)
            values = forward(network, at(members, first * length), length, inputs, 0, together)
            for member in range(together):
                outputs = at(values, member * units * PANEL)
                losses[first + member] += _panel_loss(network.output, outputs, targets, units, count - row, 0)
    swap_denormal_mode(mode)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Of each row, in float64. SciPy has one too, but importing it takes longer than most trials."""
    gaps = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return gaps - np.log(np.exp(gaps).sum(axis=1, keepdims=True))


def residuals_and_jacobian(
    network: Network, weights: np.ndarray, rows: Rows, group: int
) -> tuple[np.ndarray, np.ndarray]:
    """r and J, row after row, such that Jᵀr is the loss's gradient and JᵀJ its Gauss–Newton matrix. In float64.

    For softmax outputs p, r is (p − target)/√p and J is the derivative of 2√p.
    """
    count, start, sizes = rows.counts[group], rows.starts[group], network.sizes.tolist()
    panels = rows.panels[start : start - (-count // PANEL)]
    table = panels.transpose(0, 2, 1).reshape(-1, panels.shape[1])[:count].astype(np.float64)
    values, targets = [table[:, : sizes[0]]], table[:, sizes[0] :]
    matrices = layer_matrices(sizes, weights.astype(np.float64))
    units = [_UNITS[network.hidden]] * (len(matrices) - 1) + [_UNITS[network.output]]
    for matrix, (unit, _) in zip(matrices, units, strict=True):
        values.append(unit(values[-1] @ matrix[:-1] + matrix[-1]))

    residuals, deltas = values[-1] - targets, np.eye(sizes[-1])
    if network.output == LOGITS:
        probabilities = np.exp(log_softmax(values[-1]))
        roots = np.sqrt(np.maximum(probabilities, _LEAST_PROBABILITY))
        residuals, deltas = (probabilities - targets) / roots, roots[:, :, None] * (deltas - probabilities[:, None])

    jacobian = np.empty((count, sizes[-1], len(weights)))
    for layer in reversed(range(len(matrices))):
        deltas = deltas * units[layer][1](values[layer + 1])[:, None]
        signals = np.column_stack([values[layer], np.ones(count)])
        own = jacobian[:, :, network.weight_starts[layer] : network.weight_starts[layer + 1]]
        np.einsum("ri,rou->roiu", signals, deltas, out=own.reshape(count, sizes[-1], *matrices[layer].shape))
        if layer:
            deltas = deltas @ matrices[layer][:-1].T
    return residuals.ravel(), jacobian.reshape(-1, len(weights))
