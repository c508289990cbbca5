"""Does the tasks of a plan, each in a worker. Called from many threads at once."""

import threading
import time
from pathlib import Path
from typing import Any, Self

from fairtrial.archive import read_seal
from fairtrial.errors import UserError
from fairtrial.files import link_or_copy
from fairtrial.runs import stamps
from fairtrial.runs.pool import Pool, WorkerLost
from fairtrial.runs.survey import is_reusable, sound_seal
from fairtrial.runs.task import Layout, Plan, Task

_GRACE_SECONDS = 0.5


class Runner:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.last_attempt = True  # False in a cluster job that would come back with more memory if it failed
        self.pool = Pool()
        self._compiled = str(Layout(plan.output).compiled)
        self._in_training: dict[str, threading.Lock] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()

    def make(self, output: str) -> str | None:
        """Returns the status, if a run was trained."""
        task = self.plan.tasks.get(output)
        if task is None:
            raise UserError(f"{output} is not one of this config's files. Its runs.csv lists the current runs.")
        if task.stored:
            with self._in_training.setdefault(task.stored, threading.Lock()):  # Two studies may share a run.
                return self._make_run(task)
        if task.stamp:
            self._publish(task)
        else:
            self.call(task, task.call, task.arguments)
        return None

    def call(self, task: Task, call: str, arguments: dict[str, Any], timeout: float | None = None) -> Any:
        request = {
            "call": call,
            "arguments": arguments,
            "compiled": self._compiled,
            "task": {name: getattr(task, name) for name in Task.__slots__},
            "code": [[self.plan.code[name].files, self.plan.code[name].libraries] for name in task.code],
        }
        return self.pool.call(request, task.plug_in, timeout)

    def keep_in_store(self, task: Task) -> None:
        """Snakemake deletes an output before its job runs, so a sound run must have its other name by then."""
        if task.stored and not sound_seal(task, task.stored) and sound_seal(task, task.output):
            link_or_copy(Path(task.output), Path(task.stored))

    def _make_run(self, task: Task) -> str | None:
        stored = str(task.stored)
        budget = read_seal(Path(task.budget)) if task.budget else None
        epoch_cap = budget["epoch_cap"] if budget else None
        status = None
        if not is_reusable(task, sound_seal(task, stored), epoch_cap):
            if task.budget and not budget:
                raise UserError(f"{task.budget} went missing while the workflow ran. Run the same command again.")
            status = self._train(task, epoch_cap)
        link_or_copy(Path(stored), Path(task.output))
        return status

    def _train(self, task: Task, epoch_cap: int | None, second_try: bool = False) -> str:
        try:
            return self.call(task, task.call, task.arguments | {"epoch_cap": epoch_cap}, task.timeout)
        except WorkerLost as lost:
            if lost.killed:
                time.sleep(_GRACE_SECONDS)  # If the whole workflow is being killed, our turn comes now.
                if not second_try:
                    return self._train(task, epoch_cap, second_try=True)
            if lost.seconds is None or (lost.killed and not self.last_attempt):
                raise
            status = "timeout" if lost.timed_out else "failed"
            loss = {"status": status, "message": str(lost), "seconds": lost.seconds, "epoch_cap": epoch_cap}
            return self.call(task, "fairtrial.runs.training:record_loss", loss)

    def _publish(self, task: Task) -> None:
        seals = {
            run: read_seal(Path(run)) for part in task.arguments["results"]["datasets"].values() for run in part["runs"]
        }
        started = time.perf_counter()
        made = self.call(task, task.call, task.arguments)
        notes = {"headline": made.get("headline", []), "seconds": time.perf_counter() - started}
        stamps.write_stamp(task, stamps.runs_digest(task, seals), made["files"], notes)
        if "stamps" in task.arguments:
            stamps.retire_others({Path(str(task.stamp)), *map(Path, task.arguments["stamps"])})
