"""Which columns are no use as features: identifiers, free text, dates, and categories with too many levels."""

from dataclasses import dataclass

import numpy as np

from fairtrial.tables.reading.columns import Column
from fairtrial.tables.reading.dates import TIME_COUNTS, are_dates, compact_days
from fairtrial.tables.reading.identifiers import FEWEST_ROWS_JUDGED, Sign, identifier_sign, words_in

MOST_LEVELS = 100
FEW_LEVELS = 20
DATE_WORDS = {"date", "datum", "datetime", "timestamp"}


@dataclass(frozen=True)
class Kind:
    type: str
    objection: str | None = None  # why it should not be a feature
    doubt: str | None = None  # why perhaps it should not


IDENTIFIERS = {
    Sign.UNIQUE: Kind("identifier", "it is an identifier (nearly every row has its own value)"),
    Sign.ROW_NUMBER: Kind("identifier", "it is an identifier (it numbers the rows)"),
    Sign.SUBJECT: Kind("identifier", "it is an identifier that repeats (--group would keep its rows together)"),
}
DOUBTS = {
    Sign.SERIAL: "it looks like a serial number",
    Sign.NAME: "its name suggests codes (see --categorical and --group)",
}


def kind_of(column: Column, position: int, has_header: bool) -> Kind:
    known = column.known
    if len(known) == 0:
        return Kind("empty", "it has no values")
    if counts_time(column.name, known) if column.levels is None else are_dates(column.levels):
        return Kind("date", "it holds dates or times")
    sign = identifier_sign(column.name, column.values, column.levels, position, has_header)
    if column.levels is not None:
        return kind_of_words(column.levels, len(known), sign)
    if len(known) >= FEWEST_ROWS_JUDGED and compact_days(known).all() and len(np.unique(known)) > 2:
        return Kind("date", "it holds dates")
    return Kind("numeric") if sign is None else IDENTIFIERS.get(sign) or Kind("numeric", doubt=DOUBTS[sign])


def counts_time(name: str, known: np.ndarray) -> bool:
    named = bool(DATE_WORDS & set(words_in(name)))
    return named and any(low <= known.min() and known.max() <= high for low, high, _, _ in TIME_COUNTS)


def kind_of_words(levels: list[str], cells: int, sign: Sign | None) -> Kind:
    count = len(levels)
    if sign not in IDENTIFIERS and count <= MOST_LEVELS and count <= max(FEW_LEVELS, cells / 2):
        return Kind("categorical", doubt="its name suggests subjects (see --group)" if sign else None)
    if np.mean([level.count(" ") + 1 for level in levels[:: count // 1000 + 1]]) >= 3:
        return Kind("text", "it is free text")
    if sign in IDENTIFIERS:
        return IDENTIFIERS[sign]
    return Kind("many-level", f"it has too many levels ({count:,} in {cells:,} cells)")
