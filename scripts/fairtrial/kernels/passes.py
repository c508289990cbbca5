"""The forward and backward pass over one chunk of panels. For kernels only: they take pointers, and check nothing."""

import numpy as np
from numba import int64, void

from fairtrial.kernels.activations import RELU, replace_by_slopes, squash
from fairtrial.kernels.compiling import INNER, inlined, kernel
from fairtrial.kernels.layout import CHUNK, NETWORK, PANEL, Network
from fairtrial.kernels.tiles import (
    GRADIENT_INPUTS,
    GRADIENT_UNITS,
    TILE_UNITS,
    backward_tile,
    bias_tile,
    forward_tile,
    gradient_tile,
    paired_tile,
)
from fairtrial.kernels.vectors import LANES, POINTER, Pointer, at


@inlined
def panels_for(rows: int) -> int:
    """The panels in the next chunk, when this many rows remain."""
    return min(CHUNK, (rows + PANEL - 1) // PANEL)


@inlined
def _next_tile(remaining: int, largest: int) -> int:
    """Halve the last two tiles' units between them, since a very small tile cannot keep the CPU busy."""
    if remaining <= largest:
        return remaining
    return largest if remaining >= 2 * largest else (remaining + 1) // 2


@kernel(POINTER(NETWORK, POINTER, int64, POINTER, int64, int64), **INNER)
def forward(
    network: Network, weights: Pointer, weight_step: int, inputs: Pointer, input_step: int, panels: int
) -> Pointer:
    """Fill `network.values`, and return the last layer's, as panels × outputs × PANEL.

    The steps lead from one panel to the next. With no `weight_step`, one network sees several panels; with no
    `input_step`, several networks see one.
    """
    layers = len(network.sizes) - 1
    for layer in range(layers):
        fan_in, units = network.sizes[layer], network.sizes[layer + 1]
        activation = network.output if layer == layers - 1 else network.hidden
        floor = 0.0 if activation == RELU else -np.inf
        outputs = at(network.values, network.value_starts[layer])
        matrix = at(weights, network.weight_starts[layer])
        if input_step == 0 and 2 * units <= TILE_UNITS and panels % 2 == 0:
            paired_tile(units, matrix, weight_step, inputs, outputs, fan_in, panels // 2, floor)
        else:
            unit = 0
            while unit < units:
                size = _next_tile(units - unit, TILE_UNITS)
                columns, results = at(matrix, unit), at(outputs, unit * PANEL)
                forward_tile(size, columns, weight_step, inputs, input_step, results, fan_in, units, panels, floor)
                unit += size
        squash(activation, outputs, panels * units * (PANEL // LANES))
        inputs, input_step = outputs, units * PANEL
    return inputs


@kernel(void(POINTER, int64, POINTER, POINTER, int64, int64, int64), **INNER)
def _add_gradient(
    inputs: Pointer, input_step: int, deltas: Pointer, gradient: Pointer, fan_in: int, units: int, panels: int
) -> None:
    row = 0
    while row < fan_in:
        height = _next_tile(fan_in - row, GRADIENT_INPUTS)
        unit = 0
        while unit < units:
            width = _next_tile(units - unit, GRADIENT_UNITS)
            signals, errors = at(inputs, row * PANEL), at(deltas, unit * PANEL)
            gradient_tile(height, width, signals, input_step, errors, at(gradient, row * units + unit), units, panels)
            unit += width
        row += height
    for unit in range(0, units, LANES):
        biases = at(gradient, fan_in * units + unit)
        bias_tile(min(LANES, units - unit), at(deltas, unit * PANEL), biases, units, panels)


@kernel(void(NETWORK, POINTER, POINTER, int64, int64, POINTER), **INNER)
def backward(
    network: Network, weights: Pointer, inputs: Pointer, input_step: int, panels: int, gradient: Pointer
) -> None:
    """Add to `gradient`, after `forward` and once its outputs have been replaced by their deltas (0 for padding)."""
    for layer in range(len(network.sizes) - 2, -1, -1):
        fan_in, units, start = network.sizes[layer], network.sizes[layer + 1], network.weight_starts[layer]
        deltas = at(network.values, network.value_starts[layer])
        if layer == 0:
            _add_gradient(inputs, input_step, deltas, gradient, fan_in, units, panels)
            return
        below = at(network.values, network.value_starts[layer - 1])
        _add_gradient(below, fan_in * PANEL, deltas, at(gradient, start), fan_in, units, panels)
        replace_by_slopes(network.hidden, below, panels * fan_in * (PANEL // LANES))
        relu = 1 if network.hidden == RELU else 0
        row = 0
        while row < fan_in:
            size = _next_tile(fan_in - row, TILE_UNITS)
            lines, slopes = at(weights, start + row * units), at(below, row * PANEL)
            backward_tile(size, lines, deltas, slopes, fan_in, units, panels, relu)
            row += size
