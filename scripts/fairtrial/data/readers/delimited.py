"""Delimited text: CSV and its relatives."""

import csv
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from fairtrial.data.readers.delimiter import (
    NAMES,
    SPACES,
    cut,
    detect_delimiter,
    masked,
    sample_lines,
    with_plain_spaces,
)
from fairtrial.data.readers.grid import Cells, Grid, columns_of
from fairtrial.data.readers.limits import MAX_BYTES, check_line_length, check_shape
from fairtrial.data.readers.wording import quoted
from fairtrial.errors import UserError

EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?=\n)', re.IGNORECASE)
LEADING_COMMENTS = re.compile(r"(?:#.*\n|[ \t]*\n)*+")
CHARACTERS_PER_PIECE = 1 << 20


class BrokenQuote(UserError):
    pass


def read_delimited(text: str, delimiter: str | None) -> Grid:
    if hint := EXCEL_HINT.match(text):
        delimiter, text = delimiter or hint[1], text[hint.end() :]
    check_shape(text.count("\n") - 1, 1)
    sample = sample_lines(text)
    if not sample:
        raise UserError("The file is empty.")
    delimiter = delimiter or detect_delimiter(sample)
    widths = sorted(len(cut(line, delimiter)) for line in sample)
    check_shape(1, widths[-1])
    text = without_leading_comments(text, delimiter, widths[len(widths) // 2])
    quote = "'" if has_single_quotes(sample, delimiter) and '"' not in text else '"'
    try:
        return parse(text, delimiter, quotechar=quote)
    except BrokenQuote:
        if f"\\{quote}" in text:
            return parse(text, delimiter, quotechar=quote, escapechar="\\")
        if delimiter == SPACES:
            raise
        spaces_after_quote = rf"{quote} +(?={re.escape(delimiter)}|$)"
        return parse(re.sub(spaces_after_quote, quote, text, flags=re.MULTILINE), delimiter, quotechar=quote)


def without_leading_comments(text: str, delimiter: str, width: int) -> str:
    """Blank the `#` lines at the top, but for those as wide as the table: NumPy's header, or rows such as #1,…."""
    block = LEADING_COMMENTS.match(text)
    if block is None or "#" not in block[0]:
        return text
    lines = block[0].split("\n")
    kept = [""] * len(lines)
    written = [index for index, line in enumerate(lines) if line.strip()]
    for index in reversed(written):
        line = lines[index]
        if index != written[-1] and line.startswith("# ") and lines[written[-1]].startswith("# "):
            break
        fitting = [form for form in (line.removeprefix("# "), line) if len(cut(masked(form), delimiter)) == width]
        if not fitting:
            break
        kept[index] = fitting[0] if delimiter == SPACES else line
    return "\n".join(kept) + text[block.end() :]


def has_single_quotes(sample: list[str], delimiter: str) -> bool:
    edge = re.escape(delimiter)
    cell = re.compile(rf"(^|{edge}) *'[^']*' *({edge}|$)")
    return bool(cell.search(sample[0])) or sum(bool(cell.search(line)) for line in sample) > len(sample) / 2


def lines_of(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        stop = text.find("\n", start + CHARACTERS_PER_PIECE)
        stop = len(text) if stop < 0 else stop
        check_line_length(stop - start - CHARACTERS_PER_PIECE)
        yield from [f"{line}\n" for line in text[start:stop].split("\n")]
        start = stop + 1


def parse(text: str, delimiter: str, **quoting: Any) -> Grid:
    lines = lines_of(text)
    if delimiter == SPACES:
        lines = (with_plain_spaces(line).strip() + "\n" for line in lines)
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True, **quoting)
    starts: list[int] = []
    notes: list[str] = []

    def rows() -> Iterator[list[str]]:
        line = 1
        try:
            for row in reader:
                if row:
                    starts.append(line)
                    if reader.line_num > line and not notes and swallows_rows(row, delimiter):
                        notes.append(
                            f"A quoted cell runs from line {line} to line {reader.line_num} and seems to hold whole "
                            "rows. Check for a stray quotation mark."
                        )
                    yield row
                line = reader.line_num + 1
        except csv.Error as error:
            shown = quoted(text.split("\n", line)[line - 1])
            raise BrokenQuote(
                f"Line {line} ({shown}) has a quotation mark that is not closed at the end of its cell. "
                "Close it, or double any quotation mark inside a quoted cell."
            ) from error

    columns, widths = columns_of(rows())
    return Grid(
        [Cells(column) for column in columns],
        np.array(starts),
        widths=widths,
        delimiter=delimiter,
        form=f"text separated by {NAMES.get(delimiter, quoted(delimiter))}",
        notes=notes,
    )


def swallows_rows(row: list[str], delimiter: str) -> bool:
    return delimiter != SPACES and any(
        "\n" in cell and cell.count(delimiter) == cell.count("\n") * (len(row) - 1) > 1 for cell in row
    )
