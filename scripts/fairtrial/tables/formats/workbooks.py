"""Workbooks: xlsx, xls and ods.

calamine reads the cells. It does not tell of a sheet's size before loading it, of hidden cells or of failed formulas,
so those are looked up in the XML. openpyxl would tell of the last two, but takes five times as long, and reads neither
ods nor Strict Open XML.
"""

import datetime
import io
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fairtrial.errors import UserError, nearest_hint
from fairtrial.tables.formats.grid import Cells, Grid, may_contain, trimmed
from fairtrial.tables.formats.limits import BYTES_PER_CELL, check_shape, check_unpacked
from fairtrial.tables.formats.spelling import folded, number_text
from fairtrial.wording import flag, listed, quoted

ZIP_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
ROWS_SEARCHED_FOR_TARGET = 30
UNCALCULATED = "=(no value)"

TAG = rb"<(?:\w+:)?"
HIDDEN = re.compile(TAG + rb'(?:row|col) [^<>]*\bhidden="(?:1|true)"')
ADDRESS = re.compile(rb'\br="([A-Z]{1,3})(\d+)"')
FILLED_CELL = re.compile(TAG + rb"c [^<>]*?" + ADDRESS.pattern + rb"[^<>]*+(?<!/)>(?!</)")
FORMULA_TAG = TAG + rb"f\b[^<>]*+>(?:(?<!/>)[^<]*+<[^<>]*+>)?\s*"
VALUE = TAG + rb"v\b[^<>]*+>([^<]*)"
FORMULA = re.compile(TAG + rb"c ([^<>]*+)>\s*" + FORMULA_TAG + rb"(?:" + VALUE + rb")?")
ERROR = re.compile(TAG + rb'c (?=[^<>]*\bt="e")([^<>]*+)>\s*(?:' + FORMULA_TAG + rb")?" + VALUE)
SHARED_TEXT = re.compile(rb'\bt="s"[^<>]*+>\s*' + VALUE)
ODS_UP_TO_LAST_VALUE = re.compile(rb"(?:.*value-type[^>]*)?", re.DOTALL)
ODS_SIGNS = (b"formula=", b"rows-spanned=", b"visibility=")
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
ODS_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
LIBREOFFICE_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


@dataclass
class Contents:
    rows: list[list[Any]] = field(default_factory=list)  # from A1 on; "" is an empty cell
    merged: list[tuple[int, int, int]] = field(default_factory=list)  # column, first row and last row, from 0
    hides: bool = False
    faults: dict[tuple[int, int], str] = field(default_factory=dict)  # failed and uncalculated formulas, by place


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
    sizes = {name: grids[name].filled.sum() for name in candidates}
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
        unseen = xlsx.look_over(name, packed) if xlsx else ods.get(name, Contents())
        sheet = book.get_sheet_by_name(name)
        rows = sheet.to_python(skip_empty_area=False)
        for (row, column), text in unseen.faults.items():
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


