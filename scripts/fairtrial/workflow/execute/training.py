"""Inside a worker: trains one run and stores it. Whatever a method does wrong is a result, not an error."""

import os
import platform
import time
import traceback
from functools import cache
from pathlib import Path
from typing import Any

from fairtrial import __version__
from fairtrial.errors import UserError
from fairtrial.processes import printed, start_clock
from fairtrial.store.archive import write_archive
from fairtrial.store.code import is_built_in
from fairtrial.training import Outcome, Status, prepare_libraries
from fairtrial.workflow.execute.loading import importing_for, load_class, refuse_hidden_imports, verify
from fairtrial.workflow.plan.tasks import PilotTask, TrainingTask

_PRINTED_KEPT_BYTES = 2000


def train(task: TrainingTask) -> None:
    epoch_cap = task.epoch_cap()
    if task.pilot and epoch_cap is None:
        raise UserError(f"{task.pilot.stored} went missing while the workflow ran. Run the same command again.")
    training = task.train(Path(task.table), Path(task.prepared))  # Kernels compile here, before the clock starts.
    target = training.class_among(task.use)
    if target is None:
        return record_loss(task, "failed", f"`use` names no class for {training.task}.", 0)
    prepare_libraries(task.recipe["libraries"])
    with importing_for(target, task.depends):
        try:
            method = load_class(target)
        finally:
            verify(task.code)
        start_clock()
        started, folder = time.perf_counter(), Path.cwd()
        try:
            outcome = training.run(method, task.recipe["params"], task.recipe["seed"], epoch_cap)
        except BaseException as error:  # A plug-in may also call sys.exit.
            outcome = Outcome("failed", str(error) if isinstance(error, UserError) else traceback.format_exc().strip())
        elapsed = time.perf_counter() - started
        os.chdir(folder)
    verify(task.code)
    if not is_built_in(target):
        refuse_hidden_imports(task.labels["method"])
    if text := printed(_PRINTED_KEPT_BYTES):
        outcome.details["printed"] = text
    return _store(task, outcome, elapsed, epoch_cap)


def record_loss(task: TrainingTask, status: Status, message: str, seconds: float) -> None:
    """Store the result of a run that did not come to one itself."""
    _store(task, Outcome(status, message), seconds, task.epoch_cap())


def _store(task: TrainingTask, outcome: Outcome, elapsed: float, epoch_cap: Any) -> None:
    if isinstance(task, PilotTask):
        epoch_cap = outcome.figures.get("epoch_cap") or task.highest_cap
    meta = {
        "key": task.key,
        "labels": task.labels,
        "recipe": task.recipe,
        "status": outcome.status,
        "message": outcome.message,
        "figures": {"seconds": elapsed} | ({"epoch_cap": epoch_cap} if epoch_cap else {}) | outcome.figures,
        "details": outcome.details,
        "machine": _machine(),
    }
    seal = {"key": task.key, "status": outcome.status, "elapsed": elapsed, "timeout": task.timeout}
    write_archive(Path(task.stored), meta, outcome.arrays, seal | {"epoch_cap": epoch_cap})


@cache
def _machine() -> dict[str, str]:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "cpu": next(names, platform.processor() or platform.machine()),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "fairtrial": __version__,
    }
