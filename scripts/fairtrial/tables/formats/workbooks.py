"""Workbooks: xlsx, xls and ods."""

import datetime
import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fairtrial.errors import UserError, nearest_hint
from fairtrial.tables.formats.grid import Cells, Grid, may_contain, trimmed
from fairtrial.tables.formats.limits import BYTES_PER_CELL, check_shape, check_unpacked
from fairtrial.tables.formats.sheet_xml import UNCALCULATED, Unseen, Xlsx, look_over_ods
from fairtrial.tables.formats.spelling import folded, number_text
from fairtrial.wording import flag, listed, quoted

ZIP_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
ROWS_SEARCHED_FOR_TARGET = 30


@dataclass
class Contents:
    rows: list[list[Any]]  # from A1 on; "" is an empty cell
    merged: list[tuple[int, int, int]]  # column, first row and last row, from 0
    hides: bool


@dataclass
class Sheet:
    name: str
    visible: bool
    contents: Callable[[], Contents]


def read_workbook(content: bytes, packed: int, wanted: str | None, target: str | None) -> Grid:
    try:
        sheets = zipped_sheets(content, packed) if content.startswith(ZIP_SIGNATURE) else xls_sheets(content)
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
    contents = sheet.contents()
    lines = np.flatnonzero([row.count("") < len(row) for row in contents.rows])
    width = max(map(len, contents.rows), default=0)
    check_shape(len(contents.rows), width)
    check_unpacked(BYTES_PER_CELL * len(lines) * width, packed)
    table = np.full((len(lines), width), "", dtype=object)
    for row, line in zip(table, lines, strict=True):
        row[: len(contents.rows[line])] = contents.rows[line]
    for column, first, last in contents.merged:
        if first in lines and column < width:
            start, stop = np.searchsorted(lines, [first, last + 1])
            table[start:stop, column] = table[start, column]
    check_unpacked(sum(len(cell) for cell in table.flat if isinstance(cell, str)), packed)
    columns = [
        Cells(
            trimmed(pa.array(map(cell_text, cells), pa.string())),
            np.array([type(cell) in (int, float) for cell in cells], dtype=bool),
        )
        for cells in (table.T if len(lines) else [])
    ]
    notes = ["A cell that is merged over several rows gives its value to each of them."] * bool(contents.merged)
    notes += ["The sheet has hidden or filtered rows or columns. They are read like the others."] * contents.hides
    return Grid(columns, lines + 1, unit="row", form=f"sheet {quoted(sheet.name)} of a workbook", notes=notes)


def cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return number_text(cell)
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime.datetime) else str(cell)


def zipped_sheets(content: bytes, packed: int) -> list[Sheet]:
    archive = zipfile.ZipFile(io.BytesIO(content))
    index = next((name for name in archive.namelist() if name.endswith("workbook.xml")), None)
    if index is None and "content.xml" not in archive.namelist():
        raise UserError("This is a zip archive but no xlsx or ods workbook. Unpack it, or save it as xlsx or CSV.")
    check_unpacked(sum(member.file_size for member in archive.infolist()), packed)
    xlsx = Xlsx(archive, PurePosixPath(index)) if index else None
    ods = {} if xlsx else look_over_ods(archive.read("content.xml"), packed)
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))

    def contents(name: str) -> Contents:
        unseen = xlsx.look_over(name, packed) if xlsx else ods.get(name, Unseen())
        sheet = book.get_sheet_by_name(name)
        rows = sheet.to_python(skip_empty_area=False)
        for (row, column), text in unseen.texts.items():
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = text
        ranges = sheet.merged_cell_ranges or []
        merged = [(left, top, bottom) for (top, left), (bottom, right) in ranges if left == right]
        return Contents(rows, merged or unseen.merged, unseen.hides)

    return [
        Sheet(sheet.name, sheet.visible == SheetVisibleEnum.Visible, partial(contents, sheet.name))
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    ]


def xls_sheets(content: bytes) -> list[Sheet]:
    """By xlrd, as calamine tells neither of hidden cells nor of failed formulas, and an xls file has no XML to ask."""
    import xlrd

    book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), ragged_rows=True, formatting_info=True)

    def value(cell: Any) -> Any:
        match cell.ctype:
            case xlrd.XL_CELL_DATE:
                return xlrd.xldate_as_datetime(cell.value, book.datemode)
            case xlrd.XL_CELL_BOOLEAN:
                return bool(cell.value)
            case xlrd.XL_CELL_ERROR:
                return xlrd.error_text_from_code[cell.value]
        return cell.value

    def contents(sheet: Any) -> Contents:
        return Contents(
            [[value(cell) for cell in row] for row in sheet.get_rows()],
            [(left, top, bottom - 1) for top, bottom, left, right in sheet.merged_cells if right == left + 1],
            any(info.hidden for info in [*sheet.rowinfo_map.values(), *sheet.colinfo_map.values()]),
        )

    return [Sheet(sheet.name, sheet.visibility == 0, partial(contents, sheet)) for sheet in book.sheets()]


def check_calculated(grid: Grid, dropped: set[str]) -> None:
    for name, cells in zip(grid.names or [], grid.columns, strict=True):
        if name in dropped or not may_contain(cells.text, UNCALCULATED.encode()):
            continue
        if (row := cells.text.index(UNCALCULATED).as_py()) >= 0:
            raise UserError(
                f"Column {quoted(name)} has a formula on {grid.place(row)} whose result the file does not hold. "
                f"Open the workbook in a spreadsheet program and save it, or give {flag('drop', name)}."
            )
