"""Packs tasks into cluster submissions, and says how much time and memory each asks for."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from fairtrial.runs.survey import Survey, seconds_due
from fairtrial.runs.task import Plan, Task

# Each stage is packed apart, so that no two submissions wait for each other.
_STAGES = {
    "dataset": "prepare",
    "split": "prepare",
    "preprocess": "prepare",
    "budget": "budget",
    "run": "train",
    "tables": "present",
    "figures": "present",
    "report": "report",
}
_MOST_SUBMISSIONS = {"read": 10, "prepare": 25, "budget": 15, "train": 200, "present": 25, "report": 5}
_SECONDS_WORTH_A_SUBMISSION = 120
# Snakemake names every member on one command line, which Linux limits to 128 kB.
_MOST_MEMBERS = 200
_START_UP_MINUTES = 10  # imports from a shared file system, and compiling the kernels
_SAFETY_FACTOR = 5
_GROWTH_AN_ATTEMPT = 3


@dataclass(frozen=True)
class Request:
    """One task's part of what its submission asks for."""

    first_memory_mb: int
    first_minutes: int = 0
    timeout_minutes: int = 0

    def memory_mb(self, attempt: int) -> int:
        return self.first_memory_mb * 2 ** (attempt - 1)

    def minutes(self, attempt: int) -> int:
        """A run that hangs becomes a result only if its job outlasts the run's own time limit."""
        return self.first_minutes * _GROWTH_AN_ATTEMPT ** (attempt - 1) + (self.timeout_minutes if attempt > 1 else 0)


def assign_batches(plan: Plan, found: Survey) -> dict[str, str]:
    """The submission of each output. Tasks that are not due have one too, in case they are forced."""
    batches: dict[str, str] = {}
    for (stage, due), units in _units(plan, found).items():
        weights = [sum(seconds_due(task, found) for task in unit) for unit in units]
        share = max(_SECONDS_WORTH_A_SUBMISSION, sum(weights) / _MOST_SUBMISSIONS[stage])
        number, filled, members = 0, 0.0, 0
        for unit, weight in zip(units, weights, strict=True):
            if filled >= share or members + len(unit) > _MOST_MEMBERS:
                number, filled, members = number + 1, 0.0, 0
            filled, members = filled + weight, members + len(unit)
            batches |= {task.output: f"{stage}_{'' if due else 'cached_'}{number}" for task in unit}
    return batches


def size_requests(plan: Plan, found: Survey, outputs: Iterable[str], cores: int) -> dict[str, Request]:
    """For the tasks that will really run, `cores` at a time.

    Snakemake adds up a group's minutes, each a whole number, so the first member asks for all and the others for none.
    It adds up the memory of any members that it puts side by side, so each asks for that of the largest.
    """
    members = defaultdict(list)
    for output in outputs:
        if output in plan.batches:
            members[plan.batches[output]].append(plan.tasks[output])
    requests = {}
    for first, *others in members.values():
        tasks = [first, *others]
        seconds = [seconds_due(task, found) for task in tasks]
        # However the tasks are ordered, they end by then.
        span = (sum(seconds) - max(seconds)) / cores + max(seconds)
        memory_mb = max(task.memory_mb for task in tasks)
        requests[first.output] = Request(
            memory_mb,
            _START_UP_MINUTES + math.ceil(_SAFETY_FACTOR * span / 60),
            math.ceil(max(task.timeout or 0 for task in tasks) / 60),
        )
        requests |= dict.fromkeys((task.output for task in others), Request(memory_mb))
    return requests


def _units(plan: Plan, found: Survey) -> dict[tuple[str, bool], list[list[Task]]]:
    """The sets of tasks that stay together, by stage and by whether they are due.

    A dataset's preparing tasks feed each other, and are one unit. If they are too many, it is read in a stage before.
    """
    readers = Counter(task.inputs[0] for task in plan.tasks.values() if task.rule in ("split", "preprocess"))
    units: dict[str, list[Task]] = {}
    stages = {}
    for task in plan.tasks.values():
        if task.rule in ("split", "preprocess") and readers[task.inputs[0]] < _MOST_MEMBERS:
            units[task.inputs[0]].append(task)
        elif task.rule == "preprocess":
            units[task.inputs[1]].append(task)
        elif task.rule in _STAGES:
            units[task.output] = [task]
            stages[task.output] = "read" if readers[task.output] >= _MOST_MEMBERS else _STAGES[task.rule]
    sorted_units = defaultdict(list)
    for first, unit in units.items():
        sorted_units[stages[first], any(task.output in found.due for task in unit)].append(unit)
    return sorted_units
