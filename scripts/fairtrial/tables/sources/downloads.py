"""Downloading: attempts with back-off, one download of a file at a time, and Proben1's files."""

import errno
import hashlib
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import requests
from filelock import FileLock

from fairtrial.config.schema import Shared
from fairtrial.errors import UserError
from fairtrial.files import file_digest
from fairtrial.processes import Result, Worker, WorkerLost, start_clock
from fairtrial.tables.sources.listings import proben1_files

BACK_OFF_SECONDS = (1, 2, 4)
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
PROBEN1_URL = "https://raw.githubusercontent.com/jeffheaton/proben1/1c63a400c5811fdd924510e08ccdba631d118c96"


class StepFailed(UserError):
    """The message is the cause. It is `final` if another attempt cannot help."""

    def __init__(self, cause: str, final: bool = False) -> None:
        super().__init__(cause)
        self.final = final


def attempt(worker: Worker, ways: Sequence[Callable[[], Result]], timeout: float) -> Result:
    """The value of the first way that works, trying all in each round.

    They run in a worker, as OpenML's client has no time limit and only a process can be stopped.
    """
    causes = []
    for wait in (0, *BACK_OFF_SECONDS):
        time.sleep(wait)
        for way in ways:
            try:
                return worker.call(partial(_with_cause, way), timeout)
            except WorkerLost as lost:
                late = f"timed out after {timeout:g} s (`download_timeout`)"
                causes.append(late if lost.timed_out else str(lost).splitlines()[-1].rstrip("."))
            except StepFailed as failure:
                if failure.final:
                    raise
                causes.append(str(failure))
    raise StepFailed(f"{'; '.join(dict.fromkeys(causes))} ({len(causes)} attempts)")


def _with_cause(way: Callable[[], Result]) -> Result:
    try:
        return way()
    except StepFailed:
        raise
    except Exception as error:
        raise StepFailed(cause_of(error), isinstance(error, OSError) and error.errno in DISK_ERRORS) from None


@contextmanager
def downloading(what: str, path: Path) -> Iterator[Path]:
    """Hold the lock of `path`, and yield a scratch folder on its file system. A failure becomes a UserError."""
    scratch = path.parent / ".downloading" / path.name
    try:
        scratch.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{scratch}.lock"):
            scratch.mkdir(exist_ok=True)  # a killed download leaves it behind
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except StepFailed as failure:
        advice = "" if failure.final else " Try again later, or set `mirror` to a folder that `fairtrial fetch` built."
        raise UserError(f"Cannot download {what}: {failure}.{advice}") from failure
    except OSError as error:
        raise UserError(f"Cannot download {what} to {path}: {error.strerror or error}.") from error


def download_once(
    what: str,
    target: Path,
    checksum: Callable[[], str | None],
    save: Callable[[Worker, Path], None],
    worker: Worker | None,
) -> None:
    """Have `save` write a scratch file, which then becomes `target`; unless that is there, and has its SHA-256."""

    def is_there() -> bool:
        return target.is_file() and file_digest(target) == checksum()

    if is_there():
        return
    with downloading(what, target) as scratch, Worker() as own:
        if not is_there():  # Another process may have held the lock.
            save(worker or own, scratch / target.name)
            (scratch / target.name).replace(target)


def cause_of(error: BaseException) -> str:
    """One line. HTTP libraries wrap "Connection refused" in several layers, so the system's own words come first."""
    inner: BaseException | None = error
    while inner is not None:
        if isinstance(inner, OSError) and inner.strerror:
            return str(inner.strerror)
        inner = inner.__cause__ or next((part for part in inner.args if isinstance(part, BaseException)), None)
    text = re.sub(r"api_key=\w+", "api_key=…", " ".join(str(error).split()))
    return f"{type(error).__name__}: {text[:300]}"


def download_proben1(name: str, target: Path, shared: Shared, worker: Worker | None) -> None:
    pinned = proben1_files()[name]
    address = f"{(shared.proben1_url or PROBEN1_URL).rstrip('/')}/{pinned.path}"

    def save(worker: Worker, path: Path) -> None:
        attempt(worker, [partial(_save_verified, address, pinned.sha256, pinned.size, path)], shared.download_timeout)

    download_once(f"Proben1's {name} from {address}", target, lambda: pinned.sha256, save, worker)


def _save_verified(address: str, sha256: str, size: int, path: Path) -> None:
    """One attempt, in a worker, which is stopped at the deadline."""
    start_clock()
    content = b""
    with requests.get(address, stream=True) as response:
        if response.status_code != 200:
            raise StepFailed(f"HTTP {response.status_code} {response.reason}", final=response.status_code in (404, 410))
        for chunk in response.iter_content(1 << 16):
            content += chunk
            if len(content) > size:
                raise StepFailed(f"the reply is longer than the pinned {size} bytes, so its checksum cannot match")
    if hashlib.sha256(content).hexdigest() != sha256:
        raise StepFailed(f"the reply ({len(content)} bytes, of {size} expected) does not match the pinned checksum")
    path.write_bytes(content)
