"""Whether 1,234 is a thousand or one: by the column's other cells, else by the file's other columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtrial.data.readers.grid import Grid
from fairtrial.data.readers.numbers import Readings, number_text, other_mark, parse_numbers
from fairtrial.data.readers.wording import flag, quoted
from fairtrial.errors import UserError

MARK_NAMES = {".": "point", ",": "comma"}


def proven_marks(readings: Readings) -> set[str]:
    return {decimal for decimal in ".," if readings.needs(decimal).any()}


def choose_mark(
    name: str, text: pa.StringArray, readings: Readings, given: str | None, file_marks: set[str], grid: Grid
) -> tuple[str, list[str]]:
    """The decimal mark of a column of numbers, and notes on the choice."""
    own = proven_marks(readings)
    if given:
        return checked(name, text, readings, given, f"{flag('decimal', given)} was given", grid), []
    if len(own) == 2:
        usual = max(".,", key=lambda mark: readings.needs(mark).sum())
        return checked(name, text, readings, usual, "the column's other numbers have one", grid), []
    if own and other_mark(*own) in file_marks and rests_on_a_slip(readings, *own):
        return checked(name, text, readings, other_mark(*own), "other columns have one", grid), []
    if own:
        decimal = own.pop()
        differs = decimal == "," and "." in file_marks
        return decimal, [f"Column {quoted(name)} was read with decimal commas, unlike other columns."] * differs
    ambiguous = readings.ambiguous()
    if not ambiguous.any():
        return ".", []
    row = int(ambiguous.argmax())
    cell = text[row].as_py()
    found = f"Column {quoted(name)} has {quoted(cell)} on {grid.place(row)}"
    if file_marks == {","} and "." in cell:
        return ",", [f"{found}, read as {number_text(float(readings.comma[row]))}: other columns have decimal commas."]
    if len(file_marks) == 1:
        return next(iter(file_marks)), []
    if "," in cell and grid.delimiter == "," and not file_marks:
        return ".", [f"{found}, read as {number_text(float(readings.point[row]))}. If not, give --decimal=comma."]
    if "." in cell and grid.delimiter != ";" and not file_marks and not padded_unevenly(text, readings, ambiguous):
        return ".", []
    raise UserError(
        f"{found}, and nothing in the file shows whether that is {number_text(float(readings.point[row]))} or "
        f"{number_text(float(readings.comma[row]))}. Give --decimal=point for the first, or --decimal=comma."
    )


def checked(name: str, text: pa.StringArray, readings: Readings, decimal: str, cause: str, grid: Grid) -> str:
    if readings.needs(other_mark(decimal)).any():
        row = int((readings.is_number() & np.isnan(parse_numbers(text, decimal))).argmax())
        raise UserError(
            f"Column {quoted(name)} has {quoted(text[row].as_py())} on {grid.place(row)}, which is no number with "
            f"a decimal {MARK_NAMES[decimal]}, though {cause}. Correct it, or give {flag('categorical', name)} "
            f"or {flag('drop', name)}."
        )
    return decimal


def rests_on_a_slip(readings: Readings, decimal: str) -> bool:
    """One 12,34 must not multiply a column of numbers such as 12.345 by a thousand."""
    grouped = np.abs(readings.under(decimal)) > np.abs(readings.under(other_mark(decimal)))
    return bool(readings.needs(decimal).sum() * 10 < grouped.sum())


def padded_unevenly(text: pa.StringArray, readings: Readings, ambiguous: np.ndarray) -> bool:
    """Whoever writes 1.200 for 1.2 also writes 950.000, so 1.200 beside 950 suggests thousands."""
    bare = (readings.point == readings.comma) & (readings.point != 0)
    return bool(bare.any() and pc.any(pc.ends_with(text.filter(ambiguous), "0")).as_py())
