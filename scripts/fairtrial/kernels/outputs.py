"""A network's outputs as an ordinary matrix."""

import numpy as np
from numba import int64, void

from fairtrial.kernels.compiling import kernel
from fairtrial.kernels.layout import CHUNK, MATRIX, NETWORK, PANEL, READ_VECTOR, ROWS, Network, Rows
from fairtrial.kernels.passes import forward, panels_for
from fairtrial.kernels.vectors import FLUSH_TO_ZERO, at, swap_denormal_mode


def outputs(network: Network, weights: np.ndarray, rows: Rows, group: int = 0) -> np.ndarray:
    """rows × outputs for one group, whose targets are not used and may have no columns."""
    if weights.shape != (network.weight_starts[-1],) or rows.panels.shape[1] < network.sizes[0]:
        raise ValueError("The weights or the rows do not fit the network.")
    result = np.empty((rows.counts[group], network.sizes[-1]), np.float32)
    _write_outputs(network, weights, rows, group, result)
    return result


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Of each row, in float64. SciPy has one too, but importing it takes longer than most trials."""
    gaps = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return gaps - np.log(np.exp(gaps).sum(axis=1, keepdims=True))


@kernel(void(NETWORK, READ_VECTOR, ROWS, int64, MATRIX), _nrt=False)
def _write_outputs(network: Network, weights: np.ndarray, rows: Rows, group: int, result: np.ndarray) -> None:
    mode = swap_denormal_mode(FLUSH_TO_ZERO)
    count, units = result.shape
    step = rows.panels.shape[1] * PANEL
    for first in range(0, count, CHUNK * PANEL):
        inputs = at(rows.panels, (rows.starts[group] + first // PANEL) * step)
        values = forward(network, at(weights, 0), 0, inputs, step, panels_for(count - first))
        for row in range(min(CHUNK * PANEL, count - first)):
            for unit in range(units):
                result[first + row, unit] = values[(row // PANEL * units + unit) * PANEL + row % PANEL]
    swap_denormal_mode(mode)
