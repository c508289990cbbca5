"""Where the column names are, if there are any, and where the data begins."""

import re
from collections import Counter
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fairtrial.errors import UserError
from fairtrial.tables.formats.grid import Grid
from fairtrial.tables.formats.spelling import folded, looks_like_number
from fairtrial.tables.reading.dates import looks_like_date
from fairtrial.tables.reading.numbers import ALWAYS_MISSING, INFINITIES, MISSING_AMONG_NUMBERS, parse_numbers
from fairtrial.wording import quoted

ROWS_JUDGED = 200
CELLS_JUDGED = 200_000
MOST_TITLE_ROWS = 60
UNIT = re.compile(r"[(\[].*[)\]]|[^\s\d]\S{0,5}|units?|years|\S+/\S+")
RULE = re.compile(r"[-=_:+]{3,}")


class Shape(IntEnum):
    EMPTY = 0
    MISSING = 1
    NUMBER = 2
    DATE = 3
    WORD = 4


def shape_of(cell: str, missing: set[str]) -> Shape:
    if not cell:
        return Shape.EMPTY
    if looks_like_number(cell):
        return Shape.NUMBER
    if cell in ALWAYS_MISSING or cell in missing or cell.lower() in MISSING_AMONG_NUMBERS or cell.lower() in INFINITIES:
        return Shape.MISSING
    return Shape.DATE if looks_like_date(cell) else Shape.WORD


class Layout(NamedTuple):
    header: int | None  # the row of names
    start: int  # the first row of data


