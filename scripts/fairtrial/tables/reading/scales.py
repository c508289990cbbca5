"""Whether a second file's numbers are on the training file's scale. `span` is the least and the most of those."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from fairtrial.errors import UserError
from fairtrial.tables.formats.grid import Grid
from fairtrial.tables.formats.spelling import number_text
from fairtrial.tables.reading.columns import Column, Scanned
from fairtrial.tables.reading.dates import iso_text
from fairtrial.tables.reading.numbers import choose_mark, other_mark
from fairtrial.wording import count, number, quoted

SLACK = 2
TINY = 0.1  # of the least training value: kilograms for grams are near the range, but not of its size


def fitting(values: np.ndarray, span: list[float]) -> int:
    """How many are of the size of training's."""
    low, high = span
    sizes = np.abs(values[values != 0])
    return int(np.sum((sizes >= max(low, -high, 0) / SLACK) & (sizes <= max(high, -low) * SLACK)))


def check_mark(scanned: Scanned, mark: str, span: list[float], is_alike: bool, grid: Grid) -> None:
    """For a file that shows no mark of its own. `is_alike` if it has the training file's delimiter."""
    if not (ambiguous := scanned.readings.ambiguous()).any():
        return
    ours, theirs = (fitting(scanned.readings.under(each)[ambiguous], span) for each in (mark, other_mark(mark)))
    with suppress(UserError):
        is_alike = is_alike or choose_mark(scanned.name, scanned.text, scanned.readings, None, set(), grid)[0] == mark
    if ours < theirs or (ours == theirs and not is_alike):
        row = int(ambiguous.argmax())
        by_point, by_comma = (number_text(float(scanned.readings.under(each)[row])) for each in ".,")
        raise UserError(
            f"Column {quoted(scanned.name)} has {quoted(scanned.text[row].as_py())} on {grid.place(row)}, which may be "
            f"{by_point} or {by_comma}, as the training table is written otherwise. Give --decimal=point for the "
            "first, or --decimal=comma."
        )


def in_unit(column: Column, unit: str, span: list[float], percent: str | None, grid: Grid) -> Column:
    """`unit` is training's. Where one file alone has per cent signs, `percent` says what the other's numbers are."""
    written = np.abs(column.values) > 0
    if column.unit == unit or not written.any():
        return column
    row = int(written.argmax())
    found = f"Column {quoted(column.name)} has {quoted(grid.cell(column.name, row))} on {grid.place(row)}"
    if column.unit and unit:
        raise UserError(f"{found}, but its unit is {quoted(unit)} in the training table. Convert it.")
    if "%" not in (column.unit, unit) or percent == "fractions":
        return column
    points = column.values / 100 if unit else column.values * 100
    if percent == "points":
        return replace(column, values=points)
    ours, theirs = fitting(column.values, span), fitting(points, span)
    # A workbook stores 25% as 0.25.
    stored = grid.columns[(grid.names or []).index(column.name)].stored_as_number
    if ours > theirs or (stored is not None and stored[row] and np.nanmax(np.abs(column.values)) <= 1):
        return column
    raise UserError(
        f"{found}, but the training table has {'' if unit else 'no '}per cent signs. Write them alike, or give "
        "--percent=points if 25 stands for 25%, or --percent=fractions if 0.25 does."
    )


def range_notes(column: Column, span: list[float], is_time: bool, is_date: bool) -> list[str]:
    """Far is further from the range than the range is long. Later times are what a model is for."""
    (low, high), values = span, column.values
    far = (values < low - (high - low)) | ((values > high + (high - low)) & (not is_time))
    if not is_date and low > 0 and (tiny := (values > 0) & (values < TINY * low)).sum() > len(column.known) / 2:
        far |= tiny
    if not far.any():
        return []
    first, least, most = (iso_text(each) if is_date else number(each, 4) for each in (values[far][0], low, high))
    return [
        f"Column {quoted(column.name)} is far outside its training range, {least} to {most}, in "
        f"{count(int(far.sum()), 'row')}, as with {first}. Check its unit: a model can only guess there."
    ]
