"""Rows of totals, which would be the largest outliers of any study, and rows of means."""

import re

import numpy as np

from fairtrial.tables.formats.grid import Grid
from fairtrial.tables.reading.columns import Column
from fairtrial.wording import quoted

FEWEST_ADDENDS = 8
ROUNDING = 1e-3
MEAN_TOLERANCE = 0.01  # in standard deviations
TOTAL_LABEL = re.compile(r"(.* )?(sub-?)?totals?:?|(zwischen)?summe|gesamt(ergebnis)?", re.IGNORECASE)
LEVELS_SEARCHED = 10_000


def data_rows(columns: list[Column], grid: Grid) -> tuple[np.ndarray, list[str]]:
    """Which rows are data: all but one that holds the sums or the means of the others, whatever its label."""
    positions = np.arange(len(grid.lines))
    amounts = [column.values for column in columns if column.levels is None]
    rows = [row for values in amounts if (row := row_of_sum(values)) is not None]
    if rows:
        row = max(rows, key=rows.count)
        numbers_in_row = sum(not np.isnan(values[row]) for values in amounts)
        at_an_end = row in (0, len(grid.lines) - 1)
        # In one skewed column, the largest value can match the rest by chance.
        if rows.count(row) >= 2 or (at_an_end and numbers_in_row <= 2):
            return positions != row, [f"Skipped {grid.place(row)}: it holds the sums of the other rows."]
    if ends_in_means(columns):
        return positions < positions[-1], [f"Skipped {grid.place(-1)}: it holds the means of the other rows."]
    return positions >= 0, []


def ends_in_means(columns: list[Column]) -> bool:
    """A row of data can be average too, so it must also have no label that another row has."""
    written = [column for column in columns if not np.isnan(column.values[-1])]
    if any(column.levels is not None and column.values[-1] in column.values[:-1] for column in written):
        return False
    amounts = [column.known for column in written if column.levels is None]
    amounts = [values / np.abs(values).max() for values in amounts if values.min() < values.max()]
    return len(amounts) >= (2 if any(column.levels for column in columns) else 3) and all(
        len(values) > FEWEST_ADDENDS and abs(values[-1] - values[:-1].mean()) <= MEAN_TOLERANCE * values.std()
        for values in amounts
    )


def row_of_sum(values: np.ndarray) -> int | None:
    if np.any(values < 0) or np.count_nonzero(values > 0) <= FEWEST_ADDENDS:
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
