"""How the modern MLP's weights, table and values lie in memory.

Up to CHUNK examples go through the network together. Each input, unit or delta has a line, with its value for each.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import typeof

from fairtrial.kernels.batches import BLOCK
from fairtrial.kernels.layout import PANEL, aligned_zeros, round_up

CHUNK = 256
LINE = CHUNK + 16
"""Floats from one line to the next. A power of two would crowd the lines into a few sets of the CPU's cache."""
WAVE_OUTPUTS = 3
"""Inputs that the first layer gets from each numeric column's waves."""
WAVE_WEIGHTS = 2 + WAVE_OUTPUTS
"""A wave's frequency, its phase in cycles, and its share in each output."""
TARGET, WEIGHT, CODES = range(3)
"""The table's first columns. After the codes come zeros up to whole blocks, the plain and then the numeric columns."""


class Shape(NamedTuple):
    """A network, in terms that hold on any CPU. Its inputs are the plain columns, the numeric ones, the outputs of
    each numeric column's waves, and the embedding of each category."""

    plain: int
    numeric: int
    waves: int
    """For each numeric column."""
    embeddings: tuple[tuple[int, int], ...]
    """Each category's levels and dimensions."""
    units: tuple[int, ...]
    """Of each layer, the outputs last."""
    activation: int

    @property
    def sizes(self) -> list[int]:
        from_waves = self.numeric * WAVE_OUTPUTS if self.waves else 0
        return [self.plain + self.numeric + from_waves + sum(size for _, size in self.embeddings), *self.units]

    @property
    def columns(self) -> int:
        """Of the table."""
        return round_up(CODES + len(self.embeddings) + self.plain + self.numeric, BLOCK)

    @property
    def parts(self) -> list[tuple[int, ...]]:
        """The shapes in the weight vector: the layers with their biases last, the inputs' scales, the waves, and the
        embeddings."""
        layers = [(fan_in + 1, units) for fan_in, units in pairwise(self.sizes)]
        return [*layers, (self.sizes[0],), (self.numeric, self.waves, WAVE_WEIGHTS), *self.embeddings]

    @property
    def starts(self) -> np.ndarray:
        """Where each part begins, and at last the number of weights."""
        return np.cumsum([0, *map(math.prod, self.parts)], dtype=np.int64)

    def split(self, weights: np.ndarray) -> list[np.ndarray]:
        """Views of the parts."""
        return [weights[a:b].reshape(part) for (a, b), part in zip(pairwise(self.starts), self.parts, strict=True)]


class Workspace(NamedTuple):
    """A shape as kernels read it, and the memory that they work in: one thread at a time may use it."""

    sizes: np.ndarray
    starts: np.ndarray
    dimensions: np.ndarray
    """Of each embedding."""
    columns: int
    numeric: int
    waves: int
    activation: int
    values: np.ndarray
    """Lines: the table's columns, the embedded inputs, and each hidden layer. Ones end each layer's inputs."""
    value_starts: np.ndarray
    """Where each layer's inputs begin."""
    deltas: np.ndarray
    """Lines: the embedded inputs, then each layer, padded with zeros to a multiple of PANEL. Until the backward pass,
    hidden layers hold their slopes here, and the last its outputs."""
    delta_starts: np.ndarray
    turned: np.ndarray
    """PANEL of a layer's deltas, with a row an example."""
    first_layer: np.ndarray
    """Its matrix, times the scales of the inputs."""


def make_workspace(shape: Shape) -> Workspace:
    sizes, direct = shape.sizes, shape.plain + shape.numeric
    value_starts = np.cumsum([shape.columns - direct, *(size + 1 for size in sizes[:-1])], dtype=np.int64)
    values = aligned_zeros(value_starts[-1], LINE)
    values[value_starts[1:] - 1] = 1
    delta_starts = np.cumsum([sizes[0] - direct, *(round_up(units, PANEL) for units in shape.units)], dtype=np.int64)
    return Workspace(
        np.array(sizes, np.int64),
        shape.starts,
        np.array([size for _, size in shape.embeddings], np.int64),
        shape.columns,
        shape.numeric if shape.waves else 0,
        shape.waves,
        shape.activation,
        values,
        value_starts * LINE,
        aligned_zeros(delta_starts[-1], LINE),
        delta_starts * LINE,
        aligned_zeros(CHUNK, PANEL),
        aligned_zeros((sizes[0] + 1) * sizes[1] + PANEL),
    )


class Examples(NamedTuple):
    table: np.ndarray
    order: np.ndarray
    """Row numbers, and then zeros, so that reading ahead needs no check."""


def make_examples(table: np.ndarray) -> Examples:
    return Examples(table, np.concatenate([np.arange(len(table), dtype=np.uint32), np.zeros(2 * PANEL, np.uint32)]))


WORKSPACE = typeof(make_workspace(Shape(1, 1, 1, (), (1,), 0)))
EXAMPLES = typeof(make_examples(aligned_zeros(1, 1)))
