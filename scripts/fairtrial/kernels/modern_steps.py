"""The modern MLP's passes over a table: updates by AdamW (Loshchilov and Hutter 2019), and predictions."""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, float64, int64, uint64, void

from fairtrial.kernels.activations import LOSSES, SQUARED, row_losses, write_deltas
from fairtrial.kernels.batches import GAMMA, ORDER, gather, mix, shuffle
from fairtrial.kernels.compiling import inlined, kernel
from fairtrial.kernels.layout import MATRIX, PANEL, READ_MATRIX, READ_VECTOR, VECTOR, aligned_zeros, among, round_up
from fairtrial.kernels.modern_layout import (
    CHUNK,
    CODES,
    EXAMPLES,
    LINE,
    TARGET,
    WAVE_OUTPUTS,
    WAVE_WEIGHTS,
    WEIGHT,
    WORKSPACE,
    Examples,
    Workspace,
)
from fairtrial.kernels.modern_parts import (
    ADD,
    SCALE,
    STORE,
    activate,
    activate_and_drop,
    add_single_gradient,
    add_wave_gradient,
    embed_waves,
    multiply,
    turn,
)
from fairtrial.kernels.vectors import (
    FLUSH_TO_ZERO,
    LANES,
    Value,
    at,
    cases,
    emitted,
    inner,
    loop,
    swap_denormal_mode,
    variable,
)

WEIGHTS, GRADIENT, MEAN, SQUARE, AVERAGE, RATE_FACTOR, DECAY_FACTOR = STATE_ROWS = range(7)
WIDEST_PANEL = 32
NEAR_ROWS = 72
"""Of a layer's matrix, that stay in the nearest cache while a chunk's panels pass by."""


class Step(NamedTuple):
    """The columns of a schedule, which has a row for each update."""

    rate: Any
    """With both of Adam's bias corrections folded in."""
    epsilon: Any
    beta1: Any
    beta2: Any
    decay: Any
    """The share of a weight that it loses."""
    averaging: Any
    """The share of the way that the average moves to the new weights."""
    dropout: Any


DROPOUT = Step._fields.index("dropout")


def make_state(weights: np.ndarray, rate_factors: np.ndarray, decay_factors: np.ndarray) -> np.ndarray:
    """The STATE_ROWS, with room for a last vector to overhang on any CPU."""
    state = aligned_zeros(len(STATE_ROWS), round_up(len(weights) + WIDEST_PANEL, WIDEST_PANEL))
    state[[WEIGHTS, RATE_FACTOR, DECAY_FACTOR], : len(weights)] = weights, rate_factors, decay_factors
    return state


@emitted()
def _gather(table: Value, columns: Value, order: Value, first: Value, panels: Value, values: Value) -> None:
    with loop(panels) as panel:
        gather(table, columns, order + first + panel * PANEL, values + panel * PANEL, LINE)


