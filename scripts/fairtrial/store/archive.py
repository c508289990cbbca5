"""The one format of every stored array file: a NumPy `.npz` with a JSON member, closed by a seal.

The seal is the zip comment: a little JSON (the format version, and what the planner needs to know without
opening the zip), then a CRC-32 of every byte before it. Nothing is pickled.
"""

import io
import json
import struct
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from fairtrial.errors import UserError
from fairtrial.files import write_bytes

if TYPE_CHECKING:
    import numpy as np

FORMAT_VERSION = 3
Seal = dict[str, Any]
_META_MEMBER = "meta.json"
_SEAL_MARK = b"fairtrial-seal:"
_CHECKSUM_CHARACTERS = 8


@dataclass
class Stored:
    """Saving and loading for a dataclass whose `contents` are arrays and JSON values."""

    def contents(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def of_contents(cls, contents: Mapping[str, Any]) -> Self:
        return cls(**contents)

    def save(self, path: Path, **seal: Any) -> None:
        import numpy as np

        contents = self.contents()
        arrays = {name: contents.pop(name) for name in list(contents) if isinstance(contents[name], np.ndarray)}
        write_archive(path, contents, arrays, seal)

    @classmethod
    def load(cls, path: Path) -> Self:
        meta, arrays = read_archive(path)
        del meta["format"]
        return cls.of_contents(meta | arrays)


def write_archive(
    path: Path, meta: Mapping[str, Any], arrays: Mapping[str, "np.ndarray"], seal: Mapping[str, Any] | None = None
) -> None:
    import numpy as np  # Planning reads seals only, and starts faster without NumPy.

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_META_MEMBER), json.dumps({**meta, "format": FORMAT_VERSION}))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    comment = _SEAL_MARK + json.dumps({**(seal or {}), "format": FORMAT_VERSION}).encode()
    # A zip ends with the length of its comment, so far zero.
    body = buffer.getvalue()[:-2] + struct.pack("<H", len(comment) + _CHECKSUM_CHARACTERS) + comment
    write_bytes(path, body + _checksum(body))


def read_seal(path: Path) -> Seal | None:
    """The seal, with the file's `checksum`; None if the file is missing, cut short or damaged."""
    try:
        return _seal_of(path.read_bytes())
    except OSError:
        return None


def sound_seal(path: str, key: str) -> Seal | None:
    """The seal, if the file is whole and is the one of this key."""
    seal = read_seal(Path(path))
    return seal if seal and seal.get("key") == key else None


def read_meta(path: Path) -> dict[str, Any]:
    """Of a file that is known to be sound."""
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(_META_MEMBER))


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, "np.ndarray"]]:
    import numpy as np

    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    seal = _seal_of(content)
    if seal is None:
        raise UserError(f"{path} is damaged, or is not a fairtrial file. Run the workflow again to restore it.")
    if seal["format"] > FORMAT_VERSION:
        raise UserError(f"{path} has format {seal['format']}; this fairtrial reads up to {FORMAT_VERSION}. Upgrade it.")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        arrays = {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
            if name != _META_MEMBER
        }
        return json.loads(archive.read(_META_MEMBER)), arrays


def _checksum(body: bytes | memoryview) -> bytes:
    return b"%08x" % zlib.crc32(body)


def _seal_of(content: bytes) -> dict[str, Any] | None:
    end = len(content) - _CHECKSUM_CHARACTERS
    start = content.rfind(_SEAL_MARK)
    if start < 0 or _checksum(memoryview(content)[:end]) != content[end:]:
        return None
    return {**json.loads(content[start + len(_SEAL_MARK) : end]), "checksum": content[end:].decode()}
