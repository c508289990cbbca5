"""All that the rules need. Only this module, cluster.py, scheduling.py and the launcher know Snakemake.

Some of what it reads and sets on `workflow` is undocumented, so pyproject.toml bounds Snakemake's version and
tests/workflow/ exercises each use.
"""

import inspect
import logging
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from snakemake.common import NOTHING_TO_BE_DONE_MSG
from snakemake.logging import logger

from fairtrial.cluster import ClusterJob, SubmitHost, is_for_cluster
from fairtrial.config.load import STUDY_NAME, load_config
from fairtrial.errors import UserError
from fairtrial.runs.batches import Request
from fairtrial.runs.closing import dead_methods, summary
from fairtrial.runs.planner import PlannedStudy, make_plan
from fairtrial.runs.pool import Stopped
from fairtrial.runs.preflight import preflight
from fairtrial.runs.progress import Progress
from fairtrial.runs.runner import Runner
from fairtrial.runs.survey import Survey, needs_inputs, sound_seal, survey
from fairtrial.runs.task import STAGES, Layout
from fairtrial.scheduling import assume_no_pipes, ignore_time_stamps, schedule_in_order

_HIDDEN_EVENTS = {"workflow_started", "job_info", "job_started", "job_finished", "group_info"}
_CHATTER = ("Select jobs to execute", "Group jobs: inactive", "Using shell", "Rules claiming more threads")


class ExplainedError(Exception):
    """Fails a job whose cause is already on the terminal."""


