"""Tries users' files and methods before any job starts, so that a mistake costs seconds and one clear message."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fairtrial.errors import UserError
from fairtrial.runs.planner import PlannedStudy
from fairtrial.runs.runner import Runner
from fairtrial.runs.survey import Survey
from fairtrial.runs.task import Task

_MOST_WORKERS = 4


def preflight(runner: Runner, studies: dict[str, PlannedStudy], found: Survey, cores: int) -> dict[str, dict[str, Any]]:
    """Only what has work due is tried. Returns what was learned of each user's file, by its dataset task's output."""
    plan = runner.plan
    own_files = {(name, entry.name) for name, planned in studies.items() for entry in planned.study.datasets if entry.path}
    splits: dict[str, list[dict[str, Any]]] = {}
    for task in plan.of("split"):
        if task.output in found.due and (task.study, task.dataset) in own_files:
            splits.setdefault(task.inputs[0], []).append(task.arguments["arguments"])
    methods = {task.code[-1]: task for task in plan.of("run") if task.output in found.to_train}

    def try_dataset(output: str) -> dict[str, Any]:
        return runner.call(plan.tasks[output], "fairtrial.runs.jobs:try_dataset", {"splits": splits[output]})

    def try_method(task: Task) -> None:
        name, study = task.labels["method"], studies[task.study].study
        arguments = {
            "targets": list(task.arguments["use"].values()),
            "depends": task.arguments["depends"],
            "kind": study.kind,
            "settings": list(study.methods[name].settings().values()),
        }
        try:
            runner.call(task, "fairtrial.runs.method_check:try_method", arguments)
        except UserError as error:
            raise UserError(f"studies.{task.study}.methods.{name}: {error}") from None

    with ThreadPoolExecutor(min(cores, _MOST_WORKERS)) as threads:
        try:
            facts = dict(zip(splits, threads.map(try_dataset, splits), strict=True))
            list(threads.map(try_method, methods.values()))
        except BaseException:
            runner.pool.stop()
            raise
    return facts
