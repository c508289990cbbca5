"""How a network, its flat weight vector and its rows lie in memory.

Weights: layer after layer, each a row-major (fan-in + 1) × units matrix whose last row holds the biases.
Rows: layers this narrow vectorise over rows, so rows are cut into panels, each a columns × PANEL matrix.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import typeof, types

from fairtrial.kernels.activations import ACTIVATIONS, OUTPUTS
from fairtrial.kernels.vectors import INT32, INTEGERS, LANES, REGISTERS, Value

PANEL = 2 * LANES
"""Rows in a panel."""
CHUNK = 256 // PANEL
"""Panels that go through a layer together."""
OFFSETS = range(0, PANEL, LANES)
"""Of the vectors in a panel's column."""
TILE_UNITS = 12 if REGISTERS == 32 else 6
"""Units whose sums for one panel fit the registers."""
CACHE_LINE = 64


class Network(NamedTuple):
    """A network's shape, and the memory that kernels work in: one thread at a time may use it."""

    sizes: np.ndarray
    """Inputs, then the units of each layer."""
    weight_starts: np.ndarray
    """Where each layer begins in the weight vector, and at last the vector's length."""
    value_starts: np.ndarray
    """Where each layer's outputs begin in `values`."""
    values: np.ndarray
    """Each layer's outputs for one chunk."""
    hidden: int
    output: int


class Rows(NamedTuple):
    """Examples in groups, such as the batches of an epoch, or the training, validation and test sets."""

    panels: np.ndarray
    """panels × (inputs + targets) × PANEL. Each group begins a new panel, and pads its last with zeros."""
    starts: np.ndarray
    """The first panel of each group."""
    counts: np.ndarray
    """The rows in each group."""


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def weight_count(sizes: Sequence[int]) -> int:
    return sum((fan_in + 1) * units for fan_in, units in pairwise(sizes))


def make_network(sizes: Sequence[int], hidden: str, output: str) -> Network:
    """`sizes` runs from the inputs to the outputs. `hidden` is a key of ACTIVATIONS, and `output` of OUTPUTS."""
    if len(sizes) < 2 or sizes[0] < 0 or min(sizes[1:]) < 1:
        raise ValueError(f"A network needs inputs, outputs and at least one unit in each layer, not {list(sizes)}.")
    weight_starts = np.array([weight_count(sizes[: layer + 1]) for layer in range(len(sizes))], np.int64)
    value_starts = CHUNK * PANEL * np.cumsum([0, *sizes[1:]], dtype=np.int64)
    values = aligned_zeros(value_starts[-1])
    codes = ACTIVATIONS[hidden], OUTPUTS[output]
    return Network(np.array(sizes, np.int64), weight_starts, value_starts, values, *codes)


def layer_matrices(sizes: Sequence[int], weights: np.ndarray) -> list[np.ndarray]:
    """Views of a weight vector, one a layer: `matrix[:-1]` multiplies the inputs and `matrix[-1]` is added."""
    ends = [weight_count(sizes[: layer + 1]) for layer in range(1, len(sizes) - 1)]
    return [part.reshape(-1, units) for part, units in zip(np.split(weights, ends), sizes[1:], strict=True)]


def pack_rows(inputs: np.ndarray, targets: np.ndarray, counts: Sequence[int] | None = None) -> Rows:
    """Two matrices with a row an example, in consecutive groups of `counts` rows; by default in one group."""
    sizes = np.array([len(inputs)] if counts is None else counts, np.int64)
    if not sizes.sum() == len(inputs) == len(targets):
        raise ValueError(f"{len(inputs)} inputs and {len(targets)} targets do not make groups of {sizes.sum()} rows.")
    lengths = -(-sizes // PANEL)
    starts = np.cumsum(lengths) - lengths
    places = np.arange(len(inputs)) + np.repeat(starts * PANEL - (np.cumsum(sizes) - sizes), sizes)
    panels = aligned_zeros(lengths.sum(), inputs.shape[1] + targets.shape[1], PANEL)
    panel, lane = np.divmod(places, PANEL)
    panels[panel, : inputs.shape[1], lane] = inputs
    panels[panel, inputs.shape[1] :, lane] = targets
    return Rows(panels, starts, sizes)


def aligned_zeros(*shape: int) -> np.ndarray:
    """float32 zeros that begin a cache line. That is faster, and changes no result."""
    size = math.prod(shape)
    spare = np.zeros(size + CACHE_LINE // 4, np.float32)
    skip = -spare.ctypes.data % CACHE_LINE // 4
    return spare[skip : skip + size].reshape(shape)


def among(remaining: Value, first: int = 0) -> Value:
    """Which lanes, counted from `first`, are below `remaining`."""
    limit = remaining.convert("trunc", INT32).spread()
    return limit.compare(">", limit.constant(list(range(first, first + LANES)), INTEGERS))


def real_rows(remaining: Value) -> list[tuple[int, Value]]:
    """Each vector's offset in a panel's column, and which of its lanes are among the `remaining` rows, not padding."""
    return [(offset, among(remaining.at_most(PANEL), offset)) for offset in OFFSETS]


# numba's types, for signatures. A writable array passes for a read-only one.
NETWORK = typeof(make_network([1, 1], "linear", "linear"))
ROWS = typeof(pack_rows(np.zeros((1, 1)), np.zeros((1, 1))))
VECTOR, MATRIX = types.float32[::1], types.float32[:, ::1]
READ_VECTOR, READ_MATRIX = VECTOR.copy(readonly=True), MATRIX.copy(readonly=True)
