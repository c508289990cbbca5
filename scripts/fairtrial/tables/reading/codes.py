"""Codes such as -999, which stand for a missing number."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from fairtrial.errors import UserError
from fairtrial.tables.formats.spelling import number_text
from fairtrial.tables.reading.columns import FEW, Column, declared_missing, sentinels_in
from fairtrial.wording import count, flag, quoted

NINES = [10.0**digits - 1 for digits in range(2, 10)]
WHOLE_CODES = [*NINES, *(-nines for nines in NINES), -1.0, -9.0, -200.0, -777.0, -888.0, -32768.0, -2147483648.0]
OTHER_CODES = [-99.9, -99.99, -999.25, -999.9, -9999.9, 999.9, 9999.9, 1e20, 1e30, -1e30]
# By the value that it has once read. As a float32, -999.9 is another number.
CODES = {float(np.float32(code)): code for code in OTHER_CODES} | {code: code for code in WHOLE_CODES + OTHER_CODES}
USUAL_CODES = np.array(list(CODES))
SMALL = 99  # -1 and -9 are also ordinary values, so they need more to go on
REPEATED = 3
FAR = 3  # the ranges of the other values by which a code that does not repeat must lie beyond them
FAR_IF_NEW = 5
OUT_OF_SCALE = 20  # times the size of the other values
MOST_OF_A_TARGET = 0.05  # the share of the rows that may be dropped on a guess


def suspects(column: Column) -> Iterator[tuple[float, bool]]:
    """The usual codes that stand apart from the rest of a column, and whether each plainly does."""
    if column.levels is not None or column.is_time or column.dtype.startswith("timedelta"):
        return
    known = column.known
    within = USUAL_CODES[(known.min(initial=np.inf) <= USUAL_CODES) & (known.max(initial=-np.inf) >= USUAL_CODES)]
    if not len(within) or not (usual := np.isin(known, within)).any():
        return
    for code, cells in zip(*np.unique(known[usual], return_counts=True), strict=True):
        if abs(code) < SMALL and cells < max(REPEATED, 0.01 * len(known)):
            continue
        rest = known[~usual | (np.abs(known) < abs(code))]
        distinct, counts = np.unique(rest, return_counts=True)
        if len(distinct) < 2:
            continue
        gap, span = max(distinct[0] - code, code - distinct[-1]), np.ptp(distinct)
        only_negative, is_far = code < 0 <= distinct[0], gap > span * (1 if cells >= REPEATED else FAR)
        if abs(code) < SMALL:
            if only_negative and len(distinct) > FEW:
                yield CODES[code], is_far and distinct[0] > OUT_OF_SCALE * -code
        elif gap > span or only_negative or (code < 0 and cells >= 3 * counts.max()):
            yield CODES[code], (is_far or (only_negative and code <= -999)) and not _may_be_amount(code, rest)


def _may_be_amount(code: float, rest: np.ndarray) -> bool:
    """A long tail can reach 999. So can prices, or their refunds: those that end in 9, or a few in uneven steps."""
    above, steps = rest[rest > 0], np.diff(np.unique(rest))
    if not len(above):
        return False
    are_prices = np.mean(np.floor(above) % 10 == 9) > 0.5 or (len(steps) < min(FEW, len(rest) / 2) and steps.max() > 2)
    in_tail = 0 < code <= above.max() * max(2, above.max() / np.median(above))
    return in_tail or (are_prices and abs(code) < OUT_OF_SCALE * above.max())


def plain_codes(column: Column, may_be_classes: bool = False) -> list[float]:
    """Beside the classes 1, 2 and 3, 99 may be one more."""
    codes = [code for code, is_plain in suspects(column) if is_plain]
    if codes and may_be_classes and len(np.unique(column.known)) <= FEW:
        return [code for code in codes if code < 0]
    return codes


def new_codes(low: float, high: float) -> list[float]:
    """Those that would stand apart from training values of this range. A row's fate must not depend on other rows."""
    gaps = np.maximum(low - USUAL_CODES, USUAL_CODES - high)
    far = (gaps > FAR_IF_NEW * (high - low)) & (np.abs(USUAL_CODES) >= max(SMALL, 2 * high, -2 * low))
    return USUAL_CODES[far | ((USUAL_CODES <= -999) & (low >= 0))].tolist()


def without_codes(column: Column, codes: Collection[float], not_missing: list[str], is_target: bool) -> Column:
    if not codes or not (cells := np.isin(column.values, [form for form in CODES if CODES[form] in codes])).any():
        return replace(column, codes=[])
    values, notes = column.values.copy(), list(column.notes)
    kept = sentinels_in(declared_missing(not_missing))
    found = [form for form in np.unique(values[cells]).tolist() if CODES[form] not in kept]
    for form in found:
        text, cells = number_text(CODES[form]), values == form
        values[cells] = np.nan
        has = f"Column {quoted(column.name)} has {text} in {count(int(cells.sum()), 'cell')}, which stands apart"
        keep = f"To use it as a number, give {flag('not-missing', text)}."
        if is_target and cells.sum() > max(REPEATED, MOST_OF_A_TARGET * len(column.known)):
            raise UserError(
                f"{has}. If it stands for no value, give {flag('missing', text)} to drop those rows. {keep}"
            )
        notes.append(f"{has} and is counted as missing. {keep}")
    return replace(column, values=values, notes=notes, codes=[CODES[form] for form in found])
