"""What all downloads share: attempts with back-off, and one download of a file at a time."""

import errno
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock

from fairtrial.errors import UserError
from fairtrial.processes import Result, Worker, WorkerLost

BACK_OFF_SECONDS = (1, 2, 4)


DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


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


@contextmanager
def given_or_new(worker: Worker | None) -> Iterator[Worker]:
    with Worker() as own:
        yield worker or own


def cause_of(error: BaseException) -> str:
    """One line. HTTP libraries wrap "Connection refused" in several layers, so the system's own words come first."""
    inner: BaseException | None = error
    while inner is not None:
        if isinstance(inner, OSError) and inner.strerror:
            return str(inner.strerror)
        inner = inner.__cause__ or next((part for part in inner.args if isinstance(part, BaseException)), None)
    text = re.sub(r"api_key=\w+", "api_key=…", " ".join(str(error).split()))
    return f"{type(error).__name__}: {text[:300]}"
