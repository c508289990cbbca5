"""Warm workers. Each job has one to itself, so that a crash or a time limit costs that job alone."""

import sys
import threading
from collections.abc import Callable

from fairtrial.errors import UserError
from fairtrial.processes import Result, Worker
from fairtrial.workflow.execute.forking import ForkedWorker, Nursery
from fairtrial.workflow.execute.loading import watch_imports

_THREAD_LIMITS = [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")]
_THREAD_LIMITS += ["VECLIB_MAXIMUM_THREADS", "LOKY_MAX_CPU_COUNT", "FAIRTRIAL_THREADS"]
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "MPLBACKEND": "agg"}  # The first fixes the order of a plug-in's sets.
_SPARE_WORKERS = 4
_handed_on: list[Nursery] = []
STOPPED = "Stopped. Finished runs are kept, and the same command goes on from there."


class Stopped(UserError):
    """The workflow is being interrupted."""


class Pool:
    """Grows with the threads that call at once.

    A plug-in can change its process in any way, so a worker that has run one belongs to it, and runs nothing else.
    """

    def __init__(self) -> None:
        self._owners: dict[Worker, tuple[str, int]] = {}  # with their threads
        self._idle: list[Worker] = []  # the longest idle first
        self._most_busy = 0
        self._lock = threading.RLock()  # `stop` runs in a signal handler
        self._nursery = _handed_on.pop() if _handed_on else Nursery(_environment(1))
        self.stopped = False

    def call(self, function: Callable[[], Result], owner: str, timeout: float | None, threads: int = 1) -> Result:
        """`owner` names the plug-in; it is empty for fairtrial's own code."""
        with self._lock:
            self._refuse_if_stopped()
            worker, is_new = self._take(owner, threads)
        try:
            if is_new:
                worker.call(watch_imports)
                self._refuse_if_stopped()  # `stop` may have come before there was a process to kill.
            result = worker.call(function, timeout)
        except BaseException:
            self._retire(worker)
            self._refuse_if_stopped()
            raise
        with self._lock:
            self._idle.append(worker)
        return result

    def stop(self) -> None:
        with self._lock:
            self.stopped = True
            for worker in self._owners:
                worker.kill()

    def close(self) -> None:
        """Once no thread calls any more."""
        self.stop()
        while self._idle:
            self._retire(self._idle.pop())
        self._nursery.close()

    def hand_on(self) -> None:
        """Leave the imported libraries to this process's next pool."""
        _handed_on.append(self._nursery)
        self._nursery = Nursery(_environment(1))

    def _take(self, owner: str, threads: int) -> tuple[Worker, bool]:
        fitting = [
            worker for wanted in ("", owner) for worker in self._idle if self._owners[worker] == (wanted, threads)
        ]
        if fitting:
            worker: Worker = fitting[-1]
            self._idle.remove(worker)
        elif threads == 1 and sys.platform == "linux":  # Pools of threads, and macOS's libraries, survive no fork.
            worker = ForkedWorker(self._nursery)
        else:
            worker = Worker(_environment(threads))
        self._owners[worker] = owner, threads
        self._most_busy = max(self._most_busy, len(self._owners) - len(self._idle))
        if len(self._owners) > self._most_busy + _SPARE_WORKERS:
            self._retire(self._idle.pop(0))
        return worker, not fitting

    def _retire(self, worker: Worker) -> None:
        with self._lock:
            del self._owners[worker]
        worker.close()

    def _refuse_if_stopped(self) -> None:
        if self.stopped:
            raise Stopped(STOPPED)


def _environment(threads: int) -> dict[str, str]:
    return _ENVIRONMENT | dict.fromkeys(_THREAD_LIMITS, str(threads))
