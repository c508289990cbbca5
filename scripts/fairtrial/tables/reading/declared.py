"""The columns of a DataFrame or a parquet file. Each is read as what it says it is."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fairtrial.tables.formats.frames import Declared
from fairtrial.tables.formats.grid import Cells, Grid, is_among, with_nulls
from fairtrial.tables.frame_types import own_values
from fairtrial.tables.reading.columns import (
    Column,
    categories,
    counted_as_missing,
    numbers_as_categories,
    read_columns,
    scan,
    sentinels_in,
)
from fairtrial.tables.reading.kinds import FEW_LEVELS, has_too_many_levels
from fairtrial.tables.reading.roles import Choices
from fairtrial.wording import quoted


def read_declared(grid: Grid, chosen: Choices, missing: set[str], decimal: str | None) -> Iterator[Column]:
    for name, cells in zip(grid.names or [], grid.columns, strict=True):
        assert isinstance(cells, Declared)
        dtype = cells.frame_type["dtype"]
        is_label = name in chosen.labels or (dtype == "category" and name not in chosen.amounts)
        if cells.is_number:
            column = declared_numbers(name, cells.as_labels() if is_label else cells, missing)
            column = numbers_as_categories(column, cells.text) if is_label else column
        elif cells.is_time and not (is_label or name in chosen.keep | chosen.having("target", "weight")):
            column = Column(name, cells.numbers())
        else:
            column = categories(name, with_nulls(cells.text, is_among(cells.text, missing | {""})), [])
            if name in chosen.amounts or (dtype == "text" and not is_label and _holds_amounts(column)):
                alone = replace(grid, names=[name], columns=[Cells(cells.text)])
                notes = column.notes
                (column,) = read_columns(alone, [name], missing, decimal, set(), chosen.ignored)
                column.notes[:0] = notes * (column.levels is None)
        yield _in_declared_order(replace(column, declared=cells.frame_type))


def declared_numbers(name: str, cells: Declared, missing: set[str]) -> Column:
    values = cells.numbers() + 0.0  # This turns -0 into 0, which is all that some formats can store.
    infinite = np.isinf(values)
    notes = counted_as_missing(name, cells.text.filter(infinite)) if infinite.any() else []
    values[infinite] = np.nan
    if missing:  # As a float32, -999.9 is another number.
        values[
            np.isin(values, sentinels_in(missing).astype("float32" if cells.values.type == pa.float32() else float))
        ] = np.nan
    return Column(name, values, notes=notes)


def _holds_amounts(column: Column) -> bool:
    """Strings are categories, even if they spell numbers, and the column gets a note if it may be a mistake.

    But fractions that are too many to be categories could only be left out. One stray blank makes pandas read such.
    """
    levels = column.levels or []
    if len(levels) <= FEW_LEVELS:
        return False
    scanned = scan(column.name, Cells(pa.array(levels, pa.string())), set())
    if scanned.words.mean() > 0.1:
        return False
    values = np.fmin(scanned.readings.point, scanned.readings.comma)
    has_fractions = np.any(values > np.floor(values))
    are_amounts = bool(scanned.all_numbers and has_fractions and has_too_many_levels(len(levels), len(column.known)))
    fate = "They are read as numbers." if are_amounts else "If they are amounts, convert them with pandas.to_numeric."
    column.notes.append(f"Column {quoted(column.name)} holds strings that spell numbers. {fate}")
    return are_amounts


def _in_declared_order(column: Column) -> Column:
    if not (column.levels and column.declared.get("ordered")):
        return column
    values: list[Any] = column.declared["values"]
    place = {value: place for place, value in enumerate(values)}
    order = np.argsort([place.get(own, len(place)) for own in own_values(column.levels, values)], kind="stable")
    codes = np.append(np.argsort(order), np.nan)[np.fmin(column.values, len(order)).astype(int)]
    return replace(column, values=codes, levels=[column.levels[at] for at in order])
