"""Tries users' files and methods before any job starts, so that a mistake costs seconds and one clear message.

Only what has work due is tried.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fairtrial.errors import UserError
from fairtrial.runs.planner import PlannedStudy
from fairtrial.runs.runner import Runner
from fairtrial.runs.survey import Survey
from fairtrial.runs.task import Task

_MOST_WORKERS = 4


def preflight(runner: Runner, studies: dict[str, PlannedStudy], found: Survey, cores: int) -> None:
    """Also tells the user how each of their files was read."""
    try:
        facts = try_datasets(runner, studies, found)
        _try_methods(runner, studies, found, cores)
    except BaseException:
        runner.pool.stop()
        raise
    for output, learned in facts.items():
        print("\n".join(_describe(runner.plan.tasks[output].dataset, learned)), file=sys.stderr, flush=True)


def try_datasets(
    runner: Runner, studies: dict[str, PlannedStudy], found: Survey, keep: bool = False
) -> dict[str, dict[str, Any]]:
    """What was learned of each user's file, by its dataset task's output. With `keep`, that output is stored."""
    own = {(name, entry.name) for name, planned in studies.items() for entry in planned.study.datasets if entry.path}
    splits: dict[str, list[dict[str, Any]]] = {}
    for task in runner.plan.of("split"):
        if task.output in found.due and (task.study, task.dataset) in own:
            splits.setdefault(task.inputs[0], []).append(task.arguments["arguments"])
    return {
        output: runner.call(runner.plan.tasks[output], "fairtrial.runs.jobs:try_dataset", {"splits": due, "keep": keep})
        for output, due in splits.items()
    }


def _try_methods(runner: Runner, studies: dict[str, PlannedStudy], found: Survey, cores: int) -> None:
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

    methods = {task.code[-1]: task for task in runner.plan.of("run") if task.output in found.to_train}
    # No `with`: that would wait for the other threads, and only stopping the pool ends those at once.
    threads = ThreadPoolExecutor(min(cores, _MOST_WORKERS))
    try:
        list(threads.map(try_method, methods.values()))
    finally:
        threads.shutdown(wait=False)


def _describe(name: str, facts: dict[str, Any]) -> Iterator[str]:
    size = f"{facts['rows']:,} rows, {facts['features']:,} features"
    yield f"{name}: {facts['task']} of '{facts['target']}' ({size})."
    yield from (f"  {note}" for note in facts["notes"])
