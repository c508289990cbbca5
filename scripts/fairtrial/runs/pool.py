"""Warm worker processes. Each job has one to itself, so that a crash or a time limit costs that job alone.

The standard library's pools break as a whole when one process dies, and none starts a job's clock after its imports.
"""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any

from fairtrial.errors import UserError
from fairtrial.home import PACKAGE

_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _THREAD_LIMITS} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",
    "PYTHONHASHSEED": "0",  # the order of a plug-in's sets
    "MPLBACKEND": "agg",
}
_BOOT = (
    "import sys; root = sys.argv[1]; root in sys.path or sys.path.insert(0, root);"
    "from fairtrial.runs.worker import serve; serve(*map(int, sys.argv[2:]))"
)
_OUTPUT_KEPT_BYTES = 4000
_SPARE_WORKERS = 4


class Stopped(UserError):
    """The workflow is being interrupted."""


class WorkerLost(UserError):
    """A job's process died, or was ended at the time limit."""

    def __init__(self, message: str, *, timed_out: bool, killed: bool, seconds: float | None) -> None:
        super().__init__(message)
        self.timed_out = timed_out
        self.killed = killed  # by a signal that is usually sent from outside
        self.seconds = seconds  # since the job started its clock, if it did


class Pool:
    """Grows with the threads that call at once.

    A plug-in can change its process in any way, so a worker that has run one belongs to it, and runs nothing else.
    """

    def __init__(self) -> None:
        self._idle: list[_Worker] = []  # the longest idle first
        self._most_busy = 0
        self._all: set[_Worker] = set()
        self._lock = threading.RLock()  # `stop` runs in a signal handler
        self.stopped = False

    def call(self, request: dict[str, Any], owner: str, timeout: float | None) -> Any:
        """`owner` names the plug-in; it is empty for fairtrial's own code."""
        with self._lock:
            self._refuse_if_stopped()
            worker = self._take(owner)
        try:
            reply = worker.call(request, timeout)
            if "error" in reply:
                raise UserError(reply["error"])
        except BaseException:
            self._retire(worker)
            self._refuse_if_stopped()
            raise
        with self._lock:
            self._idle.append(worker)
        return reply["result"]

    def stop(self) -> None:
        with self._lock:
            self.stopped = True
            for worker in list(self._all):
                worker.kill()

    def close(self) -> None:
        """Once no thread calls any more."""
        self.stop()
        while self._idle:
            self._retire(self._idle.pop())

    def _take(self, owner: str) -> "_Worker":
        fitting = [worker for wanted in ("", owner) for worker in self._idle if worker.owner == wanted]
        if fitting:
            self._idle.remove(worker := fitting[-1])
        else:
            self._all.add(worker := _Worker())
        worker.owner = owner
        self._most_busy = max(self._most_busy, len(self._all) - len(self._idle))
        if len(self._all) > self._most_busy + _SPARE_WORKERS:
            self._retire(self._idle.pop(0))
        return worker

    def _retire(self, worker: "_Worker") -> None:
        with self._lock:
            self._all.discard(worker)
        worker.close()

    def _refuse_if_stopped(self) -> None:
        if self.stopped:
            raise Stopped("Interrupted. Finished runs are kept.")


class _Worker:
    def __init__(self) -> None:
        their_requests, self._requests = os.pipe()
        self._replies, their_replies = os.pipe()
        their_lifeline, self._lifeline = os.pipe()
        theirs = (their_requests, their_replies, their_lifeline)
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._unread = b""
        self.owner = ""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT, str(PACKAGE.parent), *map(str, theirs)],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            pass_fds=theirs,
            env=os.environ | _ENVIRONMENT,
            process_group=0,  # Ctrl-C goes to the parent alone, and never becomes a failed run.
        )
        for descriptor in theirs:
            os.close(descriptor)

    def call(self, request: dict[str, Any], timeout: float | None) -> dict[str, Any]:
        self._output.seek(0)
        self._output.truncate()
        with suppress(BrokenPipeError), open(self._requests, "wb", closefd=False) as stream:
            stream.write(json.dumps(request).encode() + b"\n")
        started = None
        while True:
            reply = self._next_reply(None if started is None or timeout is None else started + timeout)
            if reply is None:
                raise self._lost(started, timeout)
            if "started" not in reply:
                return reply
            started = time.monotonic()

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._output.close()
        for descriptor in (self._requests, self._replies, self._lifeline):
            os.close(descriptor)

    def _next_reply(self, deadline: float | None) -> dict[str, Any] | None:
        """None if the process is gone or the deadline has passed."""
        poller = select.poll()
        poller.register(self._replies, select.POLLIN)
        while b"\n" not in self._unread:
            # A child of the worker can hold the pipe open, so look at the process itself once a second.
            wait = 1.0 if deadline is None else min(1.0, max(0.0, deadline - time.monotonic()))
            if poller.poll(wait * 1000):
                chunk = os.read(self._replies, 1 << 16)
                if not chunk:
                    with suppress(subprocess.TimeoutExpired):
                        self._process.wait(5)
                    return None
                self._unread += chunk
            elif wait == 0 or self._process.poll() is not None:
                return None
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)

    def _lost(self, started: float | None, timeout: float | None) -> WorkerLost:
        seconds = None if started is None else time.monotonic() - started
        code = self._process.poll()
        if code is None and timeout is not None:
            message = f"Stopped at the time limit of {timeout:g} s."
            return WorkerLost(message, timed_out=True, killed=False, seconds=seconds)
        how = f"exited with code {code}"
        if code is not None and code < 0:
            how = f"crashed with signal {-code} ({signal.strsignal(-code)})"
            how += ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - _OUTPUT_KEPT_BYTES))
        output = self._output.read().decode(errors="replace").partition("\nExtension modules:")[0]
        killed = -(code or 0) in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
        return WorkerLost(f"{output}\nThe process {how}.".strip(), timed_out=False, killed=killed, seconds=seconds)
