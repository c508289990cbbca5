"""Packs tasks into cluster submissions. Each stage is packed apart, so that no two submissions wait for each other."""

import math
from collections import defaultdict

from fairtrial.runs.survey import Survey
from fairtrial.runs.task import Plan, Task

_STAGES = {"dataset": "prepare", "split": "prepare", "preprocess": "prepare", "budget": "budget", "run": "train", "figures": "figures"}
_MOST_SUBMISSIONS = {"prepare": 35, "budget": 20, "train": 200, "figures": 35}
_SECONDS_WORTH_A_SUBMISSION = 120
# Snakemake names every member on one command line, which Linux limits to 128 kB.
_MOST_MEMBERS = 400
_SECONDS_A_JOB = 0.05


def assign_batches(plan: Plan, found: Survey) -> dict[str, str]:
    """The submission of each output. Tasks that are not due have one too, in case they are forced."""
    units: dict[str, dict[str, list[Task]]] = defaultdict(lambda: defaultdict(list))
    datasets: dict[str, str] = {}
    for task in plan.tasks.values():
        if stage := _STAGES.get(task.rule):
            # A dataset's preparing tasks feed each other, so they stay together.
            together = datasets[task.inputs[0]] if task.rule in ("split", "preprocess") else task.output
            datasets[task.output] = together
            units[stage][together].append(task)

    def seconds(task: Task) -> float:
        linked = task.stored is not None and task.output not in found.to_train
        return _SECONDS_A_JOB + (0 if linked else task.seconds)

    batches = {}
    for stage, groups in units.items():
        for state in ("due", "cached"):
            chosen = [unit for unit in groups.values() if any(task.output in found.due for task in unit) == (state == "due")]
            weights = [sum(map(seconds, unit)) for unit in chosen]
            share = max(_SECONDS_WORTH_A_SUBMISSION, sum(weights) / _MOST_SUBMISSIONS[stage])
            number, filled, members = 0, 0.0, 0
            for unit, weight in zip(chosen, weights, strict=True):
                if filled >= share or (members and members + len(unit) > _MOST_MEMBERS):
                    number, filled, members = number + 1, 0.0, 0
                filled, members = filled + weight, members + len(unit)
                batches |= {task.output: f"{stage}_{state}_{number}" for task in unit}
    return batches


def minutes_to_ask(task: Task, attempt: int) -> int:
    """Several times the estimate, and twice that with each new attempt. A group asks for the sum over its members."""
    seconds = 5 * task.seconds * 2 ** (attempt - 1)
    if task.timeout is not None:
        seconds = min(seconds, task.timeout)
    start_up_minutes = 0 if task.rule in ("split", "preprocess", "run") else 4
    return start_up_minutes + attempt + math.ceil(seconds / 60)
