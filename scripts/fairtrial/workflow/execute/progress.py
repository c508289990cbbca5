"""One progress bar on a terminal; a plain line now and then elsewhere."""

import sys
import threading
import time
from collections.abc import Sequence

from fairtrial.workflow.plan.survey import Survey
from fairtrial.workflow.plan.tasks import RunTask, Task

_SECONDS_BETWEEN_LINES = 15


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def time_for(tasks: Sequence[Task], found: Survey, cores: int) -> str:
    times = [found.seconds(task) for task in tasks]
    return f"roughly {duration(max(sum(times) / cores, *times))} on {cores} core{'s' * (cores > 1)}"


class Progress:
    def __init__(self, tasks: Sequence[Task], found: Survey, cores: int) -> None:
        self._seconds = {task.output: found.seconds(task) for task in tasks}
        self._runs = {task.output for task in tasks if isinstance(task, RunTask) and task.output in found.to_train}
        self._total = sum(self._seconds.values())
        self._done_seconds = 0.0
        self._done_runs = self._not_ok = 0
        self._cores = cores
        self._lock = threading.Lock()
        self._started = self._last_line = time.monotonic()
        self._bar = None
        if self._runs:
            print(
                f"Training {len(self._runs):,} runs. That should take {time_for(tasks, found, cores)}.",
                file=sys.stderr,
                flush=True,
            )
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            columns = (progress.BarColumn(), progress.TextColumn("{task.description}"))
            self._bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2)
            self._row = self._bar.add_task(self._text(), total=self._total)
            self._bar.start()

    def finished(self, output: str, status: str | None) -> None:
        with self._lock:
            self._done_seconds += self._seconds.get(output, 0)
            if output in self._runs:
                self._done_runs += 1
                self._not_ok += status not in ("ok", None)
            if self._bar:
                self._bar.update(self._row, completed=self._done_seconds, description=self._text())
            elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
                self._last_line = time.monotonic()
                print(self._text(), file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _text(self) -> str:
        # The pace so far corrects the estimates; a few seconds of assumed pace steady it at the start.
        pace = (time.monotonic() - self._started + 10 / self._cores) / (self._done_seconds + 10)
        left = f"about {duration((self._total - self._done_seconds) * pace)} left"
        if not self._runs:
            return f"No run to train; {left}"
        return f"{self._done_runs:,} of {len(self._runs):,} runs done, {self._not_ok:,} not ok, {left}"
