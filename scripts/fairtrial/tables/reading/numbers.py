"""A column of numbers: its gaps, and whether 1,234 is a thousand or one, by its other cells or else other columns."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtrial.errors import UserError
from fairtrial.tables.formats.grid import Grid, as_numpy, bounds_of, may_contain
from fairtrial.tables.formats.spelling import CURRENCIES, GROUPING, PATTERNS, number_text
from fairtrial.wording import flag, quoted

FAILED_FORMULAS = {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!", "#WERT!", "#ERROR!"}
ALWAYS_MISSING = {
    *("", "?", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "-nan", "NaT", "<NA>"),
    *("NULL", "null", "Null", "(null)", "\\N", "#N/A", "#NA", "#NV"),
    *FAILED_FORMULAS,
}
# In any letter case. Among words these are categories: a class may be "-", and an alley "None".
MISSING_AMONG_NUMBERS = {
    *("-", "--", "---", "–", "—", ".", "..", "...", "…", "??", "*"),
    *("na", "n/a", "n.a", "nan", "none", "nil", "missing", "n.d.", "n/d", "k.a.", "(blank)"),
}
INFINITIES = {sign + word for sign in ("", "+", "-", "−") for word in ("inf", "infinity", "∞", "1.#inf")}
RESPELLINGS = [(f"[{GROUPING}{CURRENCIES}+)]", ""), ("[−–(]", "-"), ("%", "e-2"), ("--", ""), ("^(.*)-$", r"-\1")]
PROBE_CELLS = 200
MARK_NAMES = {".": "point", ",": "comma"}
Encode = Callable[[], pa.DictionaryArray]  # a column's `dictionary_encode`, cached, as it is slow


def parse_numbers(text: pa.StringArray, decimal: str, encode: Encode | None = None) -> np.ndarray:
    """Correctly rounded values; NaN for nulls and for what is no number with this decimal mark."""
    if decimal == "." or not (may_contain(text, b".") and pc.any(pc.match_substring(text, ".")).as_py()):
        with suppress(pa.ArrowInvalid):
            if len(text) > 2 * PROBE_CELLS:  # A cast that fails is slow, so try a few cells first.
                plain_numbers(text[:PROBE_CELLS], decimal)
            return plain_numbers(text, decimal)
    coded = (encode or text.dictionary_encode)()
    fitting = pc.match_substring_regex(coded.dictionary, PATTERNS[decimal])
    if not fitting.true_count:
        return np.full(len(text), np.nan)
    spelled = pc.if_else(fitting, coded.dictionary, None)
    spelled = pc.replace_substring(spelled, "," if decimal == "." else ".", "")
    spelled = pc.replace_substring(spelled, decimal, ".")
    if pc.any(pc.match_substring_regex(spelled, "[^-0-9.e]|-$")).as_py():
        for pattern, replacement in RESPELLINGS:
            spelled = pc.replace_substring_regex(spelled, pattern, replacement)
    return as_numpy(spelled.cast(pa.float64()).take(coded.indices))


def plain_numbers(text: pa.StringArray, decimal: str) -> np.ndarray:
    if decimal == ",":  # Swapping the bytes is several times as quick as replace_substring.
        validity, offsets, content = text.buffers()
        swapped = pa.py_buffer(bytes((content or b"")[: bounds_of(text)[-1]]).replace(b",", b"."))
        text = pa.Array.from_buffers(text.type, len(text), [validity, offsets, swapped], offset=text.offset)
    return as_numpy(text.cast(pa.float64(), memory_pool=pa.system_memory_pool()))  # which NumPy can use again


@dataclass
class Readings:
    """A column's values under each decimal mark."""

    parse: Callable[[str], np.ndarray]  # called when a mark is first asked for
    settled: str | None = None  # a mark that is known to read every cell, and that some cell needs
    parsed: dict[str, np.ndarray] = field(default_factory=dict)

    def under(self, decimal: str) -> np.ndarray:
        if decimal not in self.parsed:
            self.parsed[decimal] = self.parse(decimal)
        return self.parsed[decimal]

    @property
    def point(self) -> np.ndarray:
        return self.under(".")

    @property
    def comma(self) -> np.ndarray:
        return self.under(",")

    def is_number(self) -> np.ndarray:
        if self.settled:
            return ~np.isnan(self.under(self.settled))
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    def needs(self, decimal: str) -> np.ndarray:
        """The cells that are numbers with this mark alone."""
        return ~np.isnan(self.under(decimal)) & np.isnan(self.under(other_mark(decimal)))

    def ambiguous(self) -> np.ndarray:
        """The cells, such as 1,234, that are a different number with each mark."""
        return (self.point < self.comma) | (self.point > self.comma)


