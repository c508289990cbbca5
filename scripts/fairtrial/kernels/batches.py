"""Shuffling a table, which has a row an example, and moving its rows to where vectors run over examples."""

import numpy as np
from llvmlite import ir
from numba import int64, uint32, uint64, void
from numba.core import cgutils

from fairtrial.kernels.compiling import inlined, kernel
from fairtrial.kernels.layout import OFFSETS, PANEL
from fairtrial.kernels.vectors import INT32, LANES, Value, loop

BLOCK = 4
"""Columns that are moved together."""
ORDER = uint32[::1]
GAMMA = np.uint64(0x9E3779B97F4A7C15)
"""The step of SplitMix64's counter."""


@inlined
def mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> uint64(27)) * uint64(0x94D049BB133111EB)
    return bits ^ bits >> uint64(31)


@kernel(void(ORDER, int64, int64, int64), _nrt=False)
def shuffle(order: np.ndarray, rows: int, seed: int, epoch: int) -> None:
    """Begin `order` with the permutation of this seed and epoch: Fisher and Yates's, drawn by SplitMix64."""
    counter = mix(mix(uint64(seed)) + uint64(epoch))
    for row in range(rows):
        counter += GAMMA
        other = (mix(counter) >> uint64(32)) * uint64(row + 1) >> uint64(32)
        order[uint64(row)] = order[other]
        order[other] = row


def transposed(rows: list[Value]) -> list[Value]:
    """A vector for each of the BLOCK columns that begin at these LANES pointers.

    No shuffle crosses a group of four lanes, since those that do are slow without AVX-512.
    """
    parts = [row.load(BLOCK) for first in range(BLOCK) for row in rows[first::BLOCK]]
    while len(parts) > BLOCK:
        lanes = range(2 * parts[0].raw.type.count)
        parts = [left.pick(lanes, right) for left, right in zip(parts[::2], parts[1::2], strict=True)]

    def mixed(left: Value, right: Value, *lanes: int) -> Value:
        return left.pick((group + lane for group in range(0, LANES, BLOCK) for lane in lanes), right)

    columns = []
    for half in (0, 2):
        zipped = half, LANES + half, half + 1, LANES + half + 1
        upper, lower = mixed(parts[0], parts[1], *zipped), mixed(parts[2], parts[3], *zipped)
        columns += [mixed(upper, lower, pair, pair + 1, LANES + pair, LANES + pair + 1) for pair in (0, 2)]
    return columns


def _prefetch(place: Value) -> None:
    address = place.builder.bitcast(place.raw, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
    function = cgutils.get_or_insert_function(place.builder.module, kind, "llvm.prefetch.p0")
    place.builder.call(function, [address, INT32(0), INT32(2), INT32(1)])  # for reading, into L2, as data


def gather(table: Value, columns: Value, order: Value, panel: Value, stride: int) -> None:
    """Transpose the PANEL rows that `order` names, so that columns lie `stride` apart. Ask for the next PANEL too."""

    def row(position: int) -> Value:
        return table + (order + position).get().convert("zext", columns.raw.type) * columns

    with loop((columns + 15) // 16) as line:
        for position in range(PANEL, 2 * PANEL):
            _prefetch(row(position) + line * 16)
    for offset in OFFSETS:
        rows = [row(offset + lane) for lane in range(LANES)]
        with loop(columns // BLOCK) as block:
            for column, vector in enumerate(transposed([start + block * BLOCK for start in rows])):
                (panel + block * BLOCK * stride + (column * stride + offset)).store(vector)
