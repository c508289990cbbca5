"""Delimited text that Arrow cuts just as Python's csv module does, and several times as fast."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fairtrial.data.formats.grid import bytes_of, trimmed
from fairtrial.data.formats.limits import check_line_length, check_shape
from fairtrial.errors import UserError

CHARACTERS_PER_PIECE = 1 << 20
CHARACTERS_PER_COLUMN = 200  # in a piece of a wide table, as Arrow keeps an array for each column of each piece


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
    tables, written, rows = [], [], 0
    try:
        for piece in pieces_of(text, max(CHARACTERS_PER_PIECE, CHARACTERS_PER_COLUMN * width)):
            whole = pa.array([f"\n{piece}\n"], pa.string())  # At the very start, Arrow would drop a byte order mark.
            if quote in piece and not pc.match_substring_regex(whole, plain_quotes)[0].as_py():
                return None
            reading = csv.ReadOptions(use_threads=False, block_size=whole.nbytes, column_names=names)
            tables.append(csv.read_csv(whole.buffers()[2], reading, parsing, as_text))
            written.append(np.diff(np.flatnonzero(bytes_of(whole) == ord("\n"))) > 1)
            check_shape(rows := rows + len(tables[-1]), width)
    except (pa.ArrowInvalid, UserError):  # The csv module may read it, and otherwise finds the first fault.
        return None
    if rows == 0:
        return None
    columns = pa.concat_tables(tables).columns
    tables.clear()
    return [trimmed(columns.pop(0).combine_chunks()) for _ in names], np.flatnonzero(np.concatenate(written)) + 1
