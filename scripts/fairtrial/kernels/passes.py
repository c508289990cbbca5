"""The forward and backward pass over one chunk of panels. But for `outputs`, all take pointers and check nothing.

Each of a layer's three matrix products works on tiles small enough for their sums to stay in registers. Every size of
tile has code of its own, so that no work is spent on padding units.
"""

import numpy as np
from numba import int64, void

from fairtrial.kernels.activations import RELU, replace_by_slopes, squash
from fairtrial.kernels.compiling import inlined, kernel
from fairtrial.kernels.layout import (
    CHUNK,
    MATRIX,
    NETWORK,
    OFFSETS,
    PANEL,
    READ_VECTOR,
    ROWS,
    TILE_UNITS,
    Network,
    Rows,
)
from fairtrial.kernels.vectors import (
    FLUSH_TO_ZERO,
    LANES,
    POINTER,
    REGISTERS,
    Pointer,
    Value,
    at,
    cases,
    emitted,
    inner,
    loop,
    swap_denormal_mode,
    variable,
)

GRADIENT_INPUTS, GRADIENT_UNITS = (6, 4) if REGISTERS == 32 else (4, 3)


def _product(first: list[Value], weights: list[Value], step: Value | int, panel: Value, depth: Value) -> dict:
    """first[u] + Σ_k weights[u][k·step] · panel[k] for each unit u, by the offset of each vector in the result."""
    sums = {(unit, offset): variable(start) for unit, start in enumerate(first) for offset in OFFSETS}
    with loop(depth) as k:
        column = {offset: (panel + k * PANEL + offset).load() for offset in OFFSETS}
        for unit, start in enumerate(weights):
            weight = (start + k * step).get().spread()
            for offset in OFFSETS:
                sums[unit, offset].set(weight.times_plus(column[offset], sums[unit, offset].get()))
    return {unit * PANEL + offset: place.get() for (unit, offset), place in sums.items()}


@emitted()
def _forward_tile(
    size: Value,
    weights: Value,
    weight_step: Value,
    inputs: Value,
    input_step: Value,
    outputs: Value,
    fan_in: Value,
    units: Value,
    panels: Value,
    floor: Value,
) -> None:
    """outputs = max(floor, bias + weightsᵀ·inputs) for `size` of a layer's units. The steps lead to the next panel."""
    for known in cases(size, range(1, TILE_UNITS + 1)):
        with loop(panels) as panel:
            columns = [weights + panel * weight_step + unit for unit in range(known)]
            biases = [(column + fan_in * units).get().spread() for column in columns]
            for offset, total in _product(biases, columns, units, inputs + panel * input_step, fan_in).items():
                (outputs + panel * units * PANEL + offset).store(total.at_least(floor.spread()))


