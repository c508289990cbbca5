"""What a benchmark is. Modules such as `bench.mlp` each define one, as `WORK`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

OURS = "fairtrial"

Run = Callable[[], np.ndarray]
"""Does the whole work from the start, and returns the losses that it reached. Only this is timed."""
Prepare = Callable[[], Run]
"""Imports the peer, puts the data in place and compiles. PyTorch and JAX may be missing."""


@dataclass(frozen=True)
class Contender:
    """A peer may enter several times, in different styles. Its fastest is the one that counts."""

    name: str
    prepare: Prepare
    style: str = ""
    same_model: bool = True
    """Whether it must reach fairtrial's losses."""


def largest_difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    return float(np.max(np.abs(theirs / ours - 1)))


@dataclass(frozen=True)
class Case:
    name: str
    contenders: list[Contender]
    """The first is OURS."""
    tolerance: float
    """The benchmark fails if `difference` between fairtrial's losses and a peer's is larger."""
    difference: Callable[[np.ndarray, np.ndarray], float] = largest_difference
    operations: float | None = None
    """The floating-point operations of one run, if they are to be set against the matrix-multiply rate."""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    target: float | None = None
    at_most: bool = False


Measure = Callable[[Path | None], list[Figure]]
"""Is given the mirror folder, if there is one."""


class Skipped(Exception):
    """Says what a measure needs and does not have."""


@dataclass(frozen=True)
class Work:
    name: str
    cases: Callable[[], list[Case]]
    """Cheap to call: leave the dear parts to each `prepare`."""
    targets: dict[str, float]
    """By peer, the geometric mean of its time over fairtrial's that is to be reached."""
    ahead_in_each: list[str] = field(default_factory=list)
    """Peers that must also be slower in every case."""
    measures: dict[str, Measure] = field(default_factory=dict)
    """By name, what is measured once and not in turns."""
