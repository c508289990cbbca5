"""Standard output and error: a failed write is an error, a reader that has left is none, and a call can be quiet."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from fairtrial.errors import UserError

_quiet = ContextVar("quiet", default=False)


@contextmanager
def keeping_quiet(quiet: bool) -> Iterator[None]:
    """For `say`, in this thread alone. Redirecting standard output would silence the caller's other threads."""
    before = _quiet.set(quiet)
    try:
        yield
    finally:
        _quiet.reset(before)


def say(text: str, end: str = "\n") -> None:
    if not _quiet.get():
        print(text, end=end, flush=True)


class _Checked(io.FileIO):
    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            # What is left to write goes nowhere, or Python would try it again on its way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if isinstance(error, BrokenPipeError) or self.fileno() != 1:
                return len(content)
            raise UserError(f"Cannot write to standard output: {error.strerror}.") from None


def check_writes() -> None:
    """Only a buffered stream goes on after a short write, so PYTHONUNBUFFERED gets one that is flushed by the line."""
    for name in ("stdout", "stderr"):
        if (old := getattr(sys, name)) and old is getattr(sys, f"__{name}__"):
            old.flush()
            buffer = io.BufferedWriter(_Checked(old.fileno(), "w", closefd=False))
            by_line = old.line_buffering or old.write_through
            # A name or an α must not crash on a narrower encoding.
            setattr(sys, name, io.TextIOWrapper(buffer, old.encoding, "backslashreplace", line_buffering=by_line))