def other_mark(decimal: str) -> str:
    return "," if decimal == "." else "."


def read_both_ways(text: pa.StringArray, stored_as_number: np.ndarray | None, encode: Encode | None = None) -> Readings:
    if stored_as_number is not None and stored_as_number.any():
        stored = parse_numbers(pc.if_else(stored_as_number, text, None), ".")
        typed = read_both_ways(pc.if_else(stored_as_number, None, text), None)
        return Readings(lambda decimal: np.where(stored_as_number, stored, typed.under(decimal)))
    parsed = Readings(partial(parse_numbers, text, encode=encode)).under
    if not (may_contain(text[:PROBE_CELLS], b".", b",") or may_contain(text, b".", b",")):
        return Readings(lambda _: parsed("."))
    # If an early cell leaves no doubt of the mark and that reads every cell, the other reading is seldom needed.
    mark = first_mark_shown(text[:PROBE_CELLS])
    if mark is None or np.count_nonzero(np.isnan(parsed(mark))) > text.null_count:
        return Readings(parsed)

    def under(decimal: str) -> np.ndarray:
        if decimal == mark or len(text) <= PROBE_CELLS:
            return parsed(decimal)
        probe = Readings(partial(parse_numbers, text[:PROBE_CELLS]))
        return parsed(decimal) if probe.ambiguous().any() else np.full(len(text), np.nan)

    return Readings(under, mark)


def first_mark_shown(text: pa.StringArray) -> str | None:
    for cell in text:
        marks = [mark for mark, pattern in PATTERNS.items() if re.match(pattern, cell.as_py() or "")]
        if len(marks) == 1:
            return marks[0]
    return None


def proven_marks(readings: Readings) -> set[str]:
    if readings.settled:
        return {readings.settled}
    return {decimal for decimal in ".," if readings.needs(decimal).any()}


def choose_mark(
    name: str, text: pa.StringArray, readings: Readings, given: str | None, file_marks: set[str], grid: Grid
) -> tuple[str, list[str]]:
    """The decimal mark of a column of numbers, and notes on the choice."""
    own = proven_marks(readings)

    def checked(decimal: str, cause: str) -> str:
        if readings.needs(other_mark(decimal)).any():
            row = int((readings.is_number() & np.isnan(parse_numbers(text, decimal))).argmax())
            raise UserError(
                f"Column {quoted(name)} has {quoted(text[row].as_py())} on {grid.place(row)}, which is no number with "
                f"a decimal {MARK_NAMES[decimal]}, though {cause}. Correct it, or give {flag('categorical', name)} "
                f"or {flag('drop', name)}."
            )
        return decimal

    if given:
        return checked(given, f"{flag('decimal', given)} was given"), []
    if len(own) == 2:
        usual = max(".,", key=lambda mark: readings.needs(mark).sum())
        return checked(usual, "the column's other numbers have one"), []
    if own and other_mark(*own) in file_marks and rests_on_a_slip(readings, *own):
        return checked(other_mark(*own), "other columns have one"), []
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
    by_point, by_comma = (number_text(float(readings.under(mark)[row])) for mark in ".,")
    if file_marks == {","} and "." in cell:
        return ",", [f"{found}, read as {by_comma}: other columns have decimal commas."]
    if len(file_marks) == 1:
        return next(iter(file_marks)), []
    if "," in cell and grid.delimiter == "," and not file_marks:
        return ".", [f"{found}, read as {by_point}. If not, give --decimal=comma."]
    if "." in cell and grid.delimiter != ";" and not file_marks and not padded_unevenly(text, readings, ambiguous):
        return ".", []
    raise UserError(
        f"{found}, and nothing in the file shows whether that is {by_point} or {by_comma}. "
        "Give --decimal=point for the first, or --decimal=comma."
    )


def rests_on_a_slip(readings: Readings, decimal: str) -> bool:
    """One 12,34 must not multiply a column of numbers such as 12.345 by a thousand."""
    grouped = np.abs(readings.under(decimal)) > np.abs(readings.under(other_mark(decimal)))
    return bool(readings.needs(decimal).sum() * 10 < grouped.sum())


def padded_unevenly(text: pa.StringArray, readings: Readings, ambiguous: np.ndarray) -> bool:
    """Whoever writes 1.200 for 1.2 also writes 950.000, so 1.200 beside 950 suggests thousands."""
    bare = (readings.point == readings.comma) & (readings.point != 0)
    return bool(bare.any() and pc.any(pc.ends_with(text.filter(ambiguous), "0")).as_py())
