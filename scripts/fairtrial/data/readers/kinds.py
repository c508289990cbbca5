"""Which columns are no use as features: identifiers, free text, dates, and categories with too many levels."""

import re
from dataclasses import dataclass

import numpy as np

from fairtrial.data.readers.columns import Column
from fairtrial.data.readers.dates import are_compact_dates, are_dates

MOST_LEVELS = 100
FEW_LEVELS = 20
FEWEST_ROWS_JUDGED = 10
NEARLY_ALL = 0.9
ID_WORDS = {"id", "uid", "uuid", "guid", "identifier"}
SERIAL_WORDS = {"no", "nr", "number", "index", "idx", "key", "code", "row", "rownames", "serial", "record", "unnamed"}
SUBJECT_WORDS = {"subject", "patient", "participant", "customer", "user"}
DATE_WORDS = {"date", "datum", "datetime", "timestamp"}
TIME_COUNTS = [(20_000, 60_000), (3e8, 3e9), (3e11, 3e12)]  # Excel's days; Unix seconds and milliseconds


@dataclass(frozen=True)
class Kind:
    type: str
    objection: str | None = None  # why it should not be a feature
    doubt: str | None = None  # why perhaps it should not


def kind_of(column: Column, position: int, has_header: bool) -> Kind:
    known = column.known
    if len(known) == 0:
        return Kind("empty", "it has no values")
    if column.levels is not None:
        return kind_of_words(column.name, column.levels, len(known))
    if counts_time(column.name, known):
        return Kind("date", "it holds dates or times")
    if len(known) >= FEWEST_ROWS_JUDGED and np.all(known == np.round(known)):
        return kind_of_whole_numbers(column.name, known, position, has_header)
    return Kind("numeric")


def words_in(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)] or [""]


def is_named_id(name: str) -> bool:
    words = words_in(name)
    joined = words[-1].endswith("id") and words[-1][:-2] in SUBJECT_WORDS | SERIAL_WORDS
    return words[0] in ID_WORDS or words[-1] in ID_WORDS or joined


def names_subjects(name: str) -> bool:
    words = words_in(name)
    return is_named_id(name) or (len(words) == 1 and words[0] in SUBJECT_WORDS)


def counts_time(name: str, known: np.ndarray) -> bool:
    named = bool(DATE_WORDS & set(words_in(name)))
    return named and any(low <= known.min() and known.max() <= high for low, high in TIME_COUNTS)


def kind_of_words(name: str, levels: list[str], cells: int) -> Kind:
    if are_dates(levels):
        return Kind("date", "it holds dates or times")
    count = len(levels)
    all_differ = count >= NEARLY_ALL * cells and cells >= FEWEST_ROWS_JUDGED
    if not (all_differ or count > MOST_LEVELS or (count > FEW_LEVELS and (count > cells / 2 or names_subjects(name)))):
        subjects = count > 2 and names_subjects(name)
        return Kind("categorical", doubt="its name suggests subjects (see --group)" if subjects else None)
    if np.mean([level.count(" ") + 1 for level in levels[:: count // 1000 + 1]]) >= 3:
        return Kind("text", "it is free text")
    if all_differ:
        return Kind("identifier", "it is an identifier (nearly every row has its own value)")
    if names_subjects(name):
        return Kind("identifier", "it is an identifier that repeats (--group would keep its rows together)")
    return Kind("many-level", f"it has too many levels ({count:,} in {cells:,} cells)")


def kind_of_whole_numbers(name: str, known: np.ndarray, position: int, has_header: bool) -> Kind:
    distinct = np.unique(known)
    all_differ = len(distinct) >= NEARLY_ALL * len(known)
    words = words_in(name)
    nameless = name == str(position + 1)
    if len(distinct) > 2 and are_compact_dates(distinct):
        return Kind("date", "it holds dates")
    if names_subjects(name):
        if all_differ:
            return Kind("identifier", "it is an identifier (nearly every row has its own value)")
        if len(distinct) > FEW_LEVELS:
            return Kind("identifier", "it is an identifier that repeats (--group would keep its rows together)")
        if len(distinct) > 2:
            return Kind("numeric", doubt="its name suggests codes (see --categorical and --group)")
    steps = np.diff(distinct)
    counts_rows = len(distinct) == len(known) and np.all(steps == 1)
    # pandas and R write their row labels first and with no name, also after rows were filtered or shuffled.
    row_labels = has_header and nameless and all_differ
    if position == 0 and (row_labels or (counts_rows and distinct[0] in (0, 1))):
        return Kind("identifier", "it is an identifier (it numbers the rows)")
    # Serial numbers are long, and crowd together far from zero; prices and populations spread out.
    crowded = all_differ and distinct[0] >= 10_000 and np.median(steps) * len(distinct) < 0.1 * np.median(distinct)
    serial_name = words[-1] in SERIAL_WORDS and (len(words) == 1 or words[-1] != "index")
    if (all_differ and serial_name) or (crowded and nameless):
        return Kind("identifier", "it is an identifier (nearly every row has its own value)")
    if counts_rows or crowded or (position == 0 and np.all(np.diff(known) > 0)):
        return Kind("numeric", doubt="it looks like a serial number")
    return Kind("numeric")
