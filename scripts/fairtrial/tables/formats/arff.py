"""Weka's ARFF, dense and sparse.

liac-arff is no use here: it refuses dates, comments after values, values separated by spaces and unquoted values that
hold one, and it truncates `integer` attributes.
"""

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtrial.errors import UserError
from fairtrial.tables.formats.grid import Cells, Grid, as_numpy, columns_of
from fairtrial.tables.formats.limits import BYTES_PER_CELL, check_shape, check_unpacked
from fairtrial.wording import count, quoted

START = re.compile(r"(?:\s|%.*\n)*+@(relation|attribute)\s", re.IGNORECASE)
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
VALUE = re.compile(rf"(?:^|,)\s*((?:{QUOTED})(?=\s*(?:,|$))|[^,]*)")
SPACED_VALUE = re.compile(rf"{QUOTED}|[^\s,]+")
SPARSE_VALUE = re.compile(rf"\s*(\d{{1,9}})\s+({QUOTED}|[^,]+?)\s*(?:,|$)")
BEFORE_COMMENT = re.compile(rf"(?:{QUOTED}|[^%]|(?<=\S)%(?=\s*(?:[,}}]|$)))*+")  # 50% is a value
ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
NUMERIC_TYPES = {"numeric", "real", "integer"}
# Java's letters for the fields of a date. A run of one letter means what the longest entry that it starts with does.
DATE_FIELDS = {
    **{"y": "%Y", "yy": "%y", "yyy": "%Y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j", "E": "%a"},
    **{"EEEE": "%A", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f", "Z": "%z", "X": "%z", "z": "%Z"},
}
DATE_PART = re.compile(r"'([^']*)'|([a-zA-Z])\2*")


@dataclass
class Attribute:
    name: str
    numeric: bool
    levels: list[str] | None
    date_pattern: str = ""  # as Java writes them


def is_arff(text: str) -> bool:
    return bool(START.match(text))


def read_arff(text: str, packed: int) -> Grid:
    check_shape(text.count("\n"), 1)
    lines = [(number, line) for number, raw in enumerate(text.split("\n"), start=1) if (line := without_comment(raw))]
    start = next((index for index, (_, line) in enumerate(lines) if line.lower() == "@data"), None)
    if start is None:
        raise UserError("The ARFF file has no @data line. It may be cut short.")
    attributes = [parse_attribute(*line) for line in lines[:start] if not line[1].lower().startswith("@relation")]
    data = lines[start + 1 :]
    check_shape(len(data), len(attributes))
    # A sparse row omits zeros, and a nominal attribute's zero is its first level.
    zeros = [attribute.levels[0] if attribute.levels else "0" for attribute in attributes]
    sparse_rows = sum(line.startswith("{") for _, line in data)
    check_unpacked(sparse_rows * sum(max(BYTES_PER_CELL, len(zero)) for zero in zeros), packed)
    columns, _ = columns_of(
        sparse_row(number, line, zeros) if line.startswith("{") else dense_row(number, line, len(zeros))
        for number, line in data
    )
    grid = Grid([], np.array([number for number, _ in data]), names=[each.name for each in attributes], form="ARFF")
    for attribute, column in zip(attributes, columns, strict=False):
        if attribute.levels is not None:
            column = among_levels(column, attribute.name, attribute.levels, grid)
        if attribute.date_pattern:
            column = iso_dates(column, attribute.date_pattern)
        stored = np.ones(len(column), dtype=bool) if attribute.numeric else None
        grid.columns.append(Cells(column, stored, nominal=attribute.levels is not None))
    return grid


def without_comment(line: str) -> str:
    if "%" in line and (kept := BEFORE_COMMENT.match(line)):
        return kept[0].strip()
    return line.strip()


def unquoted(value: str) -> str:
    """Empty if the value is missing."""
    value = value.strip()
    if len(value) < 2 or value[0] != value[-1] or value[0] not in "'\"":
        return "" if value == "?" else value
    if "\\" not in value:
        return value[1:-1]
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), value[1:-1])


def values_in(text: str) -> list[str]:
    if "'" not in text and '"' not in text and "?" not in text:
        return text.split(",")
    return [unquoted(value) for value in VALUE.findall(f" {text}")]


def parse_attribute(number: int, line: str) -> Attribute:
    if declared := ATTRIBUTE.fullmatch(line):
        name, kind = unquoted(declared[1]), declared[2]
        if kind.startswith("{") and kind.endswith("}"):
            return Attribute(name, False, [level.strip() for level in values_in(kind[1:-1])])
        if (word := re.split(r"\W", kind.lower())[0]) in {*NUMERIC_TYPES, "string", "date"}:
            return Attribute(name, word in NUMERIC_TYPES, None, unquoted(kind[4:]) if word == "date" else "")
    raise UserError(f"Line {number} ({quoted(line)}) does not declare a numeric, nominal, string or date attribute.")


def dense_row(number: int, line: str, width: int) -> list[str]:
    values = values_in(line)
    if len(values) == width:
        return values
    if len(spaced := SPACED_VALUE.findall(line)) == width and (len(values) == 1 or line.endswith(",")):
        return [unquoted(value) for value in spaced]
    raise UserError(f"Line {number} has {count(len(values), 'value')}, but {width} attributes are declared.")


def sparse_row(number: int, line: str, zeros: list[str]) -> list[str]:
    row, body, position = zeros.copy(), line[1:-1].strip(), 0
    while (pair := SPARSE_VALUE.match(body, position)) and int(pair[1]) < len(row):
        row[int(pair[1])] = unquoted(pair[2])
        position = pair.end()
    if position < len(body) or not line.endswith("}") or re.search(r"}\s*,\s*{[\d.\s]+}$", line):
        raise UserError(
            f"Line {number} ({quoted(line)}) is not a sparse row: that is {{index value, …}}, "
            f"with indices from 0 to {len(row) - 1} and no weight."
        )
    return row


def among_levels(column: pa.StringArray, name: str, levels: list[str], grid: Grid) -> pa.StringArray:
    """A quoted '?' is a level if it is declared as one, and otherwise missing."""
    declared = as_numpy(pc.is_in(column, pa.array([*levels, "?", ""])))
    if not declared.all():
        row = int(declared.argmin())
        raise UserError(
            f"The value {quoted(column[row].as_py())} on {grid.place(row)} is not among the levels declared for "
            f"{quoted(name)}. Correct it, or add it to the @attribute line."
        )
    return column if "?" in levels else pc.if_else(pc.equal(column, "?"), "", column)


def iso_dates(column: pa.StringArray, pattern: str) -> pa.StringArray:
    """Cells that do not follow the pattern stay as they are written, and so do those with no year."""

    def directive(part: re.Match[str]) -> str:
        if part[1] is not None:
            return part[1] or "'"
        return DATE_FIELDS.get(max(filter(part[0].startswith, DATE_FIELDS), key=len, default=""), part[0])

    def iso(cell: str) -> str:
        try:
            return str(datetime.strptime(cell, form)).removesuffix(" 00:00:00")
        except (ValueError, re.error):  # The latter is for a pattern that has a field twice.
            return cell

    form, coded = DATE_PART.sub(directive, pattern), column.dictionary_encode()
    if "%y" not in form.lower():
        return column
    return pa.array(map(iso, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
