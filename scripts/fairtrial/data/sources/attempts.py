"""What all downloads share: attempts with back-off, and one download of a file at a time."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from fairtrial.data.sources.child import Child, StepFailed
from fairtrial.errors import UserError

BACK_OFF_SECONDS = (1, 2, 4)


def attempt(child: Child, step: str, ways: list[dict[str, Any]], timeout: float) -> Any:
    """The value of `step` with the first of these sets of arguments that works, trying all in each round."""
    causes = []
    for wait in (0, *BACK_OFF_SECONDS):
        time.sleep(wait)
        for arguments in ways:
            try:
                return child.call(step, arguments, timeout)
            except StepFailed as failure:
                if failure.final:
                    raise
                causes.append(str(failure))
    raise StepFailed(f"{'; '.join(dict.fromkeys(causes))} ({len(causes)} attempts)")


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
def given_or_new(child: Child | None) -> Iterator[Child]:
    with Child() as own:
        yield child or own
