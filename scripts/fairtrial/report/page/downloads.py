"""What the page carries within itself, so that a mailed copy has its figures and its downloads."""

import base64
import gzip
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from PIL import Image

from fairtrial.analysis.tables import as_text
from fairtrial.report.latex import NUMBER, table_latex
from fairtrial.report.page.blocks import Cell, Figure, Table
from fairtrial.wording import NO_VALUE

PIXELS_PER_INCH = 96  # so that text has one size in all figures


@dataclass(frozen=True)
class Embedded:
    data: str  # base64
    width: int  # CSS pixels
    height: int
    vectors: dict[str, str] = field(default_factory=dict)  # packed, by suffix


def packed(content: bytes) -> str:
    """As page.js unpacks it."""
    return base64.b64encode(gzip.compress(content, 6, mtime=0)).decode()


def embedded(folder: Path, figures: list[Figure], suffixes: Collection[str], room: int) -> dict[str, Embedded]:
    """By path, as many as fit in `room` bytes: the prominent ones first, and all pictures before any vector copy."""
    images = {}
    for figure in sorted(figures, key=lambda figure: (not figure.prominent, figure.method is not None)):
        data = base64.b64encode((folder / figure.path).read_bytes()).decode()
        if len(data) <= room:
            room -= len(data)
            with Image.open(folder / figure.path) as image:
                scale = PIXELS_PER_INCH / image.info["dpi"][0]
                images[figure.path] = Embedded(data, round(scale * image.width), round(scale * image.height))
    for path, shown in images.items():
        for suffix in suffixes:
            if len(data := packed((folder / path).with_suffix(f".{suffix}").read_bytes())) <= room:
                room -= len(data)
                shown.vectors[suffix] = data
    return images


def table_files(table: Table) -> dict[str, str]:
    """Packed, by suffix."""
    # Without the byte order mark, Excel would garble "R²".
    return {"csv": packed(table_csv(table).encode("utf-8-sig")), "tex": packed(table_latex(table).encode())}


def table_csv(table: Table) -> str:
    """Numbers are unrounded where the cells know them, and an interval takes two columns."""
    columns: list[list[object]] = []
    for title, *cells in zip(table.header, *table.rows, strict=True):
        if any(isinstance(cell.value, tuple) for cell in cells):
            ends = [cell.value if isinstance(cell.value, tuple) else (None, None) for cell in cells]
            lows, highs = zip(*ends, strict=True)
            columns += [[f"{title.text}, low", *lows], [f"{title.text}, high", *highs]]
        else:
            columns.append([title.text, *map(_plain, cells)])
    rows = pd.DataFrame(columns, dtype=object).T
    return rows.map(as_text).to_csv(header=False, index=False, lineterminator="\n")


def _plain(cell: Cell) -> object:
    if cell.value is not None:
        return cell.value
    if "number" in cell.style and (cell.text == NO_VALUE or NUMBER.fullmatch(cell.text)):
        return cell.text.translate(str.maketrans("−", "-", f",{NO_VALUE}"))
    return cell.text