class Top:
    """The first rows of a grid that has no empty rows. Their later half shows what data looks like."""

    def __init__(self, grid: Grid, missing: set[str]) -> None:
        self.grid = grid
        self.rows = grid.texts(0, min(ROWS_JUDGED, max(30, CELLS_JUDGED // len(grid.columns))))
        self.shapes = np.array([[shape_of(cell, missing) for cell in row] for row in self.rows])
        self.filled = (self.shapes != Shape.EMPTY).sum(axis=1)
        body = self.shapes[len(self.rows) // 2 :]
        numbers, dates, words = ((body == shape).sum(axis=0) for shape in (Shape.NUMBER, Shape.DATE, Shape.WORD))
        self.expected = np.where(numbers > dates, Shape.NUMBER, Shape.DATE)
        self.typed = numbers + dates > 2 * words  # the columns in which a word stands out
        self.usual_filled = np.median((body != Shape.EMPTY).sum(axis=1))
        self.usual_width = None if grid.widths is None else np.median(grid.widths[len(body) // 2 : len(self.rows)])
        self.counts = [Counter(column) for column in zip(*self.rows, strict=True)]

    def count(self, row: int, shape: Shape) -> int:
        return int((self.shapes[row, self.typed] == shape).sum())

    def is_wide(self, row: int) -> bool:
        return self.filled[row] >= max(0.6 * self.usual_filled, min(2, self.usual_filled)) or self.has_index_gap(row)

    def has_index_gap(self, row: int) -> bool:
        """pandas leaves its index column without a name."""
        return len(self.rows[row]) == 2 and not self.rows[row][0]

    def fits_data(self, row: int) -> bool:
        shapes = self.shapes[row, self.typed]
        return bool(np.all((shapes == self.expected[self.typed]) | (shapes <= Shape.MISSING)))

    def is_short(self, row: int) -> bool:
        return self.grid.widths is not None and self.grid.widths[row] < self.usual_width

    def before_gap(self, row: int) -> bool:
        """Whether an empty row follows, in a file that does not have one after every row."""
        steps = np.diff(self.grid.lines[: len(self.rows)])
        return row < len(steps) and steps[row] > np.median(steps[len(steps) // 2 :])

    def repeats(self, row: int) -> np.ndarray:
        """For each column of words that repeat, whether this row's word occurs again."""
        copies = self.rows.count(self.rows[row]) if self.count(row, Shape.WORD) else 1
        columns = zip(self.rows[row], self.counts, self.typed, strict=True)
        few = len(self.rows) / 2 + 1
        again = [counts[cell] > copies for cell, counts, typed in columns if cell and not typed and len(counts) <= few]
        return np.array(again, dtype=bool)

    def has_names(self, row: int) -> bool:
        words = self.count(row, Shape.WORD)
        others = self.count(row, Shape.NUMBER) + self.count(row, Shape.DATE)
        repeats = self.repeats(row)
        return self.is_wide(row) and words > others and words + (~repeats).sum() > repeats.sum()

    def is_subheading(self, row: int) -> bool:
        """Whether the row below the names has units, or a rule of dashes, in place of data."""
        if row + 1 >= len(self.rows):
            return False
        cells = [cell for cell, name in zip(self.rows[row], self.rows[row - 1], strict=True) if cell not in ("", name)]
        if cells and all(RULE.fullmatch(cell) for cell in cells):
            return True
        words = self.count(row, Shape.WORD)
        unlike_data = words >= 2 or (words == 1 and self.typed.sum() >= 2 and not self.repeats(row).any())
        return unlike_data and not self.count(row, Shape.NUMBER) and all(UNIT.fullmatch(cell) for cell in cells)

    def is_title(self, row: int) -> bool:
        if self.is_wide(row) and not self.before_gap(row):
            return False
        lone_word = self.filled[row] == 1 and self.shapes[row].max() >= Shape.DATE and not self.repeats(row).any()
        sparse = not self.is_wide(row) and (lone_word or not self.fits_data(row) or not self.typed.any())
        return self.is_short(row) or (sparse and not self.repeats(row).any())


def find_layout(grid: Grid, header: bool | int | None, target: str | None, missing: set[str]) -> Layout:
    if header is not None and not isinstance(header, bool):
        if header not in grid.lines:
            raise UserError(f"--header={header} points to a {grid.unit} that is empty or past the end of the file.")
        row = int(np.searchsorted(grid.lines, header))
        below = Top(grid.take(np.arange(row, len(grid.lines))[:ROWS_JUDGED]), missing)
        return Layout(row, row + 1 + below.is_subheading(1))
    top = Top(grid, missing)
    first = next((row for row in range(len(top.rows)) if not top.is_title(row)), 0)
    if header is False:
        return Layout(None, first)
    if layout := names_over_numbers(top, target):
        return layout
    return Layout(first, first + 1) if header or is_header(top, first, target) else Layout(None, first)


def names_over_numbers(top: Top, target: str | None) -> Layout | None:
    """The usual header: words above columns of numbers or dates, before the first full row of data."""
    candidates = []
    for row in range(min(MOST_TITLE_ROWS, max(1, len(top.rows) - 1))):
        if top.has_names(row):
            candidates.append(row)
        elif top.fits_data(row) and top.filled[row] >= top.usual_filled and not top.before_gap(row):
            break
    if not candidates:
        return None

    def opens_a_preamble(row: int) -> bool:
        """Lines such as `Station,Oslo` and `Year,2020` come before the names."""
        following = next((other for other in candidates if other > row), row)
        return following > row + 1 and not any(map(top.fits_data, range(row + 1, following)))

    def merit(row: int) -> tuple[bool, bool, int, bool, bool]:
        comment = top.rows[row][0].startswith("# ")
        in_table = (top.shapes[row] != Shape.EMPTY) & (top.shapes[row + 1 :] != Shape.EMPTY).any(axis=0)
        names_target = mentions(top.rows[row], target)
        return names_target, not comment, in_table.sum(), not top.before_gap(row), not opens_a_preamble(row)

    best = max(candidates, key=merit)
    below = best + 1
    if top.is_subheading(below):
        return Layout(best, below + 1)
    if below not in candidates or top.count(below, Shape.WORD) < 2 or top.count(below, Shape.NUMBER):
        return Layout(best, below)
    raise UserError(
        f"Both {top.grid.place(best)} ({quoted(top.rows[best][-1])}) and {top.grid.place(below)} "
        f"({quoted(top.rows[below][-1])}) look like column names. "
        f"Give --header={top.grid.lines[below]} to take the second, or delete it."
    )


def mentions(row: list[str], target: str | None) -> bool:
    return target is not None and not target.isdecimal() and folded(target) in map(folded, row)


def is_header(top: Top, row: int, target: str | None) -> bool:
    """Judge a first row that has no clear run of names above numbers."""
    repeats = top.repeats(row)
    if mentions(top.rows[row], target) or (not repeats.any() and numbers_are_names(top, row)):
        return True
    if not top.typed.any():
        return not repeats.any() or repeats.mean() < 0.5
    words = np.flatnonzero(top.typed & (top.shapes[row] == Shape.WORD))
    if len(words) == 0 or repeats.any():
        return False
    raise UserError(
        f"It is unclear whether {top.grid.place(row)} holds column names: it has numbers, but also "
        f"{quoted(top.rows[row][words[0]])} above a column of numbers. Give --header=true or --header=false."
    )


def numbers_are_names(top: Top, row: int) -> bool:
    """Years, wavelengths or 0, 1, 2, …: a rising or falling run that is unlike the numbers below it."""
    columns = np.flatnonzero(top.typed & (top.shapes[row] == Shape.NUMBER))
    if len(columns) == 0 or row + 1 == len(top.rows):
        return False
    cells = pa.array([each[column] for each in top.rows[row:] for column in columns], pa.string())
    values = np.fmin(parse_numbers(cells, "."), parse_numbers(cells, ",")).reshape(-1, len(columns))
    names, below = values[0], values[1:]
    steps = np.diff(names)
    if not (np.all(steps > 0) or np.all(steps < 0)):
        return False
    whole = np.all(names == np.round(names))
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    far = np.maximum(low - names, names - high) > (high - low) / 2
    if whole and names[0] in (0, 1) and len(names) >= 3 and np.all(steps == 1):
        return len(names) >= 5 or bool(far.any() or np.mean(np.abs(below - np.round(below)) > 0) > 0.3)
    years = whole and np.all((names >= 1800) & (names <= 2200))
    return bool(far.mean() > 0.5 and (years or len(names) >= 4))
