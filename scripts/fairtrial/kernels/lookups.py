"""The loss of many networks on one large set of rows, many of whose inputs take only two values.

One-hot codes are such inputs. BITS of them have few patterns, so what each pattern adds to the first layer is worked
out once, and a row looks it up with one addition (the method of the Four Russians). For that, vectors run over
networks here, and not over rows. Losses equal those of `losses.py` up to rounding.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import float64, int32, int64, types, void

from fairtrial.kernels.activations import LOGITS, RELU, log1p, softmax_parts, squash
from fairtrial.kernels.compiling import inlined, kernel
from fairtrial.kernels.layout import MATRIX, NETWORK, READ_MATRIX, VECTOR, Network, aligned_zeros
from fairtrial.kernels.vectors import (
    FLUSH_TO_ZERO,
    INT64,
    LANES,
    Value,
    at,
    cases,
    emitted,
    loop,
    swap_denormal_mode,
    variable,
)

BITS = 4
PATTERNS = 2**BITS
TILE_ROWS, TILE_UNITS = 3, 4
CHUNK_ROWS = 8 * TILE_ROWS


class CodedRows(NamedTuple):
    """`codes` and `plain` are padded to whole tiles of rows."""

    columns: np.ndarray  # the inputs in the order of use: groups of BITS two-valued ones, then the plain ones
    levels: np.ndarray  # the two values of each input
    codes: np.ndarray  # rows × groups: where the row's pattern lies in `memory`
    plain: np.ndarray  # rows × the other inputs
    targets: np.ndarray
    memory: np.ndarray  # the patterns' sums, the weights, two layers' values and the losses; a vector for each number


def code_rows(network: Network, inputs: np.ndarray, targets: np.ndarray) -> CodedRows:
    """For this network alone. There must be at least one row."""
    sizes = network.sizes.tolist()
    if inputs.shape[1] != sizes[0] or targets.shape != (len(inputs), sizes[-1]) or not len(inputs):
        raise ValueError("The rows do not fit the network.")
    columns, levels, codes, plain = _code(np.ascontiguousarray(inputs, np.float32), sizes[1] * LANES)
    numbers = codes.shape[1] * PATTERNS * sizes[1] + network.weight_starts[-1] + 2 * CHUNK_ROWS * max(sizes[1:]) + 1
    return CodedRows(
        columns, levels, codes, plain, np.array(targets, np.float32, order="C"), aligned_zeros(numbers * LANES)
    )


_CODES = int64[::1], MATRIX, int32[:, ::1], MATRIX
CODED_ROWS = types.NamedTuple([*_CODES, MATRIX, VECTOR], CodedRows)


@kernel(types.Tuple(_CODES)(READ_MATRIX, int64))
def _code(inputs: np.ndarray, pattern_step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rows, width = inputs.shape
    # A change is a value that is neither the first row's nor the last other one. Two values make just one.
    first, other, changes = inputs[0], inputs[0].copy(), np.zeros(width, np.int32)
    for row in range(rows):
        for i in range(width):
            value = inputs[row, i]
            changes[i] += (value != first[i]) & (value != other[i])
            other[i] = other[i] if value == first[i] else value
    columns, levels = np.empty(width, np.int64), np.empty((width, 2), np.float32)
    two_valued, last = 0, width
    for i in range(width):
        place = two_valued if changes[i] <= 1 else last - 1
        columns[place], levels[place, 0], levels[place, 1] = i, first[i], other[i]
        two_valued, last = (two_valued + 1, last) if changes[i] <= 1 else (two_valued, last - 1)

    groups = two_valued // BITS
    codes = np.zeros((rows + TILE_ROWS, groups), np.int32)
    plain = np.zeros((rows + TILE_ROWS, width - groups * BITS), np.float32)
    for row in range(rows):
        for group in range(groups):
            pattern = group * PATTERNS
            for bit in range(BITS):
                pattern += (inputs[row, np.uint64(columns[group * BITS + bit])] != levels[group * BITS + bit, 0]) << bit
            codes[row, group] = pattern * pattern_step
        for i in range(plain.shape[1]):
            plain[row, i] = inputs[row, np.uint64(columns[groups * BITS + i])]
    return columns, levels, codes, plain


@emitted()
def _tabulate(weights: Value, levels: Value, sums: Value, groups: Value, units: Value) -> None:
    with loop(groups) as group, loop(units) as unit:
        totals = [units.constant(0.0)]
        for bit in range(BITS):
            weight = (weights + ((group * BITS + bit) * units + unit) * LANES).load()
            values = [(levels + (group * BITS + bit) * 2 + level).get().spread() for level in (0, 1)]
            totals = [weight.times_plus(value, total) for value in values for total in totals]
        for pattern, total in enumerate(totals):
            (sums + ((group * PATTERNS + pattern) * units + unit) * LANES).store(total)


def _layer(
    weights: Value,
    fan_in: Value,
    units: Value,
    rows: Value,
    results: Value,
    floor: Value,
    signal: Callable[[Value, Value], Value],
    look_up: Callable[[dict, Value, Value], None] | None = None,
) -> None:
    """results, rows × units, = max(floor, bias + Σ_k weights[k] · signal(row, k)), and what `look_up` adds."""
    with loop((units + (TILE_UNITS - 1)) // TILE_UNITS) as tile:
        first = tile * TILE_UNITS
        for width in cases((units - first).at_most(TILE_UNITS), range(1, TILE_UNITS + 1)):
            with loop((rows + (TILE_ROWS - 1)) // TILE_ROWS) as index:
                top, biases = index * TILE_ROWS, weights + (fan_in * units + first) * LANES
                sums = {(r, u): variable((biases + u * LANES).load()) for r in range(TILE_ROWS) for u in range(width)}
                if look_up:
                    look_up(sums, top, first)
                with loop(fan_in) as k:
                    signals = [signal(top + r, k) for r in range(TILE_ROWS)]
                    for u in range(width):
                        weight = (weights + (k * units + first) * LANES + u * LANES).load()
                        for r, value in enumerate(signals):
                            sums[r, u].set(weight.times_plus(value, sums[r, u].get()))
                for (r, u), total in sums.items():
                    (results + ((top + r) * units + first + u) * LANES).store(total.get().at_least(floor.spread()))


@emitted()
def _first_layer(
    weights: Value,
    fan_in: Value,
    units: Value,
    rows: Value,
    results: Value,
    floor: Value,
    plain: Value,
    table: Value,
    codes: Value,
    groups: Value,
    start: Value,
) -> None:
    def look_up(sums: dict, top: Value, first: Value) -> None:
        with loop(groups) as group:
            places = [
                (codes + (start + top + r) * groups + group).get().convert("zext", INT64) for r in range(TILE_ROWS)
            ]
            for (r, u), total in sums.items():
                total.set(total.get() + (table + first * LANES + places[r] + u * LANES).load())

    def signal(row: Value, k: Value) -> Value:
        return (plain + (start + row) * fan_in + k).get().spread()

    _layer(weights, fan_in, units, rows, results, floor, signal, look_up)


@emitted()
def _later_layer(
    weights: Value, fan_in: Value, units: Value, rows: Value, results: Value, floor: Value, below: Value
) -> None:
    _layer(weights, fan_in, units, rows, results, floor, lambda row, k: (below + (row * fan_in + k) * LANES).load())


@emitted()
def _sum_losses(output: Value, values: Value, targets: Value, units: Value, rows: Value, result: Value) -> None:
    total = variable(units.constant(0.0))
    for is_softmax in cases(output.like(1).only_where(output.compare("==", LOGITS), 0), [0, 1]):
        with loop(rows) as row:
            own, wanted, loss = values + row * units * LANES, targets + row * units, variable(units.constant(0.0))
            if is_softmax:
                largest, powers = softmax_parts(own, units, LANES)
                loss.set(log1p(powers - 1.0))
            with loop(units) as unit:
                y, target = (own + unit * LANES).load(), (wanted + unit).get().spread()
                factor, other = (target, largest - y) if is_softmax else (y - target, y - target)
                loss.set(factor.times_plus(other, loss.get()))
            total.set(total.get() + loss.get())
    result.store(total.get())


@inlined
def _fill_lane(lane: np.ndarray, weights: np.ndarray, columns: np.ndarray, units: int) -> None:
    for place in range(len(columns)):
        for unit in range(units):
            lane[np.uint64((place * units + unit) * LANES)] = weights[np.uint64(columns[place] * units + unit)]
    for i in range(len(columns) * units, len(weights)):
        lane[np.uint64(i * LANES)] = weights[np.uint64(i)]


@kernel(void(NETWORK, READ_MATRIX, CODED_ROWS, float64[::1]), _nrt=False)
def coded_losses(network: Network, members: np.ndarray, rows: CodedRows, losses: np.ndarray) -> None:
    """Overwrite `losses` with the loss of each row of `members`. It takes as long for one as for LANES."""
    sizes, size, memory = network.sizes, network.weight_starts[-1], rows.memory
    if members.shape != (len(losses), size):
        raise ValueError("There must be one loss for each member, and members must fit the network.")
    mode = swap_denormal_mode(FLUSH_TO_ZERO)
    groups, count = rows.codes.shape[1], len(rows.targets)
    weights, result = groups * PATTERNS * sizes[1] * LANES, len(memory) - LANES
    values = weights + size * LANES
    half = (result - values) // 2
    for first in range(0, len(members), LANES):
        together = min(LANES, len(members) - first)
        for lane in range(together):
            _fill_lane(memory[weights + lane :], members[first + lane], rows.columns, sizes[1])
            losses[first + lane] = 0
        _tabulate(at(memory, weights), rows.levels, memory, groups, sizes[1])
        for start in range(0, count, CHUNK_ROWS):
            height = min(CHUNK_ROWS, count - start)
            above, below = at(memory, values), at(memory, values + half)
            for layer in range(len(sizes) - 1):
                activation, units = network.output if layer == len(sizes) - 2 else network.hidden, sizes[layer + 1]
                floor = 0.0 if activation == RELU else -np.inf
                if layer == 0:
                    matrix, fan_in = at(memory, weights + groups * BITS * units * LANES), rows.plain.shape[1]
                    _first_layer(
                        matrix, fan_in, units, height, above, floor, rows.plain, memory, rows.codes, groups, start
                    )
                else:
                    matrix = at(memory, weights + network.weight_starts[layer] * LANES)
                    _later_layer(matrix, sizes[layer], units, height, above, floor, below)
                squash(activation, above, height * units)
                above, below = below, above
            targets = at(rows.targets, start * sizes[-1])
            _sum_losses(network.output, below, targets, sizes[-1], height, at(memory, result))
            for lane in range(together):
                losses[first + lane] += memory[result + lane] * (1 if network.output == LOGITS else 0.5)
    swap_denormal_mode(mode)
