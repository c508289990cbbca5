"""Which jobs Snakemake runs, and in what order. Both are set through parts of it that are undocumented."""

from collections.abc import Sequence
from typing import Any

from snakemake.jobs import Job

from fairtrial.runs.task import Task


def ignore_time_stamps() -> None:
    """The survey alone decides what is stale.

    `ancient()` is no way to say so: behind an ancient input that is made again, Snakemake skips even forced jobs.
    """

    async def unknown(_: Job) -> None:
        return None

    setattr(Job, "output_mintime", property(unknown))  # noqa: B010


def assume_no_pipes() -> None:
    """No rule makes a pipe. Snakemake's search for one costs the square of a job's inputs: minutes at 40,000 runs."""
    setattr(Job, "is_pipe_or_service_input", lambda job, path: False)  # noqa: B010


def schedule_in_order(scheduler: Any, tasks: Sequence[Task], cores: int) -> None:
    """After each job, the scheduler goes through all jobs that are left, so a study costs the square of its runs.

    Show it just the next few ready jobs, and list the remaining ones only when none is ready: the greedy solver ignores
    them. A plug-in's runs come together, so that its workers start once.
    """
    if scheduler.workflow.scheduling_settings.scheduler != "greedy":
        return
    places = {task.output: (task.plug_in, place) for place, task in enumerate(tasks)}
    queue: list[Any] = []  # the next job last

    def place_of(job: Any) -> tuple[str, int]:
        return places.get(str(job.output[0]), ("", 0)) if job.output else ("", 0)

    class ShortSighted(type(scheduler)):  # type: ignore[misc]
        @property
        def open_jobs(self) -> list[Any]:
            ready = self.workflow.dag.ready_jobs
            queue[-cores:] = [job for job in queue[-cores:] if job in ready]
            if len(queue) < cores or not all(job in ready for job in queue[-cores:]):
                queue[:] = sorted(ready, key=place_of, reverse=True)
            return queue[-cores:]

        @property
        def remaining_jobs(self) -> list[Any]:
            return self.open_jobs or super().remaining_jobs

    scheduler.__class__ = ShortSighted
    scheduler.job_rate_limiter = None  # It protects a cluster's queue, and starts a timer thread for every job.
