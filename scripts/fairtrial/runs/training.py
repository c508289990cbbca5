"""Inside a worker: trains one run and stores it. Whatever a method does wrong is a result, not an error."""

import os
import platform
import re
import sys
import time
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from fairtrial import __version__
from fairtrial.archive import write_archive
from fairtrial.errors import UserError
from fairtrial.protocols.outcome import Outcome, Status
from fairtrial.runs import steps
from fairtrial.runs.loading import importing_for, load_class, refuse_hidden_imports
from fairtrial.runs.worker import Job

_PRINTED_KEPT_BYTES = 2000
_WHOLE = re.compile(r"0|-?[1-9][0-9]*")


def train(job: Job, recipe: dict[str, Any], use: dict[str, str], depends: list[str], epoch_cap: int | None) -> str:
    """Returns the run's status."""
    data = _load_data(job, recipe)
    task = getattr(data, "task", "any")
    target = use.get(task) or use.get("any")
    if target is None:
        return _store(job, Outcome("failed", f"`use` names no class for {task}."), 0, epoch_cap)
    # Kernels compile on import, before the clock starts.
    import_module("fairtrial.protocols.fit" if recipe["step"] == "fit_model" else "fairtrial.protocols.trial")
    with importing_for(target, depends):
        try:
            method = load_class(target)
        finally:
            job.verify_code()
        own_recipe = recipe | {"params": {name: _with_whole_keys(value) for name, value in recipe["params"].items()}}
        job.start_clock()
        started, folder = time.perf_counter(), Path.cwd()
        try:
            outcome = getattr(steps, recipe["step"])(method, data, own_recipe, epoch_cap)
        except BaseException as error:  # A plug-in may also call sys.exit.
            outcome = Outcome("failed", str(error) if isinstance(error, UserError) else traceback.format_exc().strip())
        elapsed = time.perf_counter() - started
        os.chdir(folder)
    job.verify_code()
    if not target.startswith("fairtrial."):
        refuse_hidden_imports(recipe["labels"]["method"])
    if printed := _printed():
        outcome.details["printed"] = printed
    return _store(job, outcome, elapsed, epoch_cap)


def record_loss(job: Job, status: Status, message: str, seconds: float, epoch_cap: int | None) -> str:
    """Store the result of a run whose own worker did not live to do so."""
    return _store(job, Outcome(status, message), seconds, epoch_cap)


def _with_whole_keys(value: Any) -> Any:
    """A copy. JSON has made text of keys such as those of `class_weight: {0: 1, 1: 5}`."""
    if isinstance(value, dict):
        return {int(key) if _WHOLE.fullmatch(key) else key: _with_whole_keys(item) for key, item in value.items()}
    return list(map(_with_whole_keys, value)) if isinstance(value, list) else value


def _load_data(job: Job, recipe: dict[str, Any]) -> Any:
    path = Path(job.task.inputs[0])
    if recipe["step"] == "fit_model":
        return import_module("fairtrial.data.prepared").Prepared.load(path)
    return import_module("fairtrial.data.trial_data").TrialData.load(path)


def _store(job: Job, outcome: Outcome, elapsed: float, epoch_cap: int | None) -> str:
    task = job.task
    recipe = task.arguments["recipe"]
    if task.rule == "budget":
        epoch_cap = int(outcome.figures.get("epoch_cap") or recipe["protocol"]["settings"]["budget"]["max_epochs"])
    meta = {
        "key": task.key,
        "labels": recipe["labels"],
        "recipe": recipe,
        "status": outcome.status,
        "message": outcome.message,
        "figures": {"seconds": elapsed} | ({"epoch_cap": epoch_cap} if epoch_cap else {}) | outcome.figures,
        "details": outcome.details,
        "machine": _machine(),
    }
    seal = {
        "key": task.key,
        "status": outcome.status,
        "elapsed": elapsed,
        "timeout": task.timeout,
        "epoch_cap": epoch_cap,
    }
    write_archive(Path(str(task.stored)), meta, outcome.arrays, seal)
    return outcome.status


def _printed() -> str:
    """The end of what this job wrote to the terminal; the pool points both streams at one file."""
    sys.stdout.flush()
    sys.stderr.flush()
    size = os.fstat(1).st_size
    return os.pread(1, _PRINTED_KEPT_BYTES, max(0, size - _PRINTED_KEPT_BYTES)).decode(errors="replace")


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
