"""Workers that are forked from one process, which has imported the large libraries once for all of them."""

import os
import select
import signal
import socket
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from fairtrial.processes import Process, Worker, lasting_objects, parents_socket, serve
from fairtrial.workflow.execute.loading import watch_imports

# Importing these starts no thread that a fork would lose, and loads no code of a user's.
_OWN = ("fairtrial.workflow.studies", "fairtrial.workflow.execute.preflight", "fairtrial.workflow.execute.training")
_SHARED = ("numpy", "pandas", "scipy.stats", "sklearn.metrics", "sklearn.model_selection", "numba")
_status_pipes: set[int] = set()  # in the nursery


class Nursery(Worker):
    def __init__(self, environment: dict[str, str]) -> None:
        super().__init__(environment)
        self._turn = threading.Lock()

    def fork(self, descriptors: Sequence[int]) -> Process:
        status, their_status = os.pipe()
        try:
            with self._turn:
                return _Forked(self.call(_fork, handing_over=[*descriptors, their_status]), status)
        except BaseException:
            os.close(status)
            raise
        finally:
            os.close(their_status)


class ForkedWorker(Worker):
    def __init__(self, nursery: Nursery) -> None:
        super().__init__()
        self._nursery = nursery

    def launch(self, connection: int, lifeline: int, output: int) -> Process:
        return self._nursery.fork([connection, lifeline, output])


class _Forked:
    """The nursery's child, and not ours. So its exit code comes through a pipe."""

    def __init__(self, pid: int, status: int) -> None:
        self.pid, self._status = pid, os.fdopen(status, "rb", buffering=0)
        self._code: int | None = None

    def poll(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self._code

    def wait(self, timeout: float | None = None) -> int:
        if self._code is None:
            poller = select.poll()
            poller.register(self._status)
            if not poller.poll(None if timeout is None else 1000 * timeout):
                raise subprocess.TimeoutExpired("worker", timeout or 0)
            with self._status:
                self._code = int(self._status.read(16) or -signal.SIGKILL)  # Nothing comes from a dead nursery.
        return self._code


def _fork() -> int:
    with parents_socket() as parent:
        connection, lifeline, output, status = socket.recv_fds(parent, 1, 4)[1]
    watch_imports()
    with lasting_objects():
        for name in (*_OWN, *_SHARED):  # In this order, as pydantic goes through all the modules that are loaded.
            import_module(name)
    _status_pipes.add(status)
    if not (pid := os.fork()):
        try:
            _become_worker(connection, lifeline, output)
        finally:
            os._exit(1)
    os.setpgid(pid, pid)
    threading.Thread(target=_report_exit, args=(pid, status), daemon=True).start()
    for descriptor in (connection, lifeline, output):
        os.close(descriptor)
    return pid


def _become_worker(connection: int, lifeline: int, output: int) -> None:
    os.setpgid(0, 0)
    for stream in (1, 2):
        os.dup2(output, stream)
    for descriptor in (output, *_status_pipes):
        os.close(descriptor)
    serve(connection, lifeline)


def _report_exit(pid: int, status: int) -> None:
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    _status_pipes.remove(status)
    with suppress(BrokenPipeError), os.fdopen(status, "w") as pipe:
        pipe.write(str(code))