class Bridge:
    study_pattern = STUDY_NAME

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._workflow = workflow
        self._studies: dict[str, PlannedStudy] = {}
        self._found = Survey()
        self._progress: Progress | None = None
        self._trained: Counter[str] = Counter()
        self._ran: set[str] = set()
        self._adjusted = False
        self._host: SubmitHost | None = None
        self._job: ClusterJob | None = None
        with _exit_on_user_error():
            if workflow.is_main_process:
                self._plan_afresh(config)
            else:
                self._job = ClusterJob(workflow)
                self._plan = self._job.plan
                self._runner = Runner(self._plan)
                self._stop_workers_on_signals()
        self.layout = Layout(self._plan.output)
        _filter_terminal(self._shows)

    def _plan_afresh(self, config: Mapping[str, Any]) -> None:
        loaded = load_config(config, self._workflow.overwrite_configfiles or [])
        self._plan, self._studies = make_plan(loaded)
        self._found = survey(self._plan, {name: planned.study.retrain for name, planned in self._studies.items()})
        self._runner = Runner(self._plan)
        cores = self._workflow.resource_settings.cores or 1
        if "--unlock" not in sys.argv:
            preflight(self._runner, self._studies, self._found, cores)
        logger.addHandler(_WhenNothingToDo(self._conclude_no_op))

    # What the rules ask for while the DAG is built.

    def targets(self, stage: str) -> Callable[[Any], list[str]]:
        def files(_: Any) -> list[str]:
            self._adjust_snakemake()
            rules = {STAGES[stage]} | ({"run"} if stage in ("tables", "report") else set())
            return [task.output for task in self._plan.tasks.values() if task.rule in rules]

        return files

    def inputs(self, pattern: str) -> Callable[[Any], list[str]]:
        def files(wildcards: Any) -> list[str]:
            self._adjust_snakemake()
            task = self._plan.tasks.get(pattern.format_map(wildcards))
            if task and self._job:
                return self._job.inputs(task)
            if task is None or (task.rule == "run" and not needs_inputs(task, self._found)):
                return []
            return task.inputs

        # Snakemake asks for the signature several times a job, which is a tenth of a no-op.
        vars(files)["__signature__"] = inspect.signature(files)
        return files

    def group(self, pattern: str) -> Callable[[Any], str | None]:
        return lambda wildcards: self._plan.batches.get(pattern.format_map(wildcards))

    def memory(self, pattern: str) -> Callable[[Any, int], int]:
        return lambda wildcards, attempt: self._request(pattern.format_map(wildcards)).memory_mb(attempt)

    def runtime(self, pattern: str) -> Callable[[Any, int], int]:
        return lambda wildcards, attempt: self._request(pattern.format_map(wildcards)).minutes(attempt)

    def _request(self, output: str) -> Request:
        if self._host and output in self._host.requests:
            return self._host.requests[output]
        task = self._plan.tasks.get(output)
        return Request(task.memory_mb if task else 1000)

    def _adjust_snakemake(self) -> None:
        """From an input function, as the DAG and the executor's settings do not exist while the Snakefile is read."""
        if self._adjusted:
            return
        self._adjusted = True
        workflow = self._workflow
        ignore_time_stamps()
        assume_no_pipes()
        workflow.dag.forcefiles.update(output for output in self._found.due if Path(output).exists())
        if self._job:
            self._job.adjust_snakemake()
            self._runner.last_attempt = self._job.last_attempt
        elif is_for_cluster(workflow):
            with _exit_on_user_error():
                self._host = SubmitHost(workflow, self._plan, self._found)
        if workflow.execution_settings is not None:
            # Otherwise each `run:` starts a second Snakemake. A profile can ask for this, but cluster jobs read none.
            workflow.execution_settings.use_threads = True

    # What the rules call while the workflow runs.

    def start(self) -> None:
        workflow = self._workflow
        outputs = {str(file) for job in workflow.dag.needrun_jobs() for file in job.output} & set(self._plan.tasks)
        self._ran = outputs
        tasks = [task for task in self._plan.tasks.values() if task.output in outputs]
        if workflow.touch:
            sys.exit("fairtrial: --touch has no use here. Content decides what is current, never a time stamp.")
        if workflow.deployment_settings.deployment_method:
            logger.warning(
                "--software-deployment-method has no effect on fairtrial's rules: they run in the environment of "
                "Snakemake itself. To use conda, create envs/fairtrial.yaml and run Snakemake from it."
            )
            workflow.deployment_settings.deployment_method = frozenset()  # or each job would look for conda
        with _exit_on_user_error():
            for task in tasks:
                self._runner.keep_in_store(task)
            if self._host:
                self._host.hand_over(outputs)
        self._stop_workers_on_signals()
        if workflow.local_exec:
            schedule_in_order(workflow.scheduler, tasks, workflow.cores)
            self._progress = Progress(tasks, set(self._found.to_train), workflow.cores)

    def make(self, output: str) -> None:
        try:
            with self._job.cpus if self._job else nullcontext():
                status = self._runner.make(output)
        except UserError as error:
            if not isinstance(error, Stopped):
                print(f"fairtrial: {error}", file=sys.stderr, flush=True)
                if self._job:
                    self._job.report(str(error))
            raise ExplainedError from None
        task = self._plan.tasks[output]
        if status and task.rule == "run":
            self._trained[task.study] += 1
        if self._progress:
            self._progress.finished(output, status)

    def finish(self, succeeded: bool) -> None:
        self._runner.pool.close()
        if self._progress:
            self._progress.close()
        if self._host:
            with _exit_on_user_error():
                self._trained, causes = self._host.collect()
            for cause in [] if succeeded else causes:
                print(f"fairtrial: {cause}", file=sys.stderr, flush=True)
        seals = self._found.seals
        for output in self._ran & set(seals):
            seals[output] = sound_seal(self._plan.tasks[output], output)
        for name, planned in self._studies.items():
            print(f"\n{summary(self._plan, name, seals, self._trained[name], planned.skipped)}", flush=True)
        if dead := dead_methods(self._plan, seals):
            sys.exit("\n".join(f"fairtrial: {message}" for message in dead))

    def _conclude_no_op(self) -> None:
        if not self._workflow.dryrun:
            self.finish(succeeded=True)

    def _stop_workers_on_signals(self) -> None:
        """Snakemake waits for its threads, and they wait for the workers."""

        def stop(*_: Any) -> None:
            if self._runner.pool.stopped:
                return  # A second signal must not break off Snakemake's cleaning up.
            self._runner.pool.stop()
            raise KeyboardInterrupt

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)

    def _shows(self, record: logging.LogRecord) -> bool:
        """The log file in .snakemake/ gets every message all the same, as does the terminal with --verbose."""
        if self._workflow.dryrun or self._workflow.output_settings.verbose:
            return True
        event, message = str(getattr(record, "event", "")), str(record.msg)
        if self._workflow.local_exec and event in ("progress", "job_error"):
            return False
        return not (event in _HIDDEN_EVENTS or message.startswith(_CHATTER) or ExplainedError.__name__ in message)


class _WhenNothingToDo(logging.Handler):
    """Snakemake calls no hook when all is up to date, but the result and the exit code are wanted then too."""

    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__()
        self._action = action

    def emit(self, record: logging.LogRecord) -> None:
        if record.msg == NOTHING_TO_BE_DONE_MSG:
            self._action()


def _filter_terminal(shows: Callable[[logging.LogRecord], bool]) -> None:
    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(shows)


@contextmanager
def _exit_on_user_error() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        sys.exit(f"fairtrial: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
