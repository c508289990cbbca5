"""The parts of the modern MLP's passes: one matrix product for all of them, waves, activations and dropout."""

import math
from collections.abc import Callable

import numpy as np
from numba import int64, void
from numpy.polynomial import Chebyshev, Polynomial

from fairtrial.kernels.batches import BLOCK, transposed
from fairtrial.kernels.layout import OFFSETS, PANEL, TILE_UNITS
from fairtrial.kernels.modern_layout import LINE, WAVE_OUTPUTS, WAVE_WEIGHTS
from fairtrial.kernels.vectors import INT32, LANES, POINTER, Pointer, Value, at, cases, emitted, inner, loop, variable

STORE, ADD, SCALE = MODES = range(3)
"""What becomes of a product: it replaces what was there, is added to it, or multiplies it."""
HEIGHTS = sorted({1, 2, 4, TILE_UNITS - 1, TILE_UNITS})
"""Each height of tile is compiled apart, so there are few."""
RELU, SILU = ACTIVATIONS = range(2)
ROUNDER = 1.5 * 2**23
"""Adding this rounds a float32 to a whole number, which it leaves in the lowest bits."""


@emitted(int64)
def _tile(
    rows: Value, a: Value, a_row: Value, a_step: Value, b: Value, b_step: Value, depth: Value, c: Value, c_row: Value,
    mode: Value,
) -> Value:  # fmt: skip
    """Do as many of the rows as the registers hold, and return how many."""
    height = rows.like(1)
    for choice in HEIGHTS[1:]:
        height = rows.like(choice).only_where(rows.compare(">=", choice), height)
    for known in cases(height, HEIGHTS):
        sums = {(row, offset): variable(rows.constant(0.0)) for row in range(known) for offset in OFFSETS}
        starts = [(a + a_row * row).apart() for row in range(known)]
        with loop(depth) as k:
            vectors = {offset: (b + k * b_step + offset).load() for offset in OFFSETS}
            for row in range(known):
                factor = (starts[row] + k * a_step).get().spread()
                for offset in OFFSETS:
                    sums[row, offset].set(factor.times_plus(vectors[offset], sums[row, offset].get()))
        for use in cases(mode, MODES):
            for (row, offset), total in sums.items():
                place, product = c + c_row * row + offset, total.get()
                place.store(
                    product if use == STORE else place.load() + product if use == ADD else place.load() * product
                )
    return height


@inner(void(int64, POINTER, int64, int64, POINTER, int64, int64, POINTER, int64, int64))
def multiply(
    rows: int,
    a: Pointer,
    a_row: int,
    a_step: int,
    b: Pointer,
    b_step: int,
    depth: int,
    c: Pointer,
    c_row: int,
    mode: int,
) -> None:
    """Σₖ a[i·a_row + k·a_step] · b[k·b_step + j] goes to c[i·c_row + j], for each of `rows` i and PANEL j.

    In the mode ADD, rows of c may overlap.
    """
    row = 0
    while row < rows:
        row += _tile(rows - row, at(a, row * a_row), a_row, a_step, b, b_step, depth, at(c, row * c_row), c_row, mode)


@emitted()
def add_single_gradient(inputs: Value, rows: Value, deltas: Value, panels: Value, gradient: Value) -> None:
    """For a layer of one unit, for which `multiply` would do the work of PANEL."""
    with loop(rows) as row:
        sums = {offset: variable(rows.constant(0.0)) for offset in OFFSETS}
        with loop(panels) as panel:
            for offset, total in sums.items():
                place = panel * PANEL + offset
                total.set((inputs + row * LINE + place).load().times_plus((deltas + place).load(), total.get()))
        first, second = (total.get() for total in sums.values())
        (gradient + row).set((gradient + row).get() + (first + second).total())


