"""A file's cells. Text files and workbooks give them as text, so that one set of rules judges them all."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtrial.tables.formats.limits import check_shape
from fairtrial.tables.formats.spelling import FULL_WIDTH

# Spaces of every width, and the invisible marks that come along with pasted text.
PADDING = " \t\r\n\v\f\xa0\u1680\u202f\u205f\u3000\ufeff\u2060" + "".join(map(chr, range(0x2000, 0x2010)))
CELLS_PER_BATCH = 500_000


@dataclass
class Cells:
    text: pa.StringArray  # trimmed; "" is an empty cell
    stored_as_number: np.ndarray | None = None  # such cells have a decimal point, whatever typed text has
    nominal: bool = False  # the file itself declares these to be categories

    def take(self, rows: np.ndarray | slice) -> Self:
        stored = None if self.stored_as_number is None else self.stored_as_number[rows]
        text = starting_at_zero(self.text[rows]) if isinstance(rows, slice) else self.text.take(rows)
        return replace(self, text=text, stored_as_number=stored)


@dataclass
class Grid:
    columns: list[Cells]
    lines: np.ndarray  # where each row is in the file, from 1
    unit: str = "line"  # what those numbers count
    names: list[str] | None = None  # None while the header is still among the rows
    widths: np.ndarray | None = None  # delimited text: the fields that each line has
    delimiter: str | None = None
    form: str = ""  # how the file was read, in words
    notes: list[str] = field(default_factory=list)
    is_typed: bool = False  # Its columns declare their types, and every row is data.

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(
            self,
            columns=[column.take(rows) for column in self.columns],
            lines=self.lines[rows],
            widths=None if self.widths is None else self.widths[rows],
        )

    @cached_property
    def filled(self) -> np.ndarray:
        """Rows x columns: which cells are not empty."""
        return np.array([~is_empty(column.text) for column in self.columns]).T

    def texts(self, start: int, stop: int) -> list[list[str]]:
        by_column = [column.text[start:stop].to_pylist() for column in self.columns]
        return [list(row) for row in zip(*by_column, strict=True)]

    def cell(self, name: str, row: int) -> str:
        return self.columns[(self.names or []).index(name)].text[row].as_py()

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def places(self, rows: Sequence[int] | np.ndarray) -> str:
        if len(rows) == 1:
            return self.place(rows[0])
        rest = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
        return f"{self.unit}s {', '.join(str(self.lines[row]) for row in rows[:5])}{rest}"


def as_numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def trimmed(text: pa.Array) -> pa.StringArray:
    """Without padding, and with full-width digits and letters as ordinary ones."""
    text = text.fill_null("") if text.null_count else text
    if bytes_of(text).view(np.int8).min(initial=127) > ord(" "):  # As signed bytes, those beyond ASCII are negative.
        return text
    if may_contain(text, b"\xef\xbc", b"\xef\xbd"):
        text = pa.array([cell.translate(FULL_WIDTH) for cell in text.to_pylist()], pa.string())
    return pc.utf8_trim(text, PADDING)


def respelled_unless(text: pa.StringArray, pattern: str, respell: Callable[[str], str]) -> pa.StringArray:
    """Spares the cells that match the pattern a slow function that would not change them."""
    others = pc.invert(pc.match_substring_regex(text, pattern))
    if not others.true_count:
        return text
    return pc.replace_with_mask(text, others, pa.array(map(respell, text.filter(others).to_pylist()), pa.string()))


def may_contain(text: pa.StringArray, *pieces: bytes) -> bool:
    """A quick look at the bytes of all cells at once. False is certain."""
    content = bytes_of(text).tobytes()
    return any(piece[0] in content and piece in content for piece in pieces)  # one byte is found far sooner


def starting_at_zero(text: pa.StringArray) -> pa.StringArray:
    """A slice with no nulls as an array of its own, on the same bytes. Older Arrows' `if_else` garbles slices."""
    bounds = bounds_of(text)
    return pa.StringArray.from_buffers(len(text), pa.py_buffer(bounds - bounds[0]), pa.py_buffer(bytes_of(text)))


def with_nulls(text: pa.StringArray, nulls: np.ndarray) -> pa.StringArray:
    """For text that has none yet. Unlike `if_else`, this copies no cell."""
    valid = pa.array(np.append(np.zeros(text.offset, bool), ~nulls)).buffers()[1]
    return pa.Array.from_buffers(text.type, len(text), [valid, *text.buffers()[1:]], offset=text.offset)


def is_empty(text: pa.StringArray) -> np.ndarray:
    bounds = bounds_of(text)
    return bounds[1:] == bounds[:-1]


def is_among(text: pa.StringArray, spellings: Collection[str]) -> np.ndarray:
    """For text with no nulls. Plain numbers are not searched for words, whose bytes are higher."""
    possible = spelled_up_to(frozenset(spellings), int(bytes_of(text).max(initial=0)))
    return is_empty(text) if possible == [""] else as_numpy(pc.is_in(text, pa.array(possible, pa.string())))


@lru_cache
def spelled_up_to(spellings: frozenset[str], highest_byte: int) -> list[str]:
    return [spelling for spelling in spellings if max(spelling.encode(), default=0) <= highest_byte]


def bytes_of(text: pa.StringArray) -> np.ndarray:
    """Those of all its cells, not copied. A null cell may have some too."""
    bounds = bounds_of(text)
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)[bounds[0] : bounds[-1]]


def bounds_of(text: pa.StringArray) -> np.ndarray:
    """Where each cell's bytes start, and where the last one's end."""
    if len(text) == 0:
        return np.zeros(1, np.int32)
    return np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset)


def columns_of(rows: Iterable[Sequence[str]]) -> tuple[list[pa.StringArray], np.ndarray]:
    """Rows of any lengths as columns padded with empty cells, and the length of each row."""
    batches = []
    widths: list[int] = []
    cells: list[str] = []
    done = widest = 0

    def close_batch() -> None:
        nonlocal done, widest
        lengths = np.array(widths[done:], dtype=np.int64)
        done, widest = len(widths), max(widest, int(lengths.max(initial=0)))
        check_shape(done, widest)
        batches.append((trimmed(pa.array([*cells, ""], pa.string())), np.cumsum(lengths) - lengths, lengths))
        cells.clear()

    for row in rows:
        widths.append(len(row))
        cells += row
        if len(cells) >= CELLS_PER_BATCH:
            close_batch()
    close_batch()

    columns = [
        pa.concat_arrays(
            [flat.take(np.where(index < lengths, starts + index, len(flat) - 1)) for flat, starts, lengths in batches]
        )
        for index in range(widest)
    ]
    return columns, np.array(widths, dtype=np.int64)
