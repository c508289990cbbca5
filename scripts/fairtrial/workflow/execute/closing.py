"""What the terminal says at the end: counts, the main result, and where the files are."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from fairtrial.store.archive import Seal, read_meta
from fairtrial.workflow.plan.survey import FAILURES
from fairtrial.workflow.plan.tasks import PilotTask, Plan, ReportTask, RunTask

_WIDTH = 100
Seals = Mapping[str, Seal | None]


def summary(plan: Plan, study: str, seals: Seals, trained: int, faults: Mapping[str, str]) -> str:
    runs = plan.of(RunTask, study)
    statuses = {task.output: seal["status"] for task in runs if (seal := seals[task.output])}
    counts = Counter(statuses.values())
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    first = f"{study}: {len(statuses):,} of {len(runs):,} runs done" + (f" ({tally})" if tally else "")
    lines = [f"{first}; {trained:,} trained now."]
    troubled = Counter(task.labels["method"] for task in runs if statuses.get(task.output, "ok") != "ok")
    if troubled:
        again = " `--config retrain=failed` tries the failed ones again." if set(counts) & set(FAILURES) else ""
        lines.append(f"Not ok: {', '.join(f'{count:,} of {name}' for name, count in troubled.items())}.{again}")
    if pilots := failed_pilots(plan, study, seals):
        lines.append(pilots)
    (whole,) = plan.of(ReportTask, study)
    report, tables = whole.without(faults), whole.tables.without(faults)
    current = [task.output for task in (tables, report) if task.stamp.is_in_place(task.source(seals))]
    lines += report.stamp.read()["headline"] if report.output in current else whole.files.absences()
    lines = [
        textwrap.fill(line, _WIDTH, initial_indent="  " * bool(index), subsequent_indent="    ", break_on_hyphens=False)
        for index, line in enumerate(lines)
    ]
    if report.output in current:
        lines.append(f"  Report: {report.output}")
    if tables.output in current:
        lines.append(
            f"  Tables: {whole.files.folder}/ (recommendations.csv, runs.csv, summary.csv, verdicts.csv, ranks.csv)"
        )
    if stale := [task.output for task in (tables, report) if Path(task.output).exists() and task.output not in current]:
        lines.append(f"  Still there, but out of date: {', '.join(stale)}")
    return "\n".join(lines)


def failed_pilots(plan: Plan, study: str, seals: Seals) -> str | None:
    failed = [task for task in plan.of(PilotTask, study) if (seal := seals[task.output]) and seal["status"] in FAILURES]
    if not failed:
        return None
    methods = ", ".join(sorted({task.labels["method"] for task in failed}))
    return (
        f"Pilots that failed or timed out: {len(failed):,} (of {methods}). Their trials got the highest epoch cap. "
        "`--config retrain=failed` tries them again."
    )


def dead_methods(plan: Plan, seals: Seals) -> list[str]:
    """A message for each method of which no run is ok."""
    by_method: dict[tuple[str, str], list[RunTask]] = defaultdict(list)
    for task in plan.of(RunTask):
        by_method[task.study, task.labels["method"]].append(task)
    return [
        f"Every run of '{method}' in the study '{study}' failed ({len(tasks):,} in all). The first one says:\n"
        + textwrap.indent(read_meta(Path(tasks[0].output))["message"], "    ")
        for (study, method), tasks in by_method.items()
        if all((seal := seals[task.output]) and seal["status"] != "ok" for task in tasks)
    ]