@emitted()
def turn(lines: Value, examples: Value, turned: Value) -> None:
    """Transpose PANEL lines into a row for each example."""
    with loop((examples + (BLOCK - 1)) // BLOCK) as block:
        for offset in OFFSETS:
            starts = [lines + block * BLOCK + (offset + lane) * LINE for lane in range(LANES)]
            for example, vector in enumerate(transposed(starts)):
                (turned + block * (BLOCK * PANEL) + (example * PANEL + offset)).store(vector)


def _fitted(function: Callable, degree: int, low: float, high: float) -> Callable[[Value], Value]:
    """The polynomial that agrees with `function` at Chebyshev's points."""
    *others, highest = map(float, Chebyshev.interpolate(function, degree, (low, high)).convert(kind=Polynomial).coef)

    def evaluate(x: Value) -> Value:
        total = x.like(highest)
        for coefficient in reversed(others):
            total = total.times_plus(x, coefficient)
        return total

    return evaluate


# Within half a cycle of zero, these are off by under 2e-5, 5e-5 of the largest slope, and 4e-6.
_sine_over_turn = _fitted(lambda square: 2 * np.pi * np.sinc(2 * np.sqrt(square)), 4, 0, 1 / 4)
_sine_slope = _fitted(lambda square: 2 * np.pi * np.cos(2 * np.pi * np.sqrt(square)), 4, 0, 1 / 4)
_power_of_two = _fitted(np.exp2, 4, -1 / 2, 1 / 2)


def _wide(place: Value, lanes: int = PANEL) -> Value:
    """The number at a pointer, in every lane of several vectors. Those go in step, as each is a long chain."""
    return place.get().spread().pick([0] * lanes)


def _turn(x: Value, wave: Value) -> Value:
    """frequency·x + phase, less the nearest whole number."""
    cycles = x.times_plus(_wide(wave), _wide(wave + 1))
    return cycles - (cycles + ROUNDER - ROUNDER)


@emitted()
def embed_waves(column: Value, weights: Value, waves: Value, outputs: Value, panels: Value) -> None:
    """Each output line becomes Σ share · sin 2π(frequency·x + phase), over one column's waves."""
    with loop(panels) as panel:
        x = (column + panel * PANEL).load(PANEL)
        sums = [variable(x.like(0.0)) for _ in range(WAVE_OUTPUTS)]
        with loop(waves) as index:
            wave = weights + index * WAVE_WEIGHTS
            turn = _turn(x, wave)
            sine = turn * _sine_over_turn(turn * turn)
            for output, total in enumerate(sums):
                total.set(sine.times_plus(_wide(wave + (2 + output)), total.get()))
        for output, total in enumerate(sums):
            (outputs + panel * PANEL + output * LINE).store(total.get())


@emitted()
def add_wave_gradient(
    column: Value, weights: Value, waves: Value, deltas: Value, panels: Value, gradient: Value
) -> None:
    with loop(waves) as index:
        wave = weights + index * WAVE_WEIGHTS
        sums = [variable(waves.constant(0.0)) for _ in range(WAVE_WEIGHTS)]
        shares = [_wide(wave + (2 + output)) for output in range(WAVE_OUTPUTS)]
        with loop(panels) as panel:
            x = (column + panel * PANEL).load(PANEL)
            errors = [(deltas + panel * PANEL + output * LINE).load(PANEL) for output in range(WAVE_OUTPUTS)]
            turn = _turn(x, wave)
            sine, slope = turn * _sine_over_turn(turn * turn), _sine_slope(turn * turn)
            back = errors[0] * shares[0]
            for error, share in zip(errors[1:], shares[1:], strict=True):
                back = error.times_plus(share, back)
            factors = [(back * slope, x), (back * slope, x.like(1.0)), *((sine, error) for error in errors)]
            for total, (left, right) in zip(sums, factors, strict=True):
                for half in (range(LANES), range(LANES, PANEL)):
                    total.set(left.pick(half).times_plus(right.pick(half), total.get()))
        for weight, total in enumerate(sums):
            place = gradient + index * WAVE_WEIGHTS + weight
            place.set(place.get() + total.get().total())


def _exp_of_negative(x: Value) -> Value:
    """e⁻ˣ, with x held within ±20. It is less exact than `activations.exp`, and needs no division."""
    x = x.at_least(-20.0).at_most(20.0)
    rounded = x.times_plus(-1 / math.log(2), ROUNDER)
    fraction = x.times_plus(-1 / math.log(2), ROUNDER - rounded)
    return (_power_of_two(fraction).reinterpret() + (rounded.reinterpret() << 23)).reinterpret()


@emitted()
def activate(activation: Value, values: Value, units: Value, panels: Value) -> None:
    """Apply the activation in place, for a prediction."""
    for known in cases(activation, ACTIVATIONS):
        with loop(units) as unit, loop(panels) as panel:
            place = values + unit * LINE + panel * PANEL
            x = place.load(PANEL)
            place.store(x.at_least(0.0) if known == RELU else x / (_exp_of_negative(x) + 1.0))


@emitted()
def activate_and_drop(
    activation: Value, values: Value, slopes: Value, units: Value, panels: Value, keys: Value, first_unit: Value,
    first_row: Value, dropout: Value,
) -> None:  # fmt: skip
    """Apply the activation and dropout in place, and note the slopes.

    A unit is dropped for a row if the product of their keys, random odd int32s, is in the lowest `dropout` of its
    range. That is multiply-shift hashing.
    """
    lanes = [0] * PANEL
    threshold = ((dropout - 0.5) * 2.0**32).convert("fptosi", INT32).spread().pick(lanes)
    boost, less = (share.spread().pick(lanes) for share in (dropout.like(1.0) / (1.0 - dropout), dropout - 1.0))
    for known in cases(activation, ACTIVATIONS):
        with loop(units) as unit:
            key, line, slope = _wide(keys + first_unit + unit), values + unit * LINE, slopes + unit * LINE
            if known == SILU:  # In one loop, the chain of instructions would be too long for the CPU to overlap.
                with loop(panels) as panel:
                    (slope + panel * PANEL).store(_exp_of_negative((line + panel * PANEL).load(PANEL)))
            with loop(panels) as panel:
                draw = (keys + first_row + panel * PANEL).load(PANEL).reinterpret() * key
                kept, x = boost.only_where(draw.compare(">=", threshold)), (line + panel * PANEL).load(PANEL)
                if known == SILU:
                    gate = kept / ((slope + panel * PANEL).load(PANEL) + 1.0)
                    output, change = x * gate, (x * gate).times_plus(gate.times_plus(less, 1.0), gate)
                else:
                    output, change = x.at_least(0.0) * kept, kept.only_where(x.compare(">", 0.0))
                (line + panel * PANEL).store(output)
                (slope + panel * PANEL).store(change)
