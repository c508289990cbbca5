"""Telling a file's format from its content, since names such as .xls and .txt often mislead."""

import re
from pathlib import Path

from fairtrial.config.table_options import TableOptions
from fairtrial.data.readers.arff import is_arff, read_arff
from fairtrial.data.readers.content import FORMATS, decode, read_content
from fairtrial.data.readers.delimited import read_delimited
from fairtrial.data.readers.grid import Grid
from fairtrial.data.readers.parquet import read_parquet
from fairtrial.data.readers.spreadsheet import XLS_SIGNATURE, XLSX_SIGNATURE, read_workbook
from fairtrial.errors import UserError

OTHER_FORMATS = {
    "JSON": rb'\s*(\[\s*)?\{\s*"|\s*\[\s*\[',
    "HTML or XML": rb"(?i)\s*<(!doctype|html|table|\?xml)",
    "a PDF document": rb"%PDF-",
    "a Git LFS pointer, not the data itself": rb"version https://git-lfs",
    "an archive to unpack first": rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!\x1a|(?s:.{257})ustar[\x00 ]",
}


def read_grid(path: Path, options: TableOptions) -> Grid:
    content = read_content(path)
    packed = path.stat().st_size
    if content.startswith((XLSX_SIGNATURE, XLS_SIGNATURE)):
        return read_workbook(content, packed, options.sheet, options.target)
    if content.startswith(b"PAR1\x15") or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        return read_parquet(content, packed)
    for name, signature in OTHER_FORMATS.items():
        if re.match(signature, content[:1024].removeprefix(b"\xef\xbb\xbf")):
            raise UserError(f"The file is {name}. {FORMATS}")
    text, encoding = decode(content, options.encoding)
    del content
    grid = read_arff(text, packed) if is_arff(text) else read_delimited(text, options.delimiter)
    grid.form += f" ({encoding})"
    if encoding == "cp1252" and options.encoding is None:
        grid.notes.append(
            "The file is not UTF-8, and was read as Windows-1252. If letters look wrong, give --encoding."
        )
    return grid
