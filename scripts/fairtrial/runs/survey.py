"""Which files of a plan are sound and current, and which are due. It reads, and changes nothing.

All staleness is decided here, from content. Time stamps and Snakemake's metadata play no part.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from fairtrial.archive import read_seal
from fairtrial.files import file_digest
from fairtrial.runs.stamps import is_current
from fairtrial.runs.task import Plan, Task

Seal = dict[str, Any]
NOT_TRAINED = "not in the cache"
_KEYED_INPUTS = ("dataset", "split", "preprocess", "budget")
_SECONDS_A_JOB = 0.02
FAILURES = ("failed", "timeout")


@dataclass
class Survey:
    due: set[str] = field(default_factory=set)  # outputs whose job must run, whether or not they exist
    to_train: dict[str, str] = field(default_factory=dict)  # why, by output; other due runs are linked from the store
    seals: dict[str, Seal | None] = field(default_factory=dict)  # of runs and budgets, by output


def survey(plan: Plan, retrain: Mapping[str, str | None]) -> Survey:
    """`retrain` is each study's setting of that name."""
    found = Survey()
    for task in plan.of("budget"):
        seal = found.seals[task.output] = sound_seal(task, task.output) or sound_seal(task, str(task.stored))
        if seal and (why := _why_again(task, seal, None, retrain[task.study])):
            task.retrain = True
            found.to_train[task.output] = why
    runs = plan.of("run")
    for task in runs:
        _survey_run(task, found, retrain[task.study])
    for task in runs:
        if task.budget and task.output in found.to_train and not found.seals[task.budget]:
            found.to_train[task.budget] = NOT_TRAINED
    found.due |= set(found.to_train)
    # A budget that is found anew may differ, if a crash or a time limit had cut it short. Its trials check their caps.
    found.due |= {task.output for task in runs if task.budget in found.to_train}
    _survey_published(plan, found)
    _survey_inputs(plan, found)
    _calibrate(plan, found)
    return found


def sound_seal(task: Task, path: str) -> Seal | None:
    seal = read_seal(Path(path))
    return seal if seal and seal.get("key") == task.key else None


def is_reusable(task: Task, seal: Seal | None, epoch_cap: int | None) -> bool:
    return seal is not None and not task.retrain and not _why_again(task, seal, epoch_cap, None)


def _why_again(task: Task, seal: Seal, epoch_cap: int | None, retrain: str | None) -> str | None:
    if retrain == "all" or (retrain == "failed" and seal["status"] in FAILURES):
        return f"retrain={retrain}"
    if seal["status"] == "timeout" and (task.timeout is None or task.timeout > seal["timeout"]):
        return "timed out, and the limit is now higher"
    if epoch_cap is not None and seal["epoch_cap"] != epoch_cap:
        return "the budget changed"
    return None


def _survey_run(task: Task, found: Survey, retrain: str | None) -> None:
    budget = found.seals[task.budget] if task.budget and task.budget not in found.to_train else None
    epoch_cap = budget["epoch_cap"] if budget else None
    seal = found.seals[task.output] = sound_seal(task, task.output)
    if seal is None:
        found.due.add(task.output)
        seal = sound_seal(task, str(task.stored))
    if seal is None:
        damaged = Path(task.output).exists() or Path(str(task.stored)).exists()
        found.to_train[task.output] = "the file is damaged" if damaged else NOT_TRAINED
    elif why := _why_again(task, seal, epoch_cap, retrain):
        task.retrain = True
        found.to_train[task.output] = why


def _survey_published(plan: Plan, found: Survey) -> None:
    for task in plan.tasks.values():
        if task.stamp and not (found.due.isdisjoint(task.inputs) and is_current(task, found.seals)):
            found.due.add(task.output)


def _survey_inputs(plan: Plan, found: Survey) -> None:
    """Data files are large, so only those that a due job reads are checked."""
    needed: set[str] = set()
    for task in reversed(plan.tasks.values()):
        if task.output in needed and task.rule in _KEYED_INPUTS and not sound_seal(task, task.output):
            found.due.add(task.output)
        if task.output in needed and task.rule == "download" and not _is_downloaded(task):
            found.due.add(task.output)
        if task.output in found.due and (task.rule != "run" or needs_inputs(task, found)):
            needed.update(task.inputs)


def _is_downloaded(task: Task) -> bool:
    """A download's key is its file's SHA-256."""
    return Path(task.output).is_file() and file_digest(Path(task.output)) == task.key


def needs_inputs(task: Task, found: Survey) -> bool:
    """A run that is only linked from the store reads nothing."""
    return task.output in found.to_train or task.budget in found.to_train


def seconds_due(task: Task, found: Survey) -> float:
    """An estimate for a job that is due."""
    return _SECONDS_A_JOB + (0 if task.stored and task.output not in found.to_train else task.seconds)


def _calibrate(plan: Plan, found: Survey) -> None:
    """Scale each estimate by how the finished runs nearest to it compared with theirs."""
    ratios: dict[tuple[str, ...], list[float]] = defaultdict(list)
    runs = plan.of("run")

    def kin(task: Task) -> list[tuple[str, ...]]:
        return [(task.study, task.labels["method"], task.dataset), (task.study, task.labels["method"])]

    for task in runs:
        if (seal := found.seals[task.output]) and seal["status"] == "ok":
            for family in kin(task):
                ratios[family].append(seal["elapsed"] / task.seconds)
    factors = {family: fmean(values) for family, values in ratios.items()}
    for task in runs:
        task.seconds *= next((factors[family] for family in kin(task) if family in factors), 1)
        task.seconds = min(task.seconds, task.timeout or task.seconds)
