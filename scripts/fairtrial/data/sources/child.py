"""Runs download steps in a child process. OpenML's client has no time limit, and only a process can be stopped."""

import errno
import json
import os
import pkgutil
import queue
import re
import select
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from typing import Any, Self

START_SECONDS = 300  # for imports, which the deadline of a step does not count
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class StepFailed(Exception):
    """The message is the cause. It is `final` if another attempt cannot help."""

    def __init__(self, cause: str, final: bool = False) -> None:
        super().__init__(cause)
        self.final = final


class Child:
    """Started by the first step, and kept for the next unless it had to be stopped."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def call(self, step: str, arguments: dict[str, Any], timeout: float) -> Any:
        """The value of `step` ("module:function"). Arguments and value are JSON."""
        process = self._process = self._process or self._start()
        assert process.stdin is not None
        try:
            with suppress(BrokenPipeError):  # the missing reply then tells how it died
                process.stdin.write(json.dumps([step, arguments]).encode() + b"\n")
            _read_reply(process, START_SECONDS, f"the download process did not start within {START_SECONDS} s")
            reply = _read_reply(process, timeout, f"timed out after {timeout:g} s (`download_timeout`)")
        except BaseException:
            self.stop()
            raise
        if "cause" in reply:
            raise StepFailed(reply["cause"], reply["final"])
        return reply["value"]

    def stop(self) -> None:
        self._process = None
        self._cleanup.close()

    def _start(self) -> subprocess.Popen[bytes]:
        # Importing the client would otherwise start a cache and a log in the user's home.
        home = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fairtrial-"))
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | {"OPENML_CACHE_DIR": home, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process


def _read_reply(process: subprocess.Popen[bytes], seconds: float, cause_if_late: str) -> dict[str, Any]:
    assert process.stdout is not None
    poller = select.poll()
    poller.register(process.stdout, select.POLLIN)
    if not poller.poll(min(seconds * 1000, 2**31 - 1)):
        raise StepFailed(cause_if_late)
    line = process.stdout.readline()
    if line.endswith(b"\n"):
        return json.loads(line)
    status = process.wait()
    if status in (-signal.SIGINT, -signal.SIGTERM):
        raise StepFailed("the download was interrupted", final=True)
    raise StepFailed(f"the download process died with status {status}")


def serve() -> None:
    """The child's side. It answers each request twice: once the step is imported, and once it has run."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a library prints must not pass for a reply
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            requests.put(line)
        os._exit(0)  # the parent is gone, perhaps killed: do not outlive it, even in the middle of a step

    threading.Thread(target=listen, daemon=True).start()
    while True:
        step, arguments = json.loads(requests.get())
        function = pkgutil.resolve_name(step)
        print("{}", file=replies)
        try:
            reply = {"value": function(**arguments)}
        except StepFailed as failure:
            reply = {"cause": str(failure), "final": failure.final}
        except Exception as error:
            reply = {"cause": cause_of(error), "final": isinstance(error, OSError) and error.errno in DISK_ERRORS}
        print(json.dumps(reply), file=replies)


def cause_of(error: BaseException) -> str:
    """One line. HTTP libraries wrap "Connection refused" in several layers, so the system's own words come first."""
    inner: BaseException | None = error
    while inner is not None:
        if isinstance(inner, OSError) and inner.strerror:
            return str(inner.strerror)
        inner = inner.__cause__ or next((part for part in inner.args if isinstance(part, BaseException)), None)
    text = re.sub(r"api_key=\w+", "api_key=…", " ".join(str(error).split()))
    return f"{type(error).__name__}: {text[:300]}"
