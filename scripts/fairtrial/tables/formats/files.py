"""From a path to a grid. The content tells the format, since names such as .xls and .txt often mislead."""

import gzip
import io
import re
import zlib
from pathlib import Path

import chardet

from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError, nearest_hint
from fairtrial.tables.formats.arff import is_arff, read_arff
from fairtrial.tables.formats.delimited import read_delimited
from fairtrial.tables.formats.grid import Grid
from fairtrial.tables.formats.limits import check_size, check_unpacked
from fairtrial.tables.formats.workbooks import XLS_SIGNATURE, ZIP_SIGNATURE, read_workbook

OTHER_FORMATS = {
    "JSON": rb'\s*(\[\s*)?\{\s*"|\s*\[\s*\[',
    "HTML or XML": rb"(?i)\s*<(!doctype|html|table|\?xml)",
    "a PDF document": rb"%PDF-",
    "a Git LFS pointer, not the data itself": rb"version https://git-lfs",
    "an archive to unpack first": rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!\x1a|(?s:.{257})ustar[\x00 ]",
}
FORMATS = "The formats read are delimited text (also gzipped), xlsx, xls, ods, parquet, ARFF and Proben1's .dt."
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# chardet expects prose: it takes digits in UTF-16 for binary data, and a header that starts with BMI for a bitmap.
ASCII_AS_LETTERS = bytes.maketrans(bytes(range(1, 128)), b"e" * 127)
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
LINE_END = re.compile(r"\r(?:\r?\n)?")
SAMPLE_BYTES = 4096
DETECTED_BYTES = 200_000


def read_grid(path: Path, options: TableOptions) -> Grid:
    check_file(path)
    content = read_content(path)
    packed = path.stat().st_size
    if content.startswith((ZIP_SIGNATURE, XLS_SIGNATURE)):
        return read_workbook(content, packed, options.sheet, options.target)
    if content.startswith(b"PAR1\x15") or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        from fairtrial.tables.formats.parquet import read_parquet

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


def check_file(path: Path) -> None:
    try:
        if path.is_dir():
            raise UserError("This is a folder. Name a file in it.")
        if not path.exists():
            neighbours = [file.name for file in path.parent.glob(f"*{path.suffix}")] if path.suffix else []
            raise UserError(f"The file does not exist. {nearest_hint(path.name, neighbours)}".strip())
        if not path.is_file():
            raise UserError("This is not an ordinary file. Save the table to one first.")
        check_size(path.stat().st_size)
    except OSError as error:
        raise UserError(f"The file cannot be read: {error.strerror}.") from error


def read_content(path: Path) -> bytes:
    """The file's bytes, unpacked if it is gzipped."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"The file cannot be read: {error.strerror}.") from error
    if not content.startswith(b"\x1f\x8b"):
        return content
    packed, unpacked = io.BytesIO(content), io.BytesIO()
    try:
        with gzip.open(packed) as stream:
            while piece := stream.read(1 << 22):
                unpacked.write(piece)
                check_unpacked(unpacked.tell(), packed.tell())
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"The gzip file is damaged or cut short ({error}). Copy it again.") from error
    return unpacked.getvalue()


def decode(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, with every line end as a line feed, and the encoding that it had."""
    encoding = encoding or detect_encoding(content)
    if CONTROL_CHARACTER.search(content[:SAMPLE_BYTES].decode(encoding, "replace").rstrip("\0")):
        raise UserError(f"The file is not text in {encoding}. {FORMATS} For text in another encoding, give --encoding.")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        raise UserError(
            f"Line {line} has a byte (0x{content[error.start]:02x}) that is not {encoding}. "
            "Name the file's encoding, as in --encoding=cp1252, or save it again as UTF-8."
        ) from error
    text = text.lstrip("\ufeff").rstrip("\x1a\0")
    if "\r" in text:
        text = LINE_END.sub("\n", text)
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise UserError(f"Line {line} has a zero byte, so the file is probably damaged. Export it again.")
    return text, encoding


def detect_encoding(content: bytes) -> str:
    """By a sample from where the text first leaves ASCII, as a table's only accent may be in its last row."""
    starts = range(0, len(content), SAMPLE_BYTES)
    start = next((at for at in starts if not content[at : at + SAMPLE_BYTES].isascii()), 0)
    sample = content[start : start + DETECTED_BYTES].translate(ASCII_AS_LETTERS)
    found = chardet.detect(sample, include_encodings=ENCODINGS, no_match_encoding="utf-8", compat_names=False)
    return found["encoding"] or "utf-8"
