"""Delimited text that Arrow cuts just as Python's csv module does, and several times as fast."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fairtrial.errors import UserError
from fairtrial.tables.formats.grid import bounds_of, bytes_of, trimmed
from fairtrial.tables.formats.limits import check_line_length, check_shape

CHARACTERS_PER_PIECE = 1 << 20
CHARACTERS_PER_COLUMN = 1000  # in a piece of a wide table, as each column of each piece takes some time


class GrowingColumn:
    """Joining a column's pieces at the end would take twice the memory."""

    def __init__(self) -> None:
        self.bounds, self.content = bytearray(np.int32(0).tobytes()), bytearray()

    def extend(self, cells: pa.ChunkedArray) -> None:
        for chunk in cells.chunks:
            self.bounds += (bounds_of(chunk)[1:] + len(self.content)).data
            self.content += bytes_of(chunk).data

    def as_array(self, rows: int) -> pa.StringArray:
        return pa.StringArray.from_buffers(rows, pa.py_buffer(self.bounds), pa.py_buffer(self.content))


def pieces_of(text: str, size: int = CHARACTERS_PER_PIECE) -> Iterator[str]:
    """Runs of whole lines, without the last line's end."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + size)
        stop = len(text) if stop < 0 else stop
        check_line_length(stop - start - size)
        yield text[start:stop]
        start = stop + 1


def cut_if_regular(text: str, delimiter: str, quote: str, width: int) -> tuple[list[pa.StringArray], np.ndarray] | None:
    """The columns and each row's line, if every line is empty or one whole row of this width."""
    # Each cell that opens a quote does so at its very start, and closes it at its very end, on the same line.
    cell = rf"(?:{quote}(?:[^{quote}\n]|{quote}{quote})*{quote}| *(?:[^ {quote}{delimiter}\n][^{delimiter}\n]*)?)"
    plain_quotes = rf"^{cell}(?:[{delimiter}\n]{cell})*$"
    names = [str(number) for number in range(width)]
    parsing = csv.ParseOptions(delimiter=delimiter, quote_char=quote)
    as_text = csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string()))
    columns = [GrowingColumn() for _ in names]
    written, rows = [], 0
    try:
        for piece in pieces_of(text, max(2 * CHARACTERS_PER_PIECE, CHARACTERS_PER_COLUMN * width)):
            whole = pa.array([f"\n{piece}\n"], pa.string())  # At the very start, Arrow would drop a byte order mark.
            if quote in piece and not pc.match_substring_regex(whole, plain_quotes)[0].as_py():
                return None
            reading = csv.ReadOptions(use_threads=False, block_size=whole.nbytes, column_names=names)
            table = csv.read_csv(whole.buffers()[2], reading, parsing, as_text)
            lengths = np.diff(np.flatnonzero(bytes_of(whole) == ord("\n"))) - 1
            check_line_length(lengths.max())
            check_shape(rows := rows + len(table), width)
            written.append(lengths > 0)
            for column, cells in zip(columns, table.columns, strict=True):
                column.extend(cells)
    except (pa.ArrowInvalid, UserError):  # The csv module may read it, and otherwise finds the first fault.
        return None
    if rows == 0:
        return None
    return [trimmed(columns.pop(0).as_array(rows)) for _ in names], np.flatnonzero(np.concatenate(written)) + 1
