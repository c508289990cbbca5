"""How tasks are packed and sized, and what the wrappers make of SLURM's answers. No SLURM is needed."""

import os
import subprocess
from collections import Counter

import pytest

from fairtrial.workflow import slurm
from fairtrial.workflow.batches import Batch, pack
from fairtrial.workflow.survey import survey
from fairtrial.workflow.tasks import ReadTask, RunTask
from workflow_support import plan_of, write_config

NO_CAP = 10**9


def planned(folder, study):
    write_config(folder, {"mine": study})
    return plan_of(folder)


def small_study(**more):
    return {"kind": "models", "trials": 2, "datasets": [{"openml_task": 361280}], "methods": {"xgboost": {}}} | more


@pytest.mark.parametrize("slower", [1, 1000])
@pytest.mark.parametrize(
    "study",
    [{"preset": "optimisers-published"}, {"preset": "models-published"}, small_study(trials=250)],
    ids=["optimisers", "models", "many-splits"],
)
def test_submissions_are_few_and_those_of_a_stage_never_wait_for_each_other(tmp_path, study, slower):
    plan = planned(tmp_path, study)
    found = survey(plan)
    for task in plan.tasks.values():
        task.seconds *= slower
    batches = pack(list(plan.tasks.values()), found, 4)
    batch_of = {task.output: batch.name for batch in batches for task in batch.tasks}
    assert {task.rule for task in plan.tasks.values() if task.output not in batch_of} == {"download_dataset"}
    assert len(batches) <= 300
    for output, name in batch_of.items():
        awaited = {batch_of.get(path, "") for path in plan.tasks[output].upstream} - {name}
        assert name.partition("_")[0] not in {other.partition("_")[0] for other in awaited}


def test_time_follows_the_work_and_grows_up_to_the_cap(tmp_path):
    runs = planned(tmp_path, small_study(trials=4, preprocessing=["on"], timeout=3600)).of(RunTask)
    # 10 to start, and ten times the longest run plus the others shared out.
    assert Batch("", 1, runs, [600, 120, 120, 120]).minutes(1, NO_CAP, {}) == 10 + 10 * (10 + 6)
    assert Batch("", 3, runs, [600, 120, 120, 120]).minutes(1, NO_CAP, {}) == 10 + 10 * (10 + 2)
    one = Batch("", 3, runs[:1], [120])
    assert [one.minutes(attempt, 200, {}) for attempt in (1, 2, 3)] == [30, 3 * 30 + 60, 200]
    assert Batch("", 3, runs, [1] * 4).minutes(2, 5, {"train_run": 7}) == 2 * 7


def test_memory_follows_the_largest_table_and_grows_up_to_the_cap(tmp_path):
    plan = planned(tmp_path, small_study(datasets=[{"openml_task": 361280}, {"openml_task": 361074}]))
    small, large = sorted(plan.of(ReadTask), key=lambda task: task.dataset)

    def memory(*tasks, attempt=1, cap=NO_CAP):
        return Batch("", 2, list(tasks)).memory_mb(attempt, cap, {})

    assert memory(small) < memory(large) == memory(small, large) / 2
    assert (memory(large, attempt=3), memory(large, attempt=3, cap=1500)) == (4 * memory(large), 1500)


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Writes stand-ins for SLURM's commands, and wraps them."""

    def write(**scripts):
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        monkeypatch.chdir(tmp_path)
        slurm.wrap_commands(tmp_path / "wrappers")

    return write


def test_a_job_that_will_not_come_back_is_cancelled(commands):
    states = "1|CANCELLED by 1000\\n2|PREEMPTED\\n3|PREEMPTED\\n4|RUNNING\\n"
    commands(sacct=f"printf '{states}'", squeue='case "$*" in *3) echo PENDING;; *) exit 1;; esac')
    assert subprocess.check_output(["sacct"], text=True) == "1|CANCELLED\n2|CANCELLED\n3|PREEMPTED\n4|RUNNING\n"


def test_only_a_submit_limit_makes_a_job_wait(commands, tmp_path):
    commands(sbatch='echo try >> tries; [ -e "$1" ] && cat && exit; touch "$1"; echo "sbatch: error: $1" >&2; exit 1')
    done = subprocess.run(["sbatch", "QOSMaxSubmitJobPerUserLimit", "/dev/stdin"], input=b"script", capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"script")
    refused = subprocess.run(["sbatch", "QOSMaxWallDurationPerJobLimit"], capture_output=True)
    assert (refused.returncode, refused.stderr) == (1, b"sbatch: error: QOSMaxWallDurationPerJobLimit\n")
    assert Counter((tmp_path / "tries").read_text().split()) == {"try": 3}


def test_runs_that_ask_for_threads_or_a_device_get_submissions_of_their_own(tmp_path):
    methods = {
        "linear": {},
        "forest": {"threads": 2, "resources": {"mem_mb": 3000}},
        "mlp": {"resources": {"gpu": 1}},
    }
    plan = planned(tmp_path, small_study(trials=4, preprocessing=["off"], methods=methods))
    batches = pack(plan.of(RunTask), survey(plan), 4)
    sizes = {"".join({task.labels["method"] for task in each.tasks}): (each.lanes, each.cpus) for each in batches}
    assert sizes == {"linear": (4, 4), "forest": (2, 4), "mlp": (1, 1)}