class Xlsx:
    def __init__(self, archive: zipfile.ZipFile, index: PurePosixPath) -> None:
        self.archive = archive
        workbook = archive.read(str(index))
        self.awaits_calculation = bool(re.search(rb'fullCalcOnLoad="(1|true)"', workbook))
        links = ElementTree.fromstring(archive.read(f"{index.parent}/_rels/{index.name}.rels"))
        paths = {link.attrib["Id"]: str(index.parent / link.attrib["Target"]).lstrip("/") for link in links}
        self.sheet_paths = {
            sheet.attrib["name"]: next(paths[value] for key, value in sheet.items() if key.endswith("}id"))
            for sheet in ElementTree.fromstring(workbook).findall("{*}sheets/{*}sheet")
        }
        texts = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("sharedStrings.xml"))
        self.text_sizes = [len(text) for text in re.split(TAG + rb"si\b", texts)[1:]]

    def look_over(self, sheet: str, packed: int) -> Contents:
        xml = self.archive.read(self.sheet_paths[sheet])
        self.check_size(xml, packed)
        formulas = FORMULA.findall(xml)
        # Libraries that write formulas store no result, or 0 with a request to calculate on opening.
        placeholders = self.awaits_calculation and all(value in (b"", b"0") for _, value in formulas)
        cells = [(attributes, error.decode()) for attributes, error in ERROR.findall(xml)] + [
            (attributes, UNCALCULATED)
            for attributes, value in formulas
            if placeholders or not (value or b't="str"' in attributes)
        ]
        texts = {(int(at[2]) - 1, column_at(at[1])): text for tag, text in cells if (at := ADDRESS.search(tag))}
        return Contents(hides=bool(HIDDEN.search(xml)), faults=texts)

    def check_size(self, xml: bytes, packed: int) -> None:
        """calamine fills the rectangle up to the farthest cell, and copies a shared text into each of its cells."""
        addresses = FILLED_CELL.findall(xml)
        height = max((int(row) for _, row in addresses), default=0)
        width = max(map(column_at, {letters for letters, _ in addresses}), default=0) + 1
        text = sum(self.text_sizes[int(index)] for index in SHARED_TEXT.findall(xml) if index)
        check_unpacked(BYTES_PER_CELL * height * width + text, packed)


def column_at(letters: bytes) -> int:
    """A is 0, and AA is 26."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def look_over_ods(xml: bytes, packed: int) -> dict[str, Contents]:
    """By sheet, if any has something to tell."""
    check_ods_size(xml, packed)
    if not any(sign in xml for sign in ODS_SIGNS):
        return {}
    sheets, unseen, row = {}, Contents(), 0
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        unseen.hides |= element.get(f"{ODS_TABLE}visibility", "visible") != "visible"
        if element.tag == f"{ODS_TABLE}table":
            sheets[element.attrib[f"{ODS_TABLE}name"]], unseen, row = unseen, Contents(), 0
        elif element.tag == f"{ODS_TABLE}table-row":
            below, column = row + ods_count(element, "rows-repeated"), 0
            for cell in element:
                beyond = column + ods_count(cell, "columns-repeated")
                if (height := ods_count(cell, "rows-spanned")) > 1 == ods_count(cell, "columns-spanned"):
                    unseen.merged.append((column, row, row + height - 1))
                if text := ods_formula_text(cell):
                    check_unpacked(BYTES_PER_CELL * below * beyond, packed)
                    unseen.faults |= dict.fromkeys(product(range(row, below), range(column, beyond)), text)
                column = beyond
            row = below
            element.clear()
    return sheets


def ods_count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{ODS_TABLE}number-{what}", 1))


def ods_formula_text(cell: ElementTree.Element) -> str:
    """Empty unless it is a formula that failed or has no result. A result of "" is stored as an empty paragraph."""
    if f"{ODS_TABLE}formula" not in cell.attrib:
        return ""
    if cell.get(LIBREOFFICE_TYPE) == "error":
        shown = "".join(cell.itertext()).strip()
        return shown if shown.startswith("#") else "#ERROR!"  # such as Err:502
    stored = len(cell) or any(key.startswith(ODS_OFFICE) and key.endswith("value") for key in cell.attrib)
    return "" if stored else UNCALCULATED


def check_ods_size(xml: bytes, packed: int) -> None:
    """One row or cell of an ods file can stand for any number of equal ones."""

    def used(part: bytes) -> bytes:
        return found[0] if (found := ODS_UP_TO_LAST_VALUE.match(part)) else b""

    def count(part: bytes, tag: bytes, what: bytes) -> int:
        return part.count(tag) + sum(int(times) - 1 for times in re.findall(what + rb'-repeated="(\d+)"', part))

    for sheet in map(used, xml.split(b"<table:table ")[1:]):
        widths = [count(used(row), b"<table:table-cell", b"columns") for row in sheet.split(b"<table:table-row")]
        check_unpacked(BYTES_PER_CELL * count(sheet, b"<table:table-row", b"rows") * max(widths), packed)
