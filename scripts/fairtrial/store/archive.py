"""The one format of every stored array file: a NumPy `.npz` with a JSON member, closed by a seal.

The seal is the zip comment: a little JSON (the format version, and what the planner needs to know without
opening the zip), then a CRC-32 of every byte before it. Nothing is pickled.
"""

import io
import json
import os
import struct
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from fairtrial.errors import UserError
from fairtrial.files import write_bytes

if TYPE_CHECKING:
    import numpy as np

FORMAT_VERSION = 3
Seal = dict[str, Any]
_META_MEMBER = "meta.json"
_SEAL_MARK = b"fairtrial-seal:"
_CHECKSUM_CHARACTERS = 8
_LARGE_BYTES = 200_000
_verified: dict[tuple[int, ...], Seal | None] = {}  # the seals of large files, by what the file system says of them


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
        with path.open("rb") as stream:
            return _seal_in(stream)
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


def read_archive(path: Path, without: Collection[str] = ()) -> tuple[dict[str, Any], dict[str, "np.ndarray"]]:
    """The arrays named in `without` are left on the disk."""
    import numpy as np

    with _opened(path) as archive:
        arrays = {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
            if name != _META_MEMBER and name.removesuffix(".npy") not in without
        }
        return json.loads(archive.read(_META_MEMBER)), arrays


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with path.open("rb") as stream:
            if (seal := _seal_in(stream)) is None:
                raise UserError(f"{path} is damaged, or is not a fairtrial file. Run the workflow again to restore it.")
            if (version := seal["format"]) > FORMAT_VERSION:
                raise UserError(
                    f"{path} has format {version}; this fairtrial reads up to {FORMAT_VERSION}. Upgrade it."
                )
            yield zipfile.ZipFile(stream)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def _seal_in(stream: BinaryIO) -> Seal | None:
    """A process reads a large file through once, and again after any write to it."""
    status = os.fstat(stream.fileno())
    if status.st_size < _LARGE_BYTES:
        return _seal_of(stream.read())
    state = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    if state not in _verified:
        _verified[state] = _seal_of(stream.read())
    return _verified[state]


def _checksum(body: bytes | memoryview) -> bytes:
    return b"%08x" % zlib.crc32(body)


def _seal_of(content: bytes) -> dict[str, Any] | None:
    end = len(content) - _CHECKSUM_CHARACTERS
    start = content.rfind(_SEAL_MARK)
    if start < 0 or _checksum(memoryview(content)[:end]) != content[end:]:
        return None
    return {**json.loads(content[start + len(_SEAL_MARK) : end]), "checksum": content[end:].decode()}
