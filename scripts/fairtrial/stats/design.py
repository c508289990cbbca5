"""How the trials' test rows were chosen, and which of them are independent of each other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

MOST_BLOCKS = 20  # of time. More would add little power, and shorter blocks miss slow drifts


@dataclass(frozen=True)
class Design:
    """`folds` are K folds, repeated or not, or the user's own. `fixed` is one test set. `windows` follow in time."""

    kind: Literal["splits", "folds", "fixed", "windows"]
    training_share: float = 0.6  # of the dataset's rows, in one trial; used for splits and folds
    clusters: np.ndarray | None = None  # a code for each row of the dataset: its group, or the row that it copies
    times: np.ndarray | None = None  # for each row of the dataset. Without them, windows follow the row numbers

    @property
    def resampled(self) -> bool:
        """Whether a verdict speaks of the methods. Otherwise it speaks of the models fitted to these training rows."""
        return self.kind in ("splits", "folds")


def unit_codes(design: Design, rows: Sequence[np.ndarray]) -> dict[str, list[np.ndarray]]:
    """For each way in which rows hang together, and each trial, the unit of each test row.

    A unit is a row, a cluster or a block of time.
    """
    ways = {}
    if design.times is not None or design.kind == "windows":
        times = list(rows) if design.times is None else [design.times[tested] for tested in rows]
        ways["time"] = _blocks(times, design.kind == "windows")
    if design.clusters is not None:
        ways["cluster"] = [design.clusters[tested] for tested in rows]
    return ways or {"row": list(rows)}


def _blocks(times: list[np.ndarray], windows: bool) -> list[np.ndarray]:
    """Equal times stay together, and no block crosses the end of a window."""
    distinct = np.unique(np.concatenate(times))
    blocks = min(MOST_BLOCKS, max(2, round(math.sqrt(len(distinct)) / 2)))
    if not windows:
        return [np.searchsorted(distinct, own) * blocks // len(distinct) for own in times]
    each = math.ceil(blocks / len(times))
    ranks = [np.unique(own, return_inverse=True)[1] for own in times]
    return [window * each + rank * each // (rank.max() + 1) for window, rank in enumerate(ranks)]
