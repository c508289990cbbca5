"""From a path to bytes, and from bytes to text."""

import codecs
import gzip
import io
import re
import zlib
from pathlib import Path

from fairtrial.data.readers.limits import check_size, check_unpacked
from fairtrial.errors import UserError, nearest_hint

FORMATS = "The formats read are delimited text (also gzipped), xlsx, xls, parquet, ARFF and Proben1's .dt."
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
SAMPLE_BYTES = 4096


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
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise UserError(f"Line {line} has a zero byte, so the file is probably damaged. Export it again.")
    return text, encoding


def detect_encoding(content: bytes) -> str:
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            return encoding
    sample = content[:SAMPLE_BYTES]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if abs(even - odd) > len(sample) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    if content.isascii():
        return "utf-8"
    # Windows-1252 seldom forms valid UTF-8 by chance. A file with much of both is damaged UTF-8, and is refused.
    valid = content.decode("utf-8", "ignore")
    faults = len(content) - len(valid.encode())
    accented = len(valid) - len(valid.encode("ascii", "ignore"))
    return "utf-8" if accented >= faults / 4 else "cp1252"
