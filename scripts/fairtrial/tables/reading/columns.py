"""From cells to values: each column becomes numbers or categories."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtrial.errors import UserError
from fairtrial.tables.formats.grid import Cells, Grid, as_numpy, is_among, may_contain, respelled_unless, with_nulls
from fairtrial.tables.formats.spelling import CURRENCIES, GUARD, TIDY, looks_like_number, number_text, tidy
from fairtrial.tables.reading.numbers import (
    ALWAYS_MISSING,
    FAILED_FORMULAS,
    INFINITIES,
    MISSING_AMONG_NUMBERS,
    PROBE_CELLS,
    Encode,
    Readings,
    choose_mark,
    parse_numbers,
    proven_marks,
    read_both_ways,
)
from fairtrial.wording import count, flag, listed, quoted

FEW = 10
STRAY_SHARE = 0.05
EXACT_INTEGERS = 2.0**53
SYMBOLS = {symbol: symbol.encode() for symbol in f"%{CURRENCIES}"}
WITH_UNIT = re.compile(r"[-+−]?(?:\d[\d.,]*)?\d(?: ([^\W\d_]\D{0,11})| ?([a-zµ°]\D{0,11}))")


@dataclass
class Column:
    name: str
    values: np.ndarray  # float64; NaN is missing; a category is its index in `levels`
    levels: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    decimal: str | None = None  # the mark that its numbers were read with, if the file or the user showed one
    unit: str = ""  # what its numbers were written with, such as %, $ or kg
    codes: list[float] | None = None  # those, such as -999, that became missing; None if none were looked for
    declared: dict[str, Any] = field(default_factory=dict)  # its type in a DataFrame or a parquet file

    @property
    def known(self) -> np.ndarray:
        missing = np.isnan(self.values)
        return self.values[~missing] if missing.any() else self.values

    @property
    def dtype(self) -> str:
        return self.declared.get("dtype", "")

    @property
    def is_time(self) -> bool:
        """Declared so. Its values are then seconds since 1970 in UTC."""
        return self.levels is None and self.dtype.startswith(("datetime", "timestamp", "period"))


def restricted(column: Column, rows: np.ndarray) -> Column:
    """The column in these rows, without the levels that only other rows have."""
    if rows.all():
        return column
    values = column.values[rows]
    if column.levels is None:
        return replace(column, values=values)
    known = ~np.isnan(values)
    present, values[known] = np.unique(values[known], return_inverse=True)
    return replace(column, values=values, levels=[column.levels[int(code)] for code in present])


@dataclass
class Scanned:
    """A column before the decimal mark is chosen."""

    name: str
    text: pa.StringArray  # null where missing
    encode: Encode
    readings: Readings
    words: np.ndarray  # the cells that are neither numbers nor one of the ways of writing a gap among numbers
    notes: list[str]
    unit: str = ""  # that was taken off its cells

    @cached_property
    def all_numbers(self) -> bool:
        return bool(not self.words.any() and self.readings.is_number().any())


def declared_missing(entries: list[str]) -> set[str]:
    """An entry such as "-99,-999" also stands for its parts."""
    entries = [entry.strip() for entry in entries]
    parts = [part.strip() for entry in entries if not looks_like_number(entry) for part in entry.split(",")]
    return {*entries, *parts}


def sentinels_in(missing: set[str]) -> np.ndarray:
    spelled = pa.array(sorted(missing), pa.string())
    as_point = parse_numbers(spelled, ".")
    return np.where(np.isnan(as_point), parse_numbers(spelled, ","), as_point)


def read_columns(
    grid: Grid,
    names: list[str],
    missing: set[str],
    decimal: str | None,
    labels: set[str],
    ignored: set[str],
    not_missing: Collection[str] = (),
) -> Iterator[Column]:
    """`labels` are read as categories whatever they hold. Nothing in `labels` or `ignored` is refused."""
    sentinels = sentinels_in(missing)
    scans = [scan(name, cells, missing, not_missing) for name, cells in zip(names, grid.columns, strict=True)]
    as_labels = labels | {name for name, cells in zip(names, grid.columns, strict=True) if cells.nominal}
    scans = [each if each.name in as_labels else as_measurements(each, missing) for each in scans]
    amounts = (each for each in scans if each.all_numbers and each.name not in as_labels)
    file_marks = {mark for each in amounts for mark in proven_marks(each.readings)}
    while scans:
        scanned = scans.pop(0)  # so that its memory is freed
        try:
            if scanned.name in as_labels and scanned.readings.is_number().sum() < pc.count(scanned.text).as_py():
                yield categories(scanned.name, scanned.text, [])
                continue
            if not scanned.all_numbers:
                yield categories(scanned.name, scanned.encode(), check_stray_words(scanned, grid) + scanned.notes)
                continue
            mark, notes = choose_mark(scanned.name, scanned.text, scanned.readings, decimal, file_marks, grid)
            if scanned.name in as_labels:
                column = numbers_as_categories(numbers(scanned, mark, sentinels, notes, grid), scanned.text)
            else:
                column = numbers(scanned, mark, sentinels, notes + leading_zero_notes(scanned.name, scanned.text), grid)
            shown = decimal or proven_marks(scanned.readings) or scanned.readings.ambiguous().any()
            yield replace(column, decimal=mark if shown else min(file_marks) if len(file_marks) == 1 else None)
        except UserError:
            if scanned.name not in as_labels | ignored:
                raise
            yield categories(scanned.name, scanned.text, [])


def scan(name: str, cells: Cells, missing: set[str], not_missing: Collection[str] = ()) -> Scanned:
    written = unguarded(cells.text)
    # A file that declares its categories means each of them, "NA" too.
    gaps = missing | ({""} if cells.nominal else ALWAYS_MISSING)
    is_gap = is_among(written, gaps)
    text = with_nulls(written, is_gap) if is_gap.any() else written
    encode: Encode = cache(text.dictionary_encode)
    readings = read_both_ways(text, cells.stored_as_number, encode)
    words = ~is_gap & ~readings.is_number()
    if words.any():
        harmless = is_among(pc.utf8_lower(encode().dictionary), MISSING_AMONG_NUMBERS | INFINITIES)
        words &= ~harmless[as_numpy(encode().indices.fill_null(0))]
    if words.any() and not_missing:
        text = pc.if_else(pc.is_in(written, pa.array(list(not_missing))), written, text)
        encode = text.dictionary_encode
    notes = namibia_notes(name, written, text) if words.any() and not cells.nominal and "NA" not in not_missing else []
    if may_contain(written, b"#"):
        notes += counted_as_missing(name, written.filter(pc.is_in(written, pa.array(sorted(FAILED_FORMULAS)))))
    return Scanned(name, text, encode, readings, words, notes)


def as_measurements(scanned: Scanned, missing: set[str]) -> Scanned:
    """Many numbers that all have one unit, as in 12 kg, are numbers."""
    written = scanned.words.any() and WITH_UNIT.fullmatch(scanned.text[int(scanned.words.argmax())].as_py())
    if not written or len(scanned.encode().dictionary) <= FEW or scanned.readings.is_number().any():
        return scanned
    bare = without_unit(scanned, written[1] or written[2], missing)
    return bare if bare.all_numbers else scanned


def without_unit(scanned: Scanned, unit: str, missing: set[str]) -> Scanned:
    text = pc.replace_substring_regex(scanned.text.fill_null(""), rf"(\d) ?\Q{unit}\E$", r"\1")
    return replace(scan(scanned.name, Cells(text), missing), unit=unit, notes=scanned.notes)


def unguarded(text: pa.StringArray) -> pa.StringArray:
    return pc.replace_substring_regex(text, GUARD.pattern, r"\1\2") if may_contain(text, b'="', b"'") else text


def counted_as_missing(name: str, cells: pa.StringArray) -> list[str]:
    if len(cells) == 0:
        return []
    spellings = listed(cells.unique().to_pylist())
    return [f"Column {quoted(name)} has {spellings} in {count(len(cells), 'cell')}, counted as missing."]


def leading_zero_notes(name: str, text: pa.StringArray) -> list[str]:
    first = text[:PROBE_CELLS]
    if not (first[0].as_py() or "0").isdecimal() or not pc.all(pc.utf8_is_decimal(first)).as_py():
        return []
    if padded := first.filter(pc.match_substring_regex(first, "^0..")).to_pylist():
        return [
            f"Column {quoted(name)} is read as numbers, but has leading zeros, as in {quoted(padded[0])}. If it holds "
            f"codes, give {flag('categorical', name)}."
        ]
    return []


def namibia_notes(name: str, written: pa.StringArray, text: pa.StringArray) -> list[str]:
    two_letter_codes = pc.all(pc.match_substring_regex(text[:PROBE_CELLS], "^[A-Z]{2}$")).as_py()
    if two_letter_codes and pc.any(pc.equal(written, "NA")).as_py():
        return [
            f"Column {quoted(name)} has two-letter codes, and 'NA' counts as missing. If it is a code, give "
            "--not-missing=NA."
        ]
    return []


def numbers(scanned: Scanned, mark: str, sentinels: np.ndarray, notes: list[str], grid: Grid) -> Column:
    name, text, values = scanned.name, scanned.text, scanned.readings.under(mark)
    gaps = ~np.isfinite(values)
    unread = counted_as_missing(name, text.filter(gaps).drop_null()) if np.count_nonzero(gaps) > text.null_count else []
    values = values + 0.0  # This turns -0 into 0, which is all that some formats can store.
    values[gaps | np.isin(values, sentinels) if len(sentinels) else gaps] = np.nan
    unit = scanned.unit or symbol_of(scanned, grid)
    scale = [f"Column {quoted(name)} has percentages, read as fractions: 5% is 0.05."] * (unit == "%")
    return Column(name, values, None, notes + scanned.notes + unread + scale, unit=unit)


def symbol_of(scanned: Scanned, grid: Grid) -> str:
    """Per cent signs on some cells only, or two currencies, put one column on two scales."""
    name, text = scanned.name, scanned.text
    if not may_contain(text, *SYMBOLS.values()):
        return ""
    symbols = [symbol for symbol, code in SYMBOLS.items() if may_contain(text, code)]
    marked = {symbol: as_numpy(pc.match_substring(text, symbol).fill_null(False)) for symbol in symbols}
    marked = {symbol: cells for symbol, cells in marked.items() if cells.any()}
    if not marked:
        return ""
    symbol = max(marked, key=lambda each: marked[each].sum())
    odd = np.any([*(cells for other, cells in marked.items() if other != symbol), np.zeros(len(text))], axis=0)
    if symbol == "%":
        odd |= ~marked[symbol] & (np.abs(np.fmin(scanned.readings.point, scanned.readings.comma)) > 0)
    if odd.any():
        usual, row = int(marked[symbol].argmax()), int(odd.argmax())
        raise UserError(
            f"Column {quoted(name)} mixes units: {quoted(text[usual].as_py())} on {grid.place(usual)} and "
            f"{quoted(text[row].as_py())} on {grid.place(row)}. Write them alike, or give {flag('drop', name)}."
        )
    return symbol


def check_stray_words(scanned: Scanned, grid: Grid) -> list[str]:
    """Refuse a column of numbers with a few words in it; where codes and words mix freely, say so."""
    name, text, is_number = scanned.name, scanned.text, scanned.readings.is_number()
    number_cells, word_cells = int(is_number.sum()), int(scanned.words.sum())
    if not number_cells:
        return []
    words = text.filter(scanned.words).unique()
    row = int(scanned.words.argmax())
    word = text[row].as_py()
    rare = word_cells <= STRAY_SHARE * (number_cells + word_cells) or (word_cells == 1 and number_cells > 2)
    measured = len(text.filter(is_number).unique()) > max(FEW, 2 * len(words))
    if len(words) <= FEW and (rare or measured):
        others = f" (and {listed(words[1:].to_pylist())} further down)" if len(words) > 1 else ""
        raise UserError(
            f"Column {quoted(name)} holds numbers, but {grid.place(row)} has {quoted(word)}{others}. Correct it, or "
            f"give {flag('missing', word)} if it marks a missing value, {flag('categorical', name)} if the values "
            f"are categories, or {flag('drop', name)}."
        )
    if number_cells < word_cells and len(words) > 1 and not measured:
        return []
    return [
        f"Column {quoted(name)} mixes numbers with text, such as {quoted(word)} on {grid.place(row)}, so it is not "
        "read as numbers. Text that marks a missing value can be named with --missing."
    ]


def categories(name: str, text: pa.StringArray | pa.DictionaryArray, notes: list[str]) -> Column:
    coded = text if isinstance(text, pa.DictionaryArray) else text.dictionary_encode()
    spellings = respelled_unless(coded.dictionary, TIDY, tidy)
    if all(level.as_py().lower() in ("true", "false") for level in spellings):
        spellings = pc.utf8_lower(spellings)
    codes = as_numpy(pc.rank(spellings, tiebreaker="dense")).astype(np.int64) - 1
    spelling_of_level = np.empty(codes.max(initial=-1) + 1, np.int64)
    spelling_of_level[codes] = np.arange(len(codes))
    levels = as_numpy(spellings.take(spelling_of_level)).tolist()
    values = np.append(codes, np.nan)[as_numpy(coded.indices.fill_null(len(spellings)))]
    return Column(name, values, levels, notes + spelling_notes(name, levels[:PROBE_CELLS]))


def spelling_notes(name: str, levels: list[str]) -> list[str]:
    first_spelling: dict[str, str] = {}
    for level in levels:
        if (other := first_spelling.setdefault(level.casefold().rstrip("."), level)) != level:
            return [
                f"Column {quoted(name)} has both {quoted(other)} and {quoted(level)}. They count as two categories."
            ]
    with_unit = [re.fullmatch(r"[-+]?\d[\d.,]* ?(\D{1,12})|([A-Z]{3} |[<>])\d[\d.,]*", level) for level in levels]
    if len(levels) > FEW and all(with_unit) and len({match[1] or match[2] for match in with_unit if match}) <= 2:
        return [f"Column {quoted(name)} has units, as in {quoted(levels[0])}. Remove them to have it read as numbers."]
    return []


def numbers_as_categories(column: Column, text: pa.StringArray | None = None) -> Column:
    """Levels in numerical order, each in its one spelling."""
    known = ~np.isnan(column.values)
    if text is not None and np.any(np.abs(column.known) >= EXACT_INTEGERS):  # long ids differ beyond a float's digits
        return categories(column.name, pc.if_else(known, text, None), column.notes)
    distinct, codes = np.unique(column.known, return_inverse=True)
    values = np.full(len(known), np.nan)
    values[known] = codes
    notes = column.notes
    if text is not None and len(text.filter(known).unique()) > len(distinct):
        notes = [*notes, f"In column {quoted(column.name)}, spellings of one number (such as 1 and 1.0) count as one."]
    return Column(column.name, values, [number_text(value) for value in distinct.tolist()], notes)
