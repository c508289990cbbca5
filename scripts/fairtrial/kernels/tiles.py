"""The three matrix products of a layer, each on a tile small enough for its sums to stay in registers.

Every size of tile has code of its own, so that no work is spent on padding units.
"""

from fairtrial.kernels.layout import PANEL
from fairtrial.kernels.vectors import LANES, REGISTERS, Value, cases, emitted, loop, variable

TILE_UNITS = 12 if REGISTERS == 32 else 6
GRADIENT_INPUTS, GRADIENT_UNITS = (6, 4) if REGISTERS == 32 else (4, 3)
OFFSETS = range(0, PANEL, LANES)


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
def forward_tile(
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
def paired_tile(
    size: Value,
    weights: Value,
    weight_step: Value,
    inputs: Value,
    outputs: Value,
    fan_in: Value,
    pairs: Value,
    floor: Value,
) -> None:
    """`forward_tile` for a whole narrow layer of two networks at a time, which share the loads of their one panel."""
    for units in cases(size, range(1, TILE_UNITS // 2 + 1)):
        with loop(pairs) as pair:
            columns = [weights + (pair * 2 + one) * weight_step + unit for one in range(2) for unit in range(units)]
            biases = [(column + fan_in * units).get().spread() for column in columns]
            for offset, total in _product(biases, columns, units, inputs, fan_in).items():
                (outputs + pair * (2 * units * PANEL) + offset).store(total.at_least(floor.spread()))


@emitted()
def backward_tile(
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
def gradient_tile(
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
def bias_tile(width: Value, deltas: Value, gradient: Value, units: Value, panels: Value) -> None:
    """gradient += deltas, summed over all rows, for up to LANES of a layer's units."""
    for known in cases(width, range(1, LANES + 1)):
        sums = [variable(width.constant(0.0)) for _ in range(known)]
        with loop(panels) as panel:
            for offset in OFFSETS:
                for unit, place in enumerate(sums):
                    place.set(place.get() + (deltas + panel * units * PANEL + (unit * PANEL + offset)).load())
        (totals,) = _totals([place.get() for place in sums])
        gradient.store(gradient.load(known) + totals.pick(range(known)))
