"""The package's own folders, atomic writes that spare others' files, digests, and names that are always safe."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fairtrial.errors import UserError

PACKAGE = Path(__file__).resolve().parent
WORKFLOW = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]


PARTIAL_SUFFIX = ".partial"
OVERWRITE_VARIABLE = "FAIRTRIAL_OVERWRITE"  # which workers and cluster jobs inherit
_vetters: list[Callable[[Path, Path], None]] = []


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. Finished work is kept.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once the block has succeeded."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            for vet in _vetters:
                vet(path, scratch)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def vetting(vet: Callable[[Path, Path], None]) -> Iterator[None]:
    """Within the block, `vet` sees each path with the file that is about to take its place."""
    _vetters.append(vet)
    try:
        yield
    finally:
        _vetters.remove(vet)


def may_overwrite() -> bool:
    return os.environ.get(OVERWRITE_VARIABLE) == "1"


def refuse_foreign(path: Path, is_own: Callable[[Path], bool] = lambda _: False, overwrite: bool = False) -> None:
    """Unless nothing is at `path` to lose, or `is_own` finds that fairtrial wrote it for the same purpose."""
    with writing(path):
        if path.exists() and not path.is_file():
            raise UserError(f"Cannot write {path}: a folder or a device has that name.")
        if path.exists() and path.stat().st_size and not (overwrite or may_overwrite() or is_own(path)):
            raise UserError(
                f"{path} would be lost, and fairtrial did not write it for this purpose. Move it, or write elsewhere. "
                "To replace it, give --overwrite."
            )


def set_aside(path: Path, folder: Path) -> Path:
    """For a file that the user has edited. Returns its new path in `folder`."""
    with writing(path):
        return path.replace(folder / f"{path.stem}-edited-{file_digest(path)[:6]}{path.suffix}")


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


def user_cache() -> Path:
    """Raises RuntimeError for a user with no home."""
    base = os.environ.get("FAIRTRIAL_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "fairtrial")
    return Path(base).expanduser().absolute()
