"""What a sheet has besides its values: merged cells, hidden rows and columns, and formulas never calculated."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from fairtrial.data.readers.grid import Grid
from fairtrial.data.readers.wording import flag, quoted
from fairtrial.errors import UserError

UNCALCULATED = "=(no value)"

# openpyxl tells none of this when it streams a sheet, and needs gigabytes when it does not.
TAG = rb"<(?:\w+:)?"
MERGED = re.compile(TAG + rb'mergeCell ref="([A-Z]{1,3})(\d+):\1(\d+)"')
HIDDEN = re.compile(TAG + rb'(?:row|col) [^<>]*\bhidden="(?:1|true)"')
FORMULA = re.compile(
    TAG + rb"c ([^<>]*+)>\s*" + TAG + rb"f\b[^<>]*+>(?:(?<!/>)[^<]*+<[^<>]*+>)?\s*(?:" + TAG + rb"v\b[^<>]*+>([^<]*))?"
)
ADDRESS = re.compile(rb'\br="([A-Z]{1,3})(\d+)"')


@dataclass
class Marks:
    """Lines count from 1, and columns from 0."""

    merged: list[tuple[int, int, int]]  # column, first line, last line
    hides: bool
    uncalculated: list[tuple[int, int]] = field(default_factory=list)  # column, line

    def applied(self, rows: Iterable[Sequence[Any]]) -> Iterator[list[Any]]:
        """The rows with each merged value in all of its rows, and without the empty cells that end them."""
        formulas, starts = defaultdict(list), defaultdict(list)
        for column, line in self.uncalculated:
            formulas[line].append(column)
        for column, first, last in self.merged:
            starts[first].append((column, last))
        running: dict[int, tuple[int, Any]] = {}
        for line, cells in enumerate(rows, start=1):
            row = list(cells) if line in formulas or cells.count(None) < len(cells) else []
            running = {column: merge for column, merge in running.items() if merge[0] >= line}
            patches = {column: value for column, (_, value) in running.items()} if row else {}
            for column, value in (patches | dict.fromkeys(formulas.get(line, []), UNCALCULATED)).items():
                row += [None] * (column + 1 - len(row))
                row[column] = value
            running |= {column: (last, row[column]) for column, last in starts.get(line, []) if column < len(row)}
            while row and row[-1] is None:
                row.pop()
            yield row

    def notes(self) -> list[str]:
        merged = "A cell that is merged over several rows gives its value to each of them."
        hidden = "The sheet has hidden or filtered rows or columns. They are read like the others."
        return [merged] * bool(self.merged) + [hidden] * self.hides


def xlsx_marks(xml: bytes, awaits_calculation: bool) -> Marks:
    from openpyxl.utils import column_index_from_string

    def column(letters: bytes) -> int:
        return column_index_from_string(letters.decode()) - 1

    formulas = FORMULA.findall(xml)
    # Libraries that write formulas store no result, or 0 with a request to calculate on opening.
    placeholders = awaits_calculation and all(value in (b"", b"0") for _, value in formulas)
    uncalculated = [
        (column(address[1]), int(address[2]))
        for attributes, value in formulas
        if (placeholders or not (value or b't="str"' in attributes)) and (address := ADDRESS.search(attributes))
    ]
    spans = [(column(letters), int(first), int(last)) for letters, first, last in MERGED.findall(xml)]
    return Marks(spans, bool(HIDDEN.search(xml)), uncalculated)


def xls_marks(sheet: Any) -> Marks:
    spans = [(left, top + 1, bottom) for top, bottom, left, right in sheet.merged_cells if right == left + 1]
    return Marks(spans, any(info.hidden for info in [*sheet.rowinfo_map.values(), *sheet.colinfo_map.values()]))


def check_calculated(grid: Grid, dropped: set[str]) -> None:
    for name, cells in zip(grid.names or [], grid.columns, strict=True):
        if name not in dropped and (row := cells.text.index(UNCALCULATED).as_py()) >= 0:
            raise UserError(
                f"Column {quoted(name)} has a formula on {grid.place(row)} whose result the file does not hold. "
                f"Open the workbook in a spreadsheet program and save it, or give {flag('drop', name)}."
            )
