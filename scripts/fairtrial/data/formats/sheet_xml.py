"""What calamine does not tell of a sheet: its size before it is loaded, hidden cells, and failed formulas."""

import re
import zipfile
from pathlib import PurePosixPath
from xml.etree import ElementTree

from fairtrial.data.formats.limits import BYTES_PER_CELL, check_unpacked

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

    def look_over(self, sheet: str, packed: int) -> tuple[dict[tuple[int, int], str], bool]:
        """The texts of failed and uncalculated formulas by row and column, and whether the sheet hides any cells."""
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
        return texts, bool(HIDDEN.search(xml))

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


def check_ods_size(xml: bytes, packed: int) -> None:
    """One row or cell of an ods file can stand for any number of equal ones."""

    def used(part: bytes) -> bytes:
        return found[0] if (found := ODS_UP_TO_LAST_VALUE.match(part)) else b""

    def count(part: bytes, tag: bytes, what: bytes) -> int:
        return part.count(tag) + sum(int(times) - 1 for times in re.findall(what + rb'-repeated="(\d+)"', part))

    for sheet in map(used, xml.split(b"<table:table ")[1:]):
        widths = [count(used(row), b"<table:table-cell", b"columns") for row in sheet.split(b"<table:table-row")]
        check_unpacked(BYTES_PER_CELL * count(sheet, b"<table:table-row", b"rows") * max(widths), packed)
