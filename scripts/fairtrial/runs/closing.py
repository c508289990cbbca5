"""What the terminal says at the end: counts, the main result, and where the files are."""

import textwrap
from collections import Counter, defaultdict
from pathlib import Path

from fairtrial.archive import read_archive
from fairtrial.runs.stamps import is_current, read_stamp
from fairtrial.runs.survey import FAILURES, Seal
from fairtrial.runs.task import Layout, Plan, Task

_WIDTH = 100


def summary(plan: Plan, study: str, seals: dict[str, Seal | None], trained: int, skipped: list[str]) -> str:
    runs = plan.of("run", study)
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
    (tables,), (report,) = plan.of("tables", study), plan.of("report", study)
    reported = is_current(report, seals)
    if reported:
        lines += read_stamp(Path(str(report.stamp)))["headline"]
    elif skipped:
        lines.append(f"Skipped, as the mirror lacks them: {', '.join(skipped)}.")
    lines = [
        textwrap.fill(line, _WIDTH, initial_indent="  " * bool(index), subsequent_indent="    ")
        for index, line in enumerate(lines)
    ]
    if reported:
        lines.append(f"  Report: {report.output}")
    if is_current(tables, seals):
        lines.append(
            f"  Tables: {Layout(plan.output).output / study}/ (runs.csv, summary.csv, verdicts.csv, ranks.csv)"
        )
    if stale := [
        task.output for task in (tables, report) if Path(task.output).exists() and not is_current(task, seals)
    ]:
        lines.append(f"  Still there, but out of date: {', '.join(stale)}")
    return "\n".join(lines)


def failed_pilots(plan: Plan, study: str, seals: dict[str, Seal | None]) -> str | None:
    budgets = {task.budget for task in plan.of("run", study) if task.budget}
    failed = [plan.tasks[path] for path in budgets if (seal := seals[path]) and seal["status"] in FAILURES]
    if not failed:
        return None
    methods = ", ".join(sorted({task.labels["method"] for task in failed}))
    return (
        f"Pilots that failed or timed out: {len(failed):,} (of {methods}). Their trials got the highest epoch cap. "
        "`--config retrain=failed` tries them again."
    )


def dead_methods(plan: Plan, seals: dict[str, Seal | None]) -> list[str]:
    """A message for each method of which no run is ok."""
    by_method: dict[tuple[str, str], list[Task]] = defaultdict(list)
    for task in plan.of("run"):
        by_method[task.study, task.labels["method"]].append(task)
    return [
        f"Every run of '{method}' in the study '{study}' failed ({len(tasks):,} in all). The first one says:\n"
        + textwrap.indent(read_archive(Path(tasks[0].output))[0]["message"], "    ")
        for (study, method), tasks in by_method.items()
        if all((seal := seals[task.output]) and seal["status"] != "ok" for task in tasks)
    ]
