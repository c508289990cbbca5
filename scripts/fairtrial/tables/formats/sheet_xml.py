"""What calamine does not tell of a sheet: its size before it is loaded, hidden and merged cells, failed formulas."""

import io
import re
import zipfile
from dataclasses import dataclass, field
from itertools import product
from pathlib import PurePosixPath
from xml.etree import ElementTree

from fairtrial.tables.formats.limits import BYTES_PER_CELL, check_unpacked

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
class Unseen:
    texts: dict[tuple[int, int], str] = field(default_factory=dict)  # of failed and uncalculated formulas, by place
    hides: bool = False
    merged: list[tuple[int, int, int]] = field(default_factory=list)  # column, first row and last row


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

    def look_over(self, sheet: str, packed: int) -> Unseen:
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
        return Unseen(texts, bool(HIDDEN.search(xml)))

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


def look_over_ods(xml: bytes, packed: int) -> dict[str, Unseen]:
    """By sheet, if any has something to tell."""
    check_ods_size(xml, packed)
    if not any(sign in xml for sign in ODS_SIGNS):
        return {}
    sheets, unseen, row = {}, Unseen(), 0
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        unseen.hides |= element.get(f"{ODS_TABLE}visibility", "visible") != "visible"
        if element.tag == f"{ODS_TABLE}table":
            sheets[element.attrib[f"{ODS_TABLE}name"]], unseen, row = unseen, Unseen(), 0
        elif element.tag == f"{ODS_TABLE}table-row":
            below, column = row + ods_count(element, "rows-repeated"), 0
            for cell in element:
                beyond = column + ods_count(cell, "columns-repeated")
                if (height := ods_count(cell, "rows-spanned")) > 1 == ods_count(cell, "columns-spanned"):
                    unseen.merged.append((column, row, row + height - 1))
                if text := ods_formula_text(cell):
                    check_unpacked(BYTES_PER_CELL * below * beyond, packed)
                    unseen.texts |= dict.fromkeys(product(range(row, below), range(column, beyond)), text)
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
