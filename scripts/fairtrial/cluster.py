"""The bridge's two sides on a cluster: the submit host, which plans, and a job, which follows the saved plan.

A job must not plan again, as config and code may have changed while it waited. Like bridge.py, this uses undocumented
parts of Snakemake; tests/cluster/ exercises each.
"""

import json
import os
import shutil
import sys
import threading
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from snakemake.logging import logger

from fairtrial.errors import UserError
from fairtrial.files import link_or_copy, value_digest, write_text
from fairtrial.runs.batches import Request, assign_batches, size_requests
from fairtrial.runs.survey import Seal, Survey, sound_seal
from fairtrial.runs.task import Layout, Plan, Task

_FOLDER_VARIABLE = "FAIRTRIAL_PLAN"


def is_for_cluster(workflow: Any) -> bool:
    """A dry run counts as local whatever the executor. Of a remote one it keeps --jobs, and the use of threads."""
    if workflow.dryrun:
        return workflow.resource_settings.nodes is not None and workflow.execution_settings.use_threads
    return not workflow.local_exec


class SubmitHost:
    def __init__(self, workflow: Any, plan: Plan, found: Survey) -> None:
        self._workflow, self._plan, self._found = workflow, plan, found
        self._cores = workflow.resource_settings.cores
        if self._cores in (None, sys.maxsize):
            raise UserError("On a cluster, --cores is the number of CPUs of one job. Give it, or use --profile slurm.")
        self._folder = Layout(plan.output).plans.absolute() / uuid.uuid4().hex
        self._runs: list[Task] = []
        self._stored_before: dict[str, Seal | None] = {}
        self.requests: dict[str, Request] = {}
        plan.batches = assign_batches(plan, found)
        _set_up_groups(workflow, plan)
        workflow.dag.dag_processors.append(self)

    def process(self) -> None:
        """Snakemake calls this once the DAG is whole. Only then is it known which tasks will run."""
        dag = self._workflow.dag
        jobs = [job for job in dag.needrun_jobs() if job.group]
        self.requests = size_requests(self._plan, self._found, (str(job.output[0]) for job in jobs), self._cores)
        for job in jobs:
            job.reset_params_and_resources()
        if jobs:
            logger.info(f"Cluster submissions: {len({dag.get_job_group(job) for job in jobs}):,}")

    def hand_over(self, outputs: set[str]) -> None:
        self._runs = [task for task in self._plan.of("run") if task.output in outputs]
        self._stored_before = {task.output: sound_seal(task, str(task.stored)) for task in self._runs}
        self._plan.save(self._folder / "plan.json", outputs)
        limits = {"cores": self._cores, "attempts": 1 + self._workflow.execution_settings.retries}
        write_text(self._folder / "limits.json", json.dumps(limits))
        os.environ[_FOLDER_VARIABLE] = str(self._folder)
        # A job would fail on a config file that is being edited, and --config would pass through two shells.
        self._workflow.config_settings.configfiles = []
        self._workflow.config_settings.config_args = []
        self._workflow.scheduler._executor.print_job_error = _print_job_error

    def collect(self) -> tuple[Counter[str], list[str]]:
        """The runs that jobs trained, by study, and why any job failed."""
        trained: Counter[str] = Counter()
        for task in self._runs:
            if seal := sound_seal(task, str(task.stored)):
                trained[task.study] += seal != self._stored_before[task.output]
                if not Path(task.output).exists():  # Snakemake deletes every output of a group that fails.
                    link_or_copy(Path(str(task.stored)), Path(task.output))
        causes = sorted(path.read_text() for path in self._folder.glob("*.txt"))
        shutil.rmtree(self._folder, ignore_errors=True)
        return trained, causes


class ClusterJob:
    """Both Snakemake processes of a submission: the one that sbatch starts, and the one that it starts with srun."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        if _FOLDER_VARIABLE not in os.environ:
            raise UserError(f"This job was not given {_FOLDER_VARIABLE}. Jobs must inherit Snakemake's environment.")
        self._folder = Path(os.environ[_FOLDER_VARIABLE])
        try:
            self.plan = Plan.load(self._folder / "plan.json")
            self._limits = json.loads((self._folder / "limits.json").read_text())
        except OSError as error:
            raise UserError(
                f"Cannot read this job's plan in {self._folder}: {error.strerror}. Either the command that submitted "
                "it has ended, or `output` is not on a shared file system."
            ) from error
        # Snakemake would use every CPU that it sees, also where the cluster does not hide those of other jobs.
        self.cpus = threading.Semaphore(self._limits["cores"])

    def adjust_snakemake(self) -> None:
        _set_up_groups(self._workflow, self.plan)
        self._workflow.execution_settings.keep_going = True  # What the other members finish stays in the store.

    @property
    def last_attempt(self) -> bool:
        return self._workflow.execution_settings.attempt >= self._limits["attempts"]

    def inputs(self, task: Task) -> list[str]:
        """Those that this job makes itself. The others were there before it was submitted."""
        batches = self.plan.batches
        return [path for path in task.inputs if batches.get(path, "") == batches.get(task.output)]

    def report(self, cause: str) -> None:
        """For the submit host's terminal."""
        with suppress(UserError):  # A full disk may be the very cause, and the job's log has it too.
            write_text(self._folder / f"{value_digest(cause)}.txt", cause)


def _print_job_error(submitted: Any, msg: str | None = None, aux_logs: Sequence[str] = (), **_: Any) -> None:
    """Snakemake's own message lists every member of a group, and drops the cause, such as sbatch's refusal."""
    job = submitted.job
    cause = (msg or "").partition("\n    sbatch call:")[0].strip()
    logs = "".join(f" Log: {log}" for log in aux_logs)
    logger.error(f"Submission {job.groupid if job.is_group() else job.name}, attempt {job.attempt}: {cause}{logs}")


def _set_up_groups(workflow: Any, plan: Plan) -> None:
    """Only connected jobs share a submission, unless Snakemake is told how many components to merge."""
    workflow.group_settings.group_components = dict(Counter(plan.batches.values()))
    # Two steps would take the square of the runs: one looks at a job once for each input that has just been made,
    # and one searches each group for cycles once for each member. Groups are packed by stage, so they have none.
    dag, update_ready = workflow.dag, workflow.dag.update_ready
    dag.update_ready = lambda jobs=None: update_ready(jobs and set(jobs))
    dag._check_groups = lambda: None
