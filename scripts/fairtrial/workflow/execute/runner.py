"""Has workers do tasks, and puts their results in place. Called from many threads at once."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Self

from fairtrial.errors import UserError
from fairtrial.files import are_one_file, link_or_copy
from fairtrial.processes import Result, WorkerLost
from fairtrial.store.archive import sound_seal
from fairtrial.store.layout import Layout
from fairtrial.workflow.execute.loading import checked_call
from fairtrial.workflow.execute.pool import Pool
from fairtrial.workflow.execute.scratch import Scratch
from fairtrial.workflow.execute.steps import STEPS, DatasetFault
from fairtrial.workflow.plan.tasks import (
    AnyTask,
    DownloadTask,
    PrepareTask,
    PublishTask,
    ReadTask,
    SplitTask,
    Task,
    TrainingTask,
)

_GRACE_SECONDS = 0.5


class Workers:
    """A pool whose calls run no other code than their task's key covers."""

    def __init__(self, output: str) -> None:
        self.pool = Pool()
        self._compiled = Layout(output).compiled

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()

    def call(self, task: Task, function: Callable[[], Result], timeout: float | None = None) -> Result:
        compiled = self._compiled / task.plug_in if task.plug_in else None
        return self.pool.call(partial(checked_call, function, task.code, compiled), task.plug_in, timeout, task.threads)


class Runner:
    def __init__(self, workers: Workers, scratch: Scratch, last_attempt: bool = True) -> None:
        self._workers, self._scratch = workers, scratch
        self._last_attempt = last_attempt  # False in a batch that would come back with more memory if it failed
        self._in_hand: dict[str, threading.Lock] = {}

    def make(self, step: Callable[[AnyTask], None], task: AnyTask) -> bool:
        """Do the step, unless its result is in the store or its dataset cannot be used. Returns whether it was done."""
        if (usable := self.usable(task)) is None:
            return False
        with self._in_hand.setdefault(task.stored, threading.Lock()):  # Two studies may share a result.
            if usable.is_stored():
                return False
            try:
                self._do(step, usable)
            except DatasetFault as fault:
                self._scratch.record_fault(task, str(fault))
        return True

    def deliver(self, task: Task, outputs: Iterable[str]) -> None:
        if self.usable(task) or (isinstance(task, TrainingTask) and task.is_stored()):
            task.link()
        else:
            self._scratch.hold_places(outputs)

    def usable(self, task: AnyTask) -> AnyTask | None:
        """The task without the datasets that cannot be used; None if it has no other."""
        if not isinstance(task, PublishTask):
            return None if self._scratch.faults(task.study, [task.dataset]) else task
        rest = task.without(self._scratch.faults(task.study, task.files.datasets))
        return rest if rest.files.datasets else None

    def _do(self, step: Callable[[AnyTask], None], task: AnyTask, second_try: bool = False) -> None:
        try:
            self._workers.call(task, partial(step, task), task.timeout)
        except WorkerLost as lost:
            if lost.killed:
                time.sleep(_GRACE_SECONDS)  # If the whole workflow is being killed, our turn comes now.
                if not second_try:
                    return self._do(step, task, second_try=True)
                if not self._last_attempt:
                    raise
            if isinstance(task, ReadTask | SplitTask | PrepareTask):
                raise DatasetFault(f"Dataset '{task.dataset}': {lost}") from None
            if lost.seconds is None or not isinstance(task, TrainingTask):
                raise
            self._workers.call(task, partial(_record_loss, task, lost.timed_out, str(lost), lost.seconds))
        return None


def _record_loss(task: TrainingTask, timed_out: bool, message: str, seconds: float) -> None:
    from fairtrial.workflow.execute.training import record_loss

    record_loss(task, "timeout" if timed_out else "failed", message, seconds)


def keep_in_store(task: Task) -> None:
    """Steps read from the store, and Snakemake deletes an output before its job runs. So a sound file belongs there."""
    output, stored = Path(task.output), Path(task.stored)
    if isinstance(task, DownloadTask | PublishTask) or not output.exists() or are_one_file(task.output, task.stored):
        return
    if not sound_seal(task.stored, task.key) and sound_seal(task.output, task.key):
        link_or_copy(output, stored)


def run_batch(folder: Path, name: str, last_attempt: bool) -> list[str]:
    """On a compute node. What one task does wrong costs no other its result. Returns a line for each that was done."""
    scratch = Scratch(folder)
    output, batch = scratch.load(name)
    workers = Workers(output)
    runner, failures = Runner(workers, scratch, last_attempt), []

    def make(task: Task) -> str:
        try:
            return f"{task.output}: {'made' if runner.make(STEPS[type(task)], task) else 'not needed'}"
        except UserError as error:
            failures.append(str(error))
            return f"{task.output}: failed"

    lines: list[str] = []
    with ThreadPoolExecutor(batch.lanes) as threads:
        for kind in STEPS:
            tasks = [task for task in batch.tasks if type(task) is kind]
            lines += threads.map(make, sorted(tasks, key=lambda task: task.plug_in))
    workers.pool.close()
    for failure in failures:
        scratch.record_error(failure)
    if failures:
        raise UserError("\n".join(dict.fromkeys(failures)))
    return lines
