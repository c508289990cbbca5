"""Excel workbooks, xlsx and xls."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fairtrial.data.readers.content import FORMATS
from fairtrial.data.readers.grid import Cells, Grid, columns_of
from fairtrial.data.readers.limits import BYTES_PER_CELL, check_shape, check_unpacked
from fairtrial.data.readers.names import folded
from fairtrial.data.readers.numbers import number_text
from fairtrial.data.readers.sheet_marks import Marks, xls_marks, xlsx_marks
from fairtrial.data.readers.wording import listed, quoted
from fairtrial.errors import UserError, nearest_hint

XLSX_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
ROWS_SEARCHED_FOR_TARGET = 30


@dataclass
class Sheet:
    name: str
    visible: bool
    rows: Callable[[], Iterable[Sequence[Any]]]
    marks: Callable[[], Marks]


def read_workbook(content: bytes, packed: int, wanted: str | None, target: str | None) -> Grid:
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles and extensions that it skips
            sheets = xlsx_sheets(content, packed) if content.startswith(XLSX_SIGNATURE) else xls_sheets(content)
            if wanted is not None:
                return read_sheet(sheet_called(wanted, sheets), packed)
            return likeliest_table([sheet for sheet in sheets if sheet.visible] or sheets, packed, target)
    except UserError:
        raise
    except Exception as error:  # a damaged workbook can fail anywhere in the zip, XML and Excel libraries
        raise UserError(
            f"The workbook cannot be read ({quoted(str(error))}). It may be damaged or have a password. "
            "Save it again as xlsx or CSV."
        ) from error


def sheet_called(wanted: str, sheets: list[Sheet]) -> Sheet:
    for sheet in sheets:
        if folded(sheet.name) == folded(wanted):
            return sheet
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return sheets[int(wanted) - 1]
    names = [sheet.name for sheet in sheets]
    raise UserError(
        f"There is no sheet {quoted(wanted)}. {nearest_hint(wanted, names)} The sheets are {listed(names, 20)}."
    )


def likeliest_table(sheets: list[Sheet], packed: int, target: str | None) -> Grid:
    """The first sheet at least half as full as the fullest, among those that mention the target if any does."""
    grids = {sheet.name: grid for sheet in sheets if (grid := read_sheet(sheet, packed)).columns}
    if not grids:
        raise UserError("The workbook is empty.")
    candidates = [name for name, grid in grids.items() if target and mentions(grid, target)] or list(grids)
    sizes = {name: grids[name].filled().sum() for name in candidates}
    chosen = next(name for name in candidates if sizes[name] >= max(sizes.values()) / 2)
    if others := [name for name in grids if name != chosen]:
        grids[chosen].notes.append(f"Read sheet {quoted(chosen)}, not {listed(others)}. Choose another with --sheet.")
    return grids[chosen]


def mentions(grid: Grid, name: str) -> bool:
    return any(folded(cell) == folded(name) for row in grid.texts(0, ROWS_SEARCHED_FOR_TARGET) for cell in row)


def read_sheet(sheet: Sheet, packed: int) -> Grid:
    lines: list[int] = []
    is_number: list[bool] = []
    marks = sheet.marks()

    def bounded_rows() -> Iterator[Sequence[Any]]:
        spanned = 0
        for line, row in enumerate(sheet.rows(), start=1):
            spanned += len(row)  # a far-off cell costs a few bytes of XML, and thousands of empty cells here
            check_shape(line, 1)
            check_unpacked(spanned, packed)
            yield row

    def rows() -> Iterator[list[str]]:
        characters = widest = 0
        for line, row in enumerate(marks.applied(bounded_rows()), start=1):
            if row:
                texts = [cell_text(cell) for cell in row]
                characters += sum(map(len, texts))
                widest = max(widest, len(row))
                lines.append(line)
                is_number.extend([type(cell) in (int, float) for cell in row])
                # Shared strings make a sheet far larger than its XML.
                check_unpacked(characters + BYTES_PER_CELL * len(lines) * widest, packed)
                yield texts

    columns, widths = columns_of(rows())
    stored = np.zeros((len(lines), len(columns)), dtype=bool)
    stored[np.arange(len(columns)) < widths[:, None]] = is_number
    cells = [Cells(text, stored[:, index]) for index, text in enumerate(columns)]
    return Grid(
        cells, np.array(lines), unit="row", form=f"sheet {quoted(sheet.name)} of a workbook", notes=marks.notes()
    )


def cell_text(cell: Any) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        return number_text(cell)
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def xlsx_sheets(content: bytes, packed: int) -> list[Sheet]:
    import openpyxl

    archive = zipfile.ZipFile(io.BytesIO(content))
    members = archive.infolist()
    index = next((member for member in members if member.filename.endswith("workbook.xml")), None)
    if index is None:
        raise UserError(f"This is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx or CSV. {FORMATS}")
    # zipfile never yields more than the size that a member declares.
    check_unpacked(sum(member.file_size for member in members), packed)
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs declare a wrong extent, which would cut the table short
    awaits_calculation = bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(index)))

    def marks(sheet: Any) -> Marks:
        return xlsx_marks(archive.read(sheet._worksheet_path), awaits_calculation)

    return [
        Sheet(
            sheet.title,
            sheet.sheet_state == "visible",
            partial(sheet.iter_rows, values_only=True),
            partial(marks, sheet),
        )
        for sheet in book.worksheets
    ]


def xls_sheets(content: bytes) -> list[Sheet]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), ragged_rows=True, formatting_info=True)

    def value(cell: Any) -> Any:
        match cell.ctype:
            case xlrd.XL_CELL_EMPTY | xlrd.XL_CELL_BLANK:
                return None
            case xlrd.XL_CELL_DATE:
                return xlrd.xldate_as_datetime(cell.value, book.datemode)
            case xlrd.XL_CELL_BOOLEAN:
                return bool(cell.value)
            case xlrd.XL_CELL_ERROR:
                return xlrd.error_text_from_code[cell.value]
        return cell.value

    def rows(sheet: Any) -> Iterator[list[Any]]:
        return ([value(cell) for cell in row] for row in sheet.get_rows())

    return [
        Sheet(sheet.name, sheet.visibility == 0, partial(rows, sheet), partial(xls_marks, sheet))
        for sheet in book.sheets()
    ]
