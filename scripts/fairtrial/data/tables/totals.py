"""Rows of totals, which would be the largest outliers of any study."""

import re

import numpy as np

from fairtrial.data.formats.grid import Grid
from fairtrial.data.tables.columns import Column, restricted
from fairtrial.data.wording import quoted

FEWEST_ADDENDS = 8
ROUNDING = 1e-3
TOTAL_LABEL = re.compile(r"(.* )?(sub-?)?totals?:?|(zwischen)?summe|gesamt(ergebnis)?", re.IGNORECASE)
LEVELS_SEARCHED = 10_000


def without_total_row(columns: list[Column], grid: Grid) -> tuple[list[Column], list[str]]:
    """Skip a row that holds the sums of all others, whatever its label."""
    amounts = [column.values for column in columns if column.levels is None]
    rows = [row for values in amounts if (row := row_of_sum(values)) is not None]
    if rows:
        row = max(rows, key=rows.count)
        numbers_in_row = sum(not np.isnan(values[row]) for values in amounts)
        at_an_end = row in (0, len(grid.lines) - 1)
        # In one skewed column, the largest value can match the rest by chance.
        if rows.count(row) >= 2 or (at_an_end and numbers_in_row <= 2):
            others = np.arange(len(grid.lines)) != row
            note = f"Skipped {grid.place(row)}: it holds the sums of the other rows."
            return [restricted(column, others) for column in columns], [note]
    return columns, []


def row_of_sum(values: np.ndarray) -> int | None:
    if np.count_nonzero(values > 0) <= FEWEST_ADDENDS or np.any(values < 0):
        return None
    row = int(np.nanargmax(values))
    return row if abs(np.nansum(values / values[row]) - 2) <= ROUNDING else None


def subtotal_notes(column: Column) -> list[str]:
    for code, level in enumerate((column.levels or [])[:LEVELS_SEARCHED]):
        if TOTAL_LABEL.fullmatch(level) and np.mean(column.values == code) < 0.25:
            return [
                f"Column {quoted(column.name)} has {quoted(level)}. Such rows are read as data: if they are sums of "
                "other rows, delete them."
            ]
    return []
