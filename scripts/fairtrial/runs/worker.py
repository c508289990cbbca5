"""A worker process: takes one job at a time as a line of JSON, and answers with one."""

import faulthandler
import json
import os
import subprocess
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fairtrial.errors import UserError
from fairtrial.runs.code import Code
from fairtrial.runs.loading import keep_compiled_code_in, verify, watch_imports
from fairtrial.runs.task import Task


@dataclass
class Job:
    task: Task
    verify_code: Callable[[], None]
    start_clock: Callable[[], None]  # from here on, `timeout` counts and a crash is the method's


def serve(requests_fd: int, replies_fd: int, lifeline_fd: int) -> None:
    _die_with_parent(lifeline_fd)
    faulthandler.enable()
    watch_imports()
    folder = Path.cwd()
    for descriptor in (requests_fd, replies_fd):
        os.set_inheritable(descriptor, False)
    with os.fdopen(requests_fd) as requests, os.fdopen(replies_fd, "w", buffering=1) as replies:

        def reply(**message: Any) -> None:
            sys.stdout.flush()
            replies.write(json.dumps(message) + "\n")

        for line in requests:
            try:
                reply(result=_do(json.loads(line), lambda: reply(started=True)))
            except UserError as error:
                reply(error=str(error))
            except Exception:
                reply(error=traceback.format_exc())
            os.chdir(folder)


def _do(request: dict[str, Any], start_clock: Callable[[], None]) -> Any:
    codes = [Code(*parts) for parts in request["code"]]
    job = Job(Task(**request["task"]), lambda: verify(codes), start_clock)
    job.verify_code()
    if job.task.plug_in:
        keep_compiled_code_in(Path(request["compiled"], job.task.plug_in))
    return resolve_name(request["call"])(job, **request["arguments"])


def _die_with_parent(lifeline_fd: int) -> None:
    """When the parent's end of this pipe closes, even by `kill -9`, a watchdog ends this worker's process group.

    It is a process, not a thread, so it also ends a method that is stuck in C, and any process that the method started.
    """
    subprocess.Popen(["/bin/sh", "-c", f"read _; kill -s KILL -- -{os.getpid()}"], stdin=lifeline_fd)
    os.close(lifeline_fd)
