"""The package's own folders, atomic writes, digests, and names that are safe whatever the user called a thing."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fairtrial.errors import UserError

PACKAGE = Path(__file__).resolve().parent
WORKFLOW = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]


PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once the block has succeeded."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. Finished work is kept.") from error


def write_bytes(path: Path, content: bytes) -> Path:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return path


def write_text(path: Path, text: str) -> Path:
    return write_bytes(path, text.encode())


def link_or_copy(source: Path, target: Path) -> None:
    """Give `source` a second name; copy it where the file system has no hard links."""
    with replacing(target) as scratch:
        try:
            os.link(source, scratch)
        except OSError:
            scratch.write_bytes(source.read_bytes())


def are_one_file(first: str, second: str) -> bool:
    try:
        return os.path.samefile(first, second)  # noqa: PTH121
    except OSError:
        return False


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def bytes_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def value_digest(value: Any) -> str:
    """80 bits of SHA-256 over a JSON value. The order of a mapping's keys does not count."""
    return bytes_digest(json.dumps(value, sort_keys=True).encode())


def slug(name: str) -> str:
    """`name` as one path component. A name that had to change gains a digest, so that two never collide."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_-")[:48]
    return name if name and plain == name else f"{plain or 'x'}-{value_digest(name)[:6]}"