@emitted()
def _paired_tile(
    size: Value,
    weights: Value,
    weight_step: Value,
    inputs: Value,
    outputs: Value,
    fan_in: Value,
    pairs: Value,
    floor: Value,
) -> None:
    """`_forward_tile` for a whole narrow layer of two networks at a time, which share the loads of their one panel."""
    for units in cases(size, range(1, TILE_UNITS // 2 + 1)):
        with loop(pairs) as pair:
            columns = [weights + (pair * 2 + one) * weight_step + unit for one in range(2) for unit in range(units)]
            biases = [(column + fan_in * units).get().spread() for column in columns]
            for offset, total in _product(biases, columns, units, inputs, fan_in).items():
                (outputs + pair * (2 * units * PANEL) + offset).store(total.at_least(floor.spread()))


@emitted()
def _backward_tile(
    size: Value, weights: Value, deltas: Value, slopes: Value, fan_in: Value, units: Value, panels: Value, relu: Value
) -> None:
    """Replace the slopes (ReLU: the outputs) of `size` of a layer's inputs by their deltas, slope · weights·deltas."""
    for known in cases(size, range(1, TILE_UNITS + 1)):
        with loop(panels) as panel:
            rows = [(weights + units * row).apart() for row in range(known)]
            sums = _product([size.constant(0.0)] * known, rows, 1, deltas + panel * units * PANEL, units)
            for masks in cases(relu, [0, 1]):
                for offset, total in sums.items():
                    place = slopes + panel * fan_in * PANEL + offset
                    place.store(total.only_where(place.load().compare(">", 0.0)) if masks else total * place.load())


def _totals(vectors: list[Value]) -> list[Value]:
    """Vectors whose lanes are, in order, the sums of the given ones. That takes three instructions for each.

    The first two rounds, which are most of the work, stay within groups of four lanes: that is faster with AVX2.
    """
    within = [group + lane for group in range(0, LANES, 4) for lane in (0, 2, LANES, LANES + 2)]
    across = [group + lane for group in range(0, 2 * LANES, 8) for lane in range(4)]
    for lanes, apart in [(within, 1)] * 2 + [(across, 4)] * (LANES.bit_length() - 3):
        padded, partners = vectors + vectors[-1:] * (len(vectors) % 2), [lane + apart for lane in lanes]
        vectors = [a.pick(lanes, b) + a.pick(partners, b) for a, b in zip(padded[::2], padded[1::2], strict=True)]
    return vectors


@emitted()
def _gradient_tile(
    height: Value,
    width: Value,
    inputs: Value,
    input_step: Value,
    deltas: Value,
    gradient: Value,
    units: Value,
    panels: Value,
) -> None:
    """gradient += inputs·deltasᵀ, summed over all rows, for `height` of a layer's inputs and `width` of its units."""
    for code in cases((height - 1) * GRADIENT_UNITS + width - 1, range(GRADIENT_INPUTS * GRADIENT_UNITS)):
        rows, columns = code // GRADIENT_UNITS + 1, code % GRADIENT_UNITS + 1
        sums = [[variable(height.constant(0.0)) for _ in range(columns)] for _ in range(rows)]
        with loop(panels) as panel:
            for offset in OFFSETS:
                errors = [(deltas + panel * units * PANEL + (unit * PANEL + offset)).load() for unit in range(columns)]
                for row in range(rows):
                    signal = (inputs + panel * input_step + (row * PANEL + offset)).load()
                    for place, error in zip(sums[row], errors, strict=True):
                        place.set(signal.times_plus(error, place.get()))
        totals = _totals([place.get() for line in sums for place in line])
        for row in range(rows):
            vector, lane = divmod(row * columns, LANES)
            line = totals[vector].pick(range(lane, lane + columns), totals[min(vector + 1, len(totals) - 1)])
            place = gradient + units * row
            place.store(place.load(columns) + line)


@emitted()
def _bias_tile(width: Value, deltas: Value, gradient: Value, units: Value, panels: Value) -> None:
    """gradient += deltas, summed over all rows, for up to LANES of a layer's units."""
    for known in cases(width, range(1, LANES + 1)):
        sums = [variable(width.constant(0.0)) for _ in range(known)]
        with loop(panels) as panel:
            for offset in OFFSETS:
                for unit, place in enumerate(sums):
                    place.set(place.get() + (deltas + panel * units * PANEL + (unit * PANEL + offset)).load())
        (totals,) = _totals([place.get() for place in sums])
        gradient.store(gradient.load(known) + totals.pick(range(known)))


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


# Not `inner`: the dearer call would slow the optimisers' tiny networks by 2%.
@kernel(POINTER(NETWORK, POINTER, int64, POINTER, int64, int64), _nrt=False, no_cpython_wrapper=True)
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
            _paired_tile(units, matrix, weight_step, inputs, outputs, fan_in, panels // 2, floor)
        else:
            unit = 0
            while unit < units:
                size = _next_tile(units - unit, TILE_UNITS)
                columns, results = at(matrix, unit), at(outputs, unit * PANEL)
                _forward_tile(size, columns, weight_step, inputs, input_step, results, fan_in, units, panels, floor)
                unit += size
        squash(activation, outputs, panels * units * (PANEL // LANES))
        inputs, input_step = outputs, units * PANEL
    return inputs


@inner(void(POINTER, int64, POINTER, POINTER, int64, int64, int64))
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
            _gradient_tile(height, width, signals, input_step, errors, at(gradient, row * units + unit), units, panels)
            unit += width
        row += height
    for unit in range(0, units, LANES):
        biases = at(gradient, fan_in * units + unit)
        _bias_tile(min(LANES, units - unit), at(deltas, unit * PANEL), biases, units, panels)


@inner(void(NETWORK, POINTER, POINTER, int64, int64, POINTER))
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
            _backward_tile(size, lines, deltas, slopes, fan_in, units, panels, relu)
            row += size


def outputs(network: Network, weights: np.ndarray, rows: Rows, group: int = 0) -> np.ndarray:
    """rows × outputs for one group, whose targets are not used and may have no columns."""
    if weights.shape != (network.weight_starts[-1],) or rows.panels.shape[1] < network.sizes[0]:
        raise ValueError("The weights or the rows do not fit the network.")
    result = np.empty((rows.counts[group], network.sizes[-1]), np.float32)
    _write_outputs(network, weights, rows, group, result)
    return result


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
