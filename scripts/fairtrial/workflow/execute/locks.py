"""Snakemake's lock outlives a process that is killed. Each call leaves a sign of life, to tell such a lock by."""

import socket
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from fairtrial.workflow.execute.scratch import SCRATCH

_LOCKS = Path(".snakemake", "locks")
ADVICE = "If none is running, `fairtrial run --unlock` clears the lock."


def sign_of_life(call_folder: Path) -> BaseFileLock:
    """Held for as long as the returned object lives."""
    sign = FileLock(call_folder / f"{socket.gethostname()}.alive", thread_local=False)
    sign.acquire()
    return sign


def is_locked() -> bool:
    """Clears a lock whose owner is known to have died. Of a call on another host, nothing is known."""
    signs = list(Path(SCRATCH).glob("call*/*.alive"))
    dead = [sign for sign in signs if sign.stem == socket.gethostname() and not _is_held(sign)]
    if signs and dead == signs:
        for file in [*_LOCKS.glob("*"), *dead]:
            file.unlink(missing_ok=True)
    return any(_LOCKS.glob("*"))


def _is_held(sign: Path) -> bool:
    try:
        with FileLock(sign, timeout=0):
            return False
    except Timeout:
        return True
