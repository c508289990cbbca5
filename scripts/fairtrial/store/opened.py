"""The data files that a plug-in opens. No key can hold them, so a result lists them, and is due when one changes."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any

from fairtrial.files import PACKAGE, file_digest
from fairtrial.store.code import Code
from fairtrial.store.libraries import is_installed

# The number of the plug-in's folder from which the path starts, if any; the path; and the digest, if there is a file.
Opened = list[tuple[int | None, str, str | None]]
_State = tuple[int, ...] | None
_WRITES = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_NO_DATA = re.compile(r"^/(proc|sys|dev)/|/\.store/|/object_[0-9a-f]{20}\.pickle$|\.(py|pyc|nbi|nbc|remembered)$")
_MACHINES_OWN = ["/etc", "/usr/lib", "/usr/share", "/System", "~/.cache", "~/.config", sys.prefix, sys.base_prefix]

# These last as long as the process, since a plug-in may keep what it read for later runs.
_read: dict[str, tuple[bool, _State]] = {}  # whether its name was relative, and how it was when first opened
_written: set[str] = set()
_watching: list[None] = []


@contextmanager
def watching() -> Iterator[None]:
    _listen()
    _watching.append(None)
    try:
        yield
    finally:
        _watching.pop()


@cache
def _listen() -> None:
    from pyarrow import parquet

    sys.addaudithook(_note)
    for reader in (parquet.ParquetDataset, parquet.ParquetFile):
        reader.__init__ = _noting(reader.__init__)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("open", "sqlite3.connect", "tempfile.mkdtemp") and _watching:
        with suppress(TypeError, ValueError, OSError):  # as for a descriptor
            path = os.path.abspath(name := os.fsdecode(arguments[0]))  # noqa: PTH100
            if event == "tempfile.mkdtemp" or (event == "open" and arguments[2] & _WRITES):
                _written.add(path)
            elif path not in _read and not _NO_DATA.search(path):
                _read[path] = not os.path.isabs(name), _state_of(path)  # noqa: PTH117


def _noting(constructor: Callable[..., None]) -> Callable[..., None]:
    """Parquet files are opened in C++, where no audit hook sees it, and pandas reads them that way too."""

    @wraps(constructor)
    def construct(reader: Any, *arguments: Any, **options: Any) -> None:
        _note("open", (next(iter([*arguments, *options.values()]), None), "rb", os.O_RDONLY))
        constructor(reader, *arguments, **options)

    return construct


def opened_by(codes: Sequence[Code], but_in: Path | None = None) -> Opened:
    """So far in this process. Paths start from the plug-in's folders where they can, so that the project can move."""
    roots, found = _roots_of(codes), list[Any]()
    declared = {path for code in codes for path in code.files}
    elsewhere = [Path(folder).expanduser() for folder in _MACHINES_OWN]
    for name, (was_relative, then) in sorted(_read.items()):
        path, now = Path(name), _state_of(name)
        root = 0 if was_relative else next((n for n in [*range(1, len(roots)), 0] if roots[n] in path.parents), None)
        is_scratch = not _written.isdisjoint(map(str, [path, *path.parents])) or (then and not now)
        is_foreign = root is None and any(map(path.is_relative_to, elsewhere))
        is_known = name in declared or PACKAGE in path.parents or (but_in and but_in.absolute() in path.parents)
        if not (is_scratch or is_foreign or is_known or path.is_dir() or is_installed(path)):
            digest = _digest(name, now) if now == then else "edited while it was in use"
            found.append((root, name if root is None else os.path.relpath(name, roots[root]), digest))
    return found


def first_changed(opened: Opened, codes: Sequence[Code]) -> str | None:
    roots = _roots_of(codes)
    for root, name, digest in opened:
        path = name if root is None or root >= len(roots) else str(roots[root] / name)
        if _digest(path, _state_of(path)) != digest:
            return name
    return None


def _roots_of(codes: Sequence[Code]) -> list[Path]:
    return [Path.cwd(), *(Path(root) for code in codes for root in code.roots)]


def _state_of(path: str) -> _State:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _digest(path: str, state: _State) -> str | None:
    with suppress(OSError):
        return file_digest(Path(path)) if state and Path(path).is_file() else None
    return None
