"""The derivative of every output in every row by every weight, in NumPy's float64."""

from collections.abc import Callable

import numpy as np

from fairtrial.kernels.activations import ELLIOTT, LINEAR, LOGISTIC, RELU, SOFTMAX, TANH
from fairtrial.kernels.layout import PANEL, Network, Rows, layer_matrices
from fairtrial.kernels.outputs import log_softmax

# A unit's output, and its slope from that output.
_UNITS: dict[int, tuple[Callable, Callable]] = {
    LINEAR: (np.asarray, np.ones_like),
    SOFTMAX: (np.asarray, np.ones_like),
    RELU: (lambda x: np.maximum(x, 0), lambda y: y > 0),
    LOGISTIC: (lambda x: (1 + np.tanh(x / 2)) / 2, lambda y: y * (1 - y)),
    ELLIOTT: (lambda x: x / (1 + abs(x)), lambda y: (1 - abs(y)) ** 2),
    TANH: (np.tanh, lambda y: 1 - y * y),
}
_LEAST_PROBABILITY = 1e-30


def residuals_and_jacobian(
    network: Network, weights: np.ndarray, rows: Rows, group: int
) -> tuple[np.ndarray, np.ndarray]:
    """r and J, row after row, such that Jᵀr is the loss's gradient and JᵀJ its Gauss–Newton matrix.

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
    if network.output == SOFTMAX:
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
