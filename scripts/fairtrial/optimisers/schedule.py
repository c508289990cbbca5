"""A trial's batches and its clock: when errors are measured, and when the budget is spent."""

import math
from dataclasses import dataclass
from typing import Any

from fairtrial.errors import UserError
from fairtrial.optimisers.methods.interface import GRADIENT_PASSES
from fairtrial.optimisers.settings import BatchSettings, TrialSettings


@dataclass(frozen=True)
class Schedule:
    """The clock counts whole ticks: steps, or under a budget of work, forward passes of one row."""

    batches: list[int]  # the rows of each
    by_work: bool
    ticks_per_epoch: int
    interval: int  # ticks between measurements
    strip: int  # measurements in the stopping rule's strip
    end: int  # ticks in the budget


def make_schedule(rows: int, batch_size: Any, settings: TrialSettings, epoch_cap: int) -> Schedule:
    batches = cut_batches(rows, batch_size, settings.batch)
    by_work = settings.budget.rule == "work"
    ticks_per_epoch = GRADIENT_PASSES * rows if by_work else len(batches)
    stopping = settings.stopping
    interval = 1 if stopping.interval is None else max(1, round(stopping.interval * ticks_per_epoch))
    strip = max(1, round(stopping.strip * ticks_per_epoch / interval))
    end = epoch_cap * ticks_per_epoch
    return Schedule(batches, by_work, ticks_per_epoch, min(interval, end), strip, end)


def cut_batches(rows: int, batch_size: Any, settings: BatchSettings) -> list[int]:
    """The rows of each batch; the last may be short. `batch_size` is a method's own, or None."""
    if batch_size is None:
        size = rows if settings.size == "full" else min(settings.size, math.ceil(rows / settings.min_batches))
    elif batch_size == "full":
        size = rows
    elif type(batch_size) in (int, float) and batch_size >= 1 and batch_size % 1 == 0:
        size = int(batch_size)
    else:
        raise UserError(f"batch_size must be a whole number of rows, 'full' or null, not {batch_size!r}.")
    return [min(size, rows - start) for start in range(0, rows, size)]


def next_due(ticks: int, interval: int, end: int) -> int:
    """The step that reaches this tick is followed by the next measurement."""
    return min((ticks // interval + 1) * interval, end)