@emitted()
def _scale_rows(matrix: Value, scales: Value, rows: Value, units: Value, scaled: Value) -> None:
    """Copy a layer's matrix, with each row but that of the biases times its scale."""
    with loop(rows + 1) as row:
        scale = (scales + row).get().only_where(row.compare("<", rows), 1.0).spread()
        with loop((units + (LANES - 1)) // LANES) as vector:
            offset = row * units + vector * LANES
            (scaled + offset).store((matrix + offset).load() * scale)


@emitted()
def _unscale_gradient(
    matrix: Value, scales: Value, rows: Value, units: Value, gradient: Value, scale_gradient: Value
) -> None:
    """Turn the gradient of the scaled matrix into those of the matrix and of the scales."""
    with loop(rows) as row:
        scale, total = (scales + row).get().spread(), variable(rows.constant(0.0))
        with loop((units + (LANES - 1)) // LANES) as vector:
            offset, real = row * units + vector * LANES, among(units - vector * LANES)
            g = (gradient + offset).load()
            total.set(total.get() + (g * (matrix + offset).load()).only_where(real))
            (gradient + offset).store((g * scale).only_where(real, g))
        (scale_gradient + row).set(total.get().total())


@emitted()
def _look_up(codes: Value, embedding: Value, size: Value, lines: Value, examples: Value, backward: Value) -> None:
    """Copy each example's row of an embedding to the lines; or, `backward`, add the lines to that row."""
    for adds in cases(backward, [0, 1]):
        with loop(examples) as example:
            row = embedding + (codes + example).get().convert("fptosi", size.raw.type) * size
            with loop(size) as index:
                weight, value = row + index, lines + index * LINE + example
                if adds:
                    weight.set(weight.get() + value.get())
                else:
                    value.set(weight.get())


@emitted()
def _write_deltas(loss: Value, outputs: Value, units: Value, values: Value, examples: Value, scale: Value) -> None:
    for known in cases(loss, LOSSES):
        with loop((examples + (PANEL - 1)) // PANEL * (PANEL // LANES)) as vector:
            target, weight = ((values + vector * LANES + line * LINE).load() for line in (TARGET, WEIGHT))
            factor = (weight * scale.spread()).only_where(among(examples - vector * LANES))
            write_deltas(known, outputs + vector * LANES, units, LINE, target, factor)


@emitted(float32)
def _loss_sum(
    loss: Value, outputs: Value, units: Value, values: Value, examples: Value, low: Value, high: Value
) -> Value:
    """Weighted. A response is first held between `low` and `high`."""
    total = variable(units.constant(0.0))
    for known in cases(loss, LOSSES):
        with loop((examples + (LANES - 1)) // LANES) as vector:
            target, weight = ((values + vector * LANES + line * LINE).load() for line in (TARGET, WEIGHT))
            place = outputs + vector * LANES
            if known == SQUARED:
                place.store(place.load().at_least(low.spread()).at_most(high.spread()))
            losses = weight * row_losses(known, place, units, LINE, target)
            total.set(total.get() + losses.only_where(among(examples - vector * LANES)))
    return total.get().total()


@emitted()
def _adam(state: Value, length: Value, step: Value) -> None:
    """One update. It clears the gradient."""
    rate, epsilon, beta1, beta2, decay, averaging = ((step + column).get().spread() for column in range(DROPOUT))
    with loop(length // LANES) as vector:
        weight, gradient, mean, square, average, rate_factor, decay_factor = (
            state + length * row + vector * LANES for row in STATE_ROWS
        )
        g = gradient.load()
        m, v = (mean.load() - g).times_plus(beta1, g), (square.load() - g * g).times_plus(beta2, g * g)
        move = rate * rate_factor.load() * m / (v.call("sqrt") + epsilon)
        w = weight.load() - (decay * decay_factor.load()).times_plus(weight.load(), move)
        weight.store(w)
        average.store((w - average.load()).times_plus(averaging, average.load()))
        mean.store(m)
        square.store(v)
        gradient.store(g.like(0.0))


@inlined
def _prepare(work: Workspace, weights: np.ndarray) -> None:
    scales = at(weights, work.starts[len(work.sizes) - 1])
    _scale_rows(weights, scales, work.sizes[0], work.sizes[1], work.first_layer)


@inner(void(WORKSPACE, READ_VECTOR, EXAMPLES, int64, int64, ORDER, float32))
def _forward(
    work: Workspace, weights: np.ndarray, rows: Examples, first: int, examples: int, keys: np.ndarray, dropout: float
) -> None:
    """The pass of the chunk that begins at `rows.order[first]`. A negative `dropout` asks for a prediction."""
    layers, panels = len(work.sizes) - 1, (examples + PANEL - 1) // PANEL
    _gather(rows.table, work.columns, rows.order, first, panels, work.values)
    line = work.columns
    for index in range(work.numeric):
        column = at(work.values, (work.columns - work.numeric + index) * LINE)
        waves = at(weights, work.starts[layers + 1] + index * work.waves * WAVE_WEIGHTS)
        embed_waves(column, waves, work.waves, at(work.values, line * LINE), panels)
        line += WAVE_OUTPUTS
    for index in range(len(work.dimensions)):
        codes, embedding = at(work.values, (CODES + index) * LINE), at(weights, work.starts[layers + 2 + index])
        _look_up(codes, embedding, work.dimensions[index], at(work.values, line * LINE), panels * PANEL, 0)
        line += work.dimensions[index]
    for layer in range(layers):
        depth, units, hidden = work.sizes[layer] + 1, work.sizes[layer + 1], layer < layers - 1
        matrix = at(weights, work.starts[layer]) if layer else at(work.first_layer, 0)
        inputs, slopes = at(work.values, work.value_starts[layer]), at(work.deltas, work.delta_starts[layer])
        outputs = at(work.values, work.value_starts[layer + 1]) if hidden else slopes
        for row in range(0, depth, NEAR_ROWS):
            part, count, mode = at(matrix, row * units), min(NEAR_ROWS, depth - row), ADD if row else STORE
            for offset in range(0, examples, PANEL):
                signals = at(inputs, row * LINE + offset)
                multiply(units, part, 1, units, signals, LINE, count, at(outputs, offset), LINE, mode)
        if hidden and dropout < 0:
            activate(work.activation, outputs, units, panels)
        elif hidden:
            first_row = (layers - 1) * units + first
            activate_and_drop(work.activation, outputs, slopes, units, panels, keys, layer * units, first_row, dropout)


@inner(void(WORKSPACE, READ_VECTOR, int64, VECTOR))
def _backward(work: Workspace, weights: np.ndarray, examples: int, gradient: np.ndarray) -> None:
    layers, panels = len(work.sizes) - 1, (examples + PANEL - 1) // PANEL
    for layer in range(layers - 1, -1, -1):
        fan_in, units = work.sizes[layer], work.sizes[layer + 1]
        inputs, deltas = at(work.values, work.value_starts[layer]), at(work.deltas, work.delta_starts[layer])
        sums = at(gradient, work.starts[layer])
        if units == 1:
            add_single_gradient(inputs, fan_in + 1, deltas, panels, sums)
        else:
            for unit in range(0, units, PANEL):
                turn(at(deltas, unit * LINE), examples, work.turned)
                multiply(fan_in + 1, inputs, LINE, 1, at(work.turned, 0), PANEL, examples, at(sums, unit), units, ADD)
        if layer:
            rows, matrix, below, mode = fan_in, at(weights, work.starts[layer]), work.delta_starts[layer - 1], SCALE
        else:  # Only the embedded inputs need deltas.
            rows, below, mode = work.delta_starts[0] // LINE, 0, STORE
            matrix = at(work.first_layer, (fan_in - rows) * units)
        for offset in range(0, examples, PANEL):
            multiply(
                rows, matrix, units, 1, at(deltas, offset), LINE, units, at(work.deltas, below + offset), LINE, mode
            )
    line = 0
    for index in range(work.numeric):
        column = at(work.values, (work.columns - work.numeric + index) * LINE)
        start = work.starts[layers + 1] + index * work.waves * WAVE_WEIGHTS
        deltas = at(work.deltas, line * LINE)
        add_wave_gradient(column, at(weights, start), work.waves, deltas, panels, at(gradient, start))
        line += WAVE_OUTPUTS
    for index in range(len(work.dimensions)):
        codes, embedding = at(work.values, (CODES + index) * LINE), at(gradient, work.starts[layers + 2 + index])
        _look_up(codes, embedding, work.dimensions[index], at(work.deltas, line * LINE), examples, 1)
        line += work.dimensions[index]


@kernel(void(ORDER, int64, int64), _nrt=False)
def draw_keys(keys: np.ndarray, seed: int, epoch: int) -> None:
    """The odd numbers that decide an epoch's dropout: one for each hidden unit, then for each place in the order."""
    counter = mix(mix(uint64(seed) + GAMMA) + uint64(epoch))
    for index in range(len(keys)):
        counter += GAMMA
        keys[index] = mix(counter) >> uint64(32) | uint64(1)


@kernel(void(WORKSPACE, MATRIX, EXAMPLES, int64, ORDER, int64, int64, READ_MATRIX), _nrt=False)
def run_epoch(
    work: Workspace, state: np.ndarray, rows: Examples, loss: int, keys: np.ndarray, seed: int, epoch: int,
    schedule: np.ndarray,
) -> None:  # fmt: skip
    """Shuffle the rows, cut them into as many equal batches as `schedule` has rows, and update `state` after each.

    `keys` is memory for a number for each hidden unit and each entry of `rows.order`.
    """
    mode = swap_denormal_mode(FLUSH_TO_ZERO)
    weights, gradient, layers, batches = state[WEIGHTS], state[GRADIENT], len(work.sizes) - 1, len(schedule)
    outputs, scales, count = at(work.deltas, work.delta_starts[layers - 1]), work.starts[layers], len(rows.table)
    shuffle(rows.order, count, seed, epoch)
    draw_keys(keys, seed, epoch)
    for batch in range(batches):
        start, end = batch * count // batches, (batch + 1) * count // batches
        _prepare(work, weights)
        for first in range(start, end, CHUNK):
            examples = min(CHUNK, end - first)
            _forward(work, weights, rows, first, examples, keys, schedule[batch, DROPOUT])
            _write_deltas(loss, outputs, work.sizes[layers], work.values, examples, 1 / (end - start))
            _backward(work, weights, examples, gradient)
        _unscale_gradient(weights, at(weights, scales), work.sizes[0], work.sizes[1], gradient, at(gradient, scales))
        _adam(state, state.shape[1], schedule[batch])
    swap_denormal_mode(mode)


@kernel(float64(WORKSPACE, READ_VECTOR, EXAMPLES, int64, float32, float32, MATRIX), _nrt=False)
def evaluate(
    work: Workspace, weights: np.ndarray, rows: Examples, loss: int, low: float, high: float, result: np.ndarray
) -> float:
    """Return the weighted sum of the rows' losses, and fill `result`, rows × outputs, unless it is empty.

    A response is held between `low` and `high`. `weights` must have a vector's room after its end.
    """
    mode = swap_denormal_mode(FLUSH_TO_ZERO)
    outputs, units, total = at(work.deltas, work.delta_starts[len(work.sizes) - 2]), work.sizes[-1], 0.0
    _prepare(work, weights)
    for first in range(0, len(rows.table), CHUNK):
        examples = min(CHUNK, len(rows.table) - first)
        _forward(work, weights, rows, first, examples, rows.order, -1.0)
        total += _loss_sum(loss, outputs, units, work.values, examples, low, high)
        for example in range(min(examples, len(result))):
            for unit in range(units):
                result[first + example, unit] = outputs[unit * LINE + example]
    swap_denormal_mode(mode)
    return total
