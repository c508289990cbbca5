"""Show how many runs are cached and how many are due, why, how long they will take, and what the design can show."""

import argparse
import os
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from fairtrial.cli.config_flags import add_config_flags, add_cores_flag, config_from

if TYPE_CHECKING:
    from fairtrial.runs.planner import PlannedStudy
    from fairtrial.runs.survey import Survey
    from fairtrial.runs.task import Plan

_METHODS_NAMED = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    add_cores_flag(parser, "cores to estimate the time for")


def run(arguments: argparse.Namespace) -> int:
    from fairtrial.analysis.design import limits_of_design
    from fairtrial.runs.planner import make_plan
    from fairtrial.runs.preflight import try_datasets
    from fairtrial.runs.runner import Runner
    from fairtrial.runs.survey import survey

    plan, studies = make_plan(config_from(arguments))
    found = survey(plan, {name: planned.study.retrain for name, planned in studies.items()})
    with Runner(plan) as runner:
        facts = try_datasets(runner, studies, found)
    paragraphs = []
    for name, planned in studies.items():
        lines = list(_work(plan, name, found, arguments.cores or os.cpu_count() or 1))
        if planned.skipped:
            lines.append(f"  Skipped, as the mirror lacks them: {', '.join(planned.skipped)}.")
        for limit in limits_of_design(planned.study, _tasks(plan, name, planned, facts)):
            lines.append(textwrap.fill(f"Design: {limit}", 100, initial_indent="  ", subsequent_indent="    "))
        paragraphs.append("\n".join(lines))
    print("\n\n".join(paragraphs))
    return 0


def _work(plan: "Plan", study: str, found: "Survey", cores: int) -> Iterator[str]:
    from fairtrial.runs.closing import failed_pilots
    from fairtrial.runs.progress import duration
    from fairtrial.runs.reasons import reasons_to_train
    from fairtrial.runs.survey import seconds_due

    runs = plan.of("run", study)
    reasons = reasons_to_train(runs, found)
    yield f"{study}: {len(runs):,} runs, {len(runs) - len(reasons):,} cached, {len(reasons):,} due."
    methods = defaultdict(set)
    for output, reason in reasons.items():
        methods[reason].add(plan.tasks[output].labels["method"])
    for reason, count in Counter(reasons.values()).most_common():
        names = sorted(methods[reason])
        whose = ", ".join(names) if len(names) <= _METHODS_NAMED else f"{len(names)} methods"
        yield f"  {count:>7,}  {reason} ({whose})"
    cached = [found.seals[task.output] for task in runs if task.output not in reasons]
    if not_ok := Counter(seal["status"] for seal in cached if seal and seal["status"] != "ok"):
        yield f"  Cached but not ok: {', '.join(f'{count:,} {status}' for status, count in not_ok.items())}."
    if pilots := failed_pilots(plan, study, found.seals):
        yield f"  {pilots}"
    if due := [task for task in plan.tasks.values() if task.study == study and task.output in found.due]:
        times = [seconds_due(task, found) for task in due]
        what = "Time" if reasons else "Tables and figures are due. Time"
        yield f"  {what}: roughly {duration(max(sum(times) / cores, *times))} on {cores} core{'s' * (cores > 1)}."


def _tasks(plan: "Plan", study: str, planned: "PlannedStudy", facts: dict[str, dict]) -> dict[str, str | None]:
    """Regression or classification, by dataset, as far as it is known without a download."""
    from fairtrial.archive import read_seal

    tasks: dict[str, str | None] = {}
    for figures in plan.of("figures", study):
        path = figures.arguments["results"]["datasets"][figures.dataset]["dataset"]
        known = facts.get(path) or read_seal(Path(path)) or {}
        tasks[figures.dataset] = known.get("task") or planned.origins[figures.dataset].task
    return tasks
