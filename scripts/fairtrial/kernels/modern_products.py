"""The one matrix product behind the modern MLP's forward pass, backward pass and gradient."""

from numba import int64, void

from fairtrial.kernels.compiling import INNER, kernel
from fairtrial.kernels.layout import PANEL
from fairtrial.kernels.mlp_batches import BLOCK, transposed
from fairtrial.kernels.modern_layout import LINE
from fairtrial.kernels.tiles import OFFSETS, TILE_UNITS
from fairtrial.kernels.vectors import LANES, POINTER, Pointer, Value, at, cases, emitted, loop, variable

STORE, ADD, SCALE = MODES = range(3)
"""What becomes of a product: it replaces what was there, is added to it, or multiplies it."""
HEIGHTS = sorted({1, 2, 4, TILE_UNITS - 1, TILE_UNITS})
"""Each height of tile is compiled apart, so there are few."""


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


@kernel(void(int64, POINTER, int64, int64, POINTER, int64, int64, POINTER, int64, int64), **INNER)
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
