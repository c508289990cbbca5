"""The workflow through real sbatch and srun."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import pandas as pd
import pytest
import yaml

from fairtrial import load_run
from workflow_support import FAIRTRIAL, fairtrial, runs_without_times, write_config, write_table

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("slurm")]

TRIALS = 3
# It notes each fit on the cluster, with its job and its Snakemake process, and then does what the test wants.
PROBE = """
import os, signal, subprocess, time
from pathlib import Path
from sklearn.linear_model import Ridge

class Probe(Ridge):
    def __init__(self, random_state=None):
        super().__init__(random_state=random_state)

    def fit(self, X, y):
        if "SLURM_JOB_ID" in os.environ:
            with open("fits.log", "a") as log:
                print(os.environ["SLURM_JOB_ID"], os.getppid(), file=log)
            {}
        return super().fit(X, y)
"""
FAULTY = """
import os
from sklearn.linear_model import Ridge

class Faulty(Ridge):
    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault

    def fit(self, X, y):
        if self.fault == "crash":
            os.abort()
        if self.fault == "raise":
            raise ValueError("on purpose")
        return super().fit(X, y)
"""


def write_project(folder):
    models = {
        "kind": "models",
        "trials": TRIALS,
        "preprocessing": ["on"],
        "datasets": [{"name": "$(touch x) 'a', \"b\"", "path": "table.csv", "target": "y"}],
        "methods": {
            "linear": {},
            "xgboost": {"params": {"iterations": 30}},
            "mlp": {"params": {"iterations": 30}},
            "probe": {"use": "probe.py:Probe"},
            "faulty": {"use": "faulty.py:Faulty", "grid": {"fault": ["none", "raise", "crash"]}},
        },
    }
    optimisers = {
        "preset": "optimisers-published",
        "trials": TRIALS,
        "budget": {"max_epochs": 20},
        "datasets": [{"sklearn": "iris", "architectures": [[2]]}],
        "only": ["backprop", "ga1"],
    }
    write_config(folder, {"models": models, "optimisers": optimisers}, output="my results")
    write_table(folder / "table.csv")
    (folder / "probe.py").write_text(PROBE.format(""))
    (folder / "faulty.py").write_text(FAULTY)
    return folder


def fits(folder):
    log = folder / "fits.log"
    return log.read_text().splitlines() if log.exists() else []


def probe_runs(folder):
    return set(folder.glob("my results/models/runs/*/*/probe/*.npz"))


def stored(folder):
    return {path.name: path.read_bytes() for path in folder.glob("my results/.store/run/*.npz")}


@pytest.fixture(scope="module")
def finished(slurm, tmp_path_factory):
    """Both studies, run on the cluster from nothing to the reports."""
    folder = write_project(tmp_path_factory.mktemp("cluster"))
    return folder, slurm.fairtrial(folder)


@pytest.fixture
def copy(finished, tmp_path):
    folder = shutil.copytree(finished[0], tmp_path / "copy")
    (folder / "fits.log").unlink()
    return folder


def test_both_kinds_of_study_give_the_runs_of_a_local_run(slurm, finished, tmp_path):
    fairtrial(write_project(tmp_path), "run", "tables", "--cores", 2, command=[*slurm.prefix, *FAIRTRIAL])
    for study, count in (("models", 7 * TRIALS), ("optimisers", 2 * TRIALS)):
        local, remote = (runs_without_times(folder / "my results" / study) for folder in (tmp_path, finished[0]))
        pd.testing.assert_frame_equal(local, remote, check_exact=True)
        assert len(remote) == count


def test_each_stage_is_one_submission_and_its_runs_share_a_process(slurm, finished):
    folder, printed = finished
    jobs = slurm.jobs(folder)
    assert [job["comment"].split("_")[1] for job in jobs] == ["prepare", "budget", "train", "present", "report"]
    assert "Cluster submissions: 5" in printed
    assert {(job["state"], job["cpus"]) for job in jobs} == {("COMPLETED", "2")}
    assert all(re.fullmatch(r"1\d:00", job["limit"]) for job in jobs), "minutes were added up over the members"
    assert list(Counter(fits(folder)).values()) == [TRIALS]
    assert not list(folder.glob("my results/.store/plans/*"))


def test_a_failing_method_does_not_cost_its_group(finished):
    folder, printed = finished
    runs = runs_without_times(folder / "my results" / "models")
    assert set(runs["setting"][runs["status"] != "ok"]) == {"fault=raise", "fault=crash"}
    assert "models: 21 of 21 runs done (15 ok, 6 failed); 21 trained now." in printed
    assert "optimisers: 6 of 6 runs done (6 ok); 6 trained now." in printed
    assert "Report: my results/models/report.html" in printed


def test_a_deleted_run_alone_is_redone_on_one_cpu(slurm, copy):
    before, run = stored(copy), min(probe_runs(copy))
    name = run.name.partition("-")[2]
    run.unlink()
    (copy / "my results/.store/run" / name).unlink()
    assert "21 of 21 runs done (15 ok, 6 failed); 1 trained now." in slurm.fairtrial(copy, "train")
    assert {key for key, content in stored(copy).items() if content != before[key]} == {name}
    assert (len(fits(copy)), [job["cpus"] for job in slurm.jobs(copy)]) == (1, ["1"])


def test_a_cancelled_job_is_finished_on_the_next_call(slurm, copy):
    old_runs, old_store = probe_runs(copy), stored(copy)
    # Only the run that takes the one ticket goes through.
    hold = 'while Path("hold").exists() and subprocess.call(["rm", "ticket"]): time.sleep(0.5)'
    (copy / "probe.py").write_text(PROBE.format(hold))
    (copy / "hold").touch()
    (copy / "ticket").touch()
    with slurm.meanwhile(copy, "train", "--retries", 0, succeeds=False) as (printed, wait_until):
        wait_until(lambda: len(fits(copy)) == TRIALS)  # the third run has started, so one has ended
        slurm.command("scancel", slurm.jobs(copy)[0]["id"])
    assert len(stored(copy)) == len(old_store) + 1
    assert re.search(r"Submission train_0, attempt 1: .*CANCELLED.* Log: /", printed.result())
    assert "19 of 21 runs done (13 ok, 6 failed); 1 trained now." in printed.result()

    (copy / "hold").unlink()
    assert "21 of 21 runs done (15 ok, 6 failed); 2 trained now." in slurm.fairtrial(copy, "train")
    assert [job["state"] for job in slurm.jobs(copy)] == ["CANCELLED", "COMPLETED"]
    assert len(probe_runs(copy) - old_runs) == TRIALS


def test_a_plug_in_edited_in_the_queue_is_not_filed_as_the_old_code(slurm, copy):
    (copy / "probe.py").write_text(PROBE.format('print("planned code")'))
    config = yaml.safe_load((copy / "config.yaml").read_text())
    config["studies"]["models"]["methods"]["bystander"] = {"use": "sklearn.linear_model.Ridge"}
    (copy / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    before = stored(copy)
    words = ["train", "--configfile", "config.yaml", "--retries", 0]
    with slurm.meanwhile(copy, *words, succeeds=False) as (printed, wait_until), slurm.queue_held():
        wait_until(lambda: slurm.jobs(copy))
        assert [job["state"] for job in slurm.jobs(copy)] == ["PENDING"]
        (copy / "probe.py").write_text(PROBE.format('print("changed code")'))
        (copy / "config.yaml").write_text("studies: [half edited")
    assert re.search(r"fairtrial: \S*probe.py changed after this job was planned", printed.result())
    new = [load_run(copy / "my results/.store/run" / name) for name in stored(copy).keys() - before.keys()]
    assert ([run.labels["method"] for run in new], fits(copy)) == (["bystander"] * TRIALS, [])

    (copy / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    old_runs = probe_runs(copy)
    assert "24 of 24 runs done (18 ok, 6 failed); 3 trained now." in slurm.fairtrial(copy, "train")
    assert [load_run(path).details["printed"] for path in probe_runs(copy) - old_runs] == ["changed code\n"] * TRIALS


def test_a_run_killed_for_memory_gets_a_larger_job_and_is_no_failure(slurm, copy):
    in_first_job = 'Path("fits.log").read_text().split()[0] == os.environ["SLURM_JOB_ID"]'
    (copy / "probe.py").write_text(PROBE.format(f"if {in_first_job}: os.kill(os.getpid(), signal.SIGKILL)"))
    assert "21 of 21 runs done (15 ok, 6 failed); 3 trained now." in slurm.fairtrial(copy, "train")
    first, second = slurm.jobs(copy)
    assert (first["state"], second["state"]) == ("FAILED", "COMPLETED")
    assert int(second["memory"].removesuffix("M")) == 2 * int(first["memory"].removesuffix("M"))
    assert (first["limit"], second["limit"]) == ("11:00", "33:00")


def test_the_user_can_overrule_the_resources_and_is_told_that_conda_has_no_effect(slurm, copy):
    for run in probe_runs(copy):
        run.unlink()
    resources = ["--set-resources", "train_run:mem_mb=900", "train_run:runtime=7"]
    assert "has no effect on fairtrial's rules" in slurm.fairtrial(copy, "train", "--sdm", "conda", *resources)
    assert [(job["memory"], job["limit"]) for job in slurm.jobs(copy)] == [("1800M", "14:00")]
    assert (len(probe_runs(copy)), fits(copy)) == (TRIALS, [])


def test_ctrl_c_takes_the_jobs_out_of_the_queue(slurm, copy):
    min(probe_runs(copy)).unlink()
    command = [*slurm.prefix, *FAIRTRIAL, "run", "train", "--profile", "slurm", "--slurm-status-command", "squeue"]
    options = {"stderr": subprocess.PIPE, "text": True, "cwd": copy, "env": os.environ | slurm.env}
    with slurm.queue_held(), subprocess.Popen(command, **options) as process:
        assert any("has been submitted" in line for line in process.stderr)
        time.sleep(0.5)  # Snakemake notes the job just after it prints this.
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=300)
        assert [job["state"] for job in slurm.jobs(copy)] == ["CANCELLED"]


def test_a_refused_submission_shows_the_words_of_sbatch(slurm, copy):
    min(probe_runs(copy)).unlink()
    words = ["train", "--retries", 0, "--default-resources", "slurm_partition=absent"]
    assert "invalid partition specified: absent" in slurm.fairtrial(copy, *words, succeeds=False)


def test_downloads_stay_on_the_submit_host(slurm, tmp_path):
    """The server is in the sandbox's own network, and has no file."""
    study = {"preset": "optimisers-published", "trials": 1, "only": ["backprop"], "only_datasets": ["card1"]}
    write_config(tmp_path, {"mine": study}, proben1_url="http://127.0.0.1:8000")
    command = [*slurm.prefix, sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "8000"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline().startswith(b"Serving")
            printed = slurm.fairtrial(tmp_path, "data", "--retries", 0, succeeds=False)
        finally:
            server.terminate()
    assert re.search(r"Cannot download Proben1's card1 .*HTTP 404", printed)
    assert slurm.jobs(tmp_path) == []


@pytest.mark.parametrize(
    ("preset", "runs", "files"), [("optimisers-published", 4320, 6), ("models-published", 2730, 35)]
)
def test_a_published_study_takes_at_most_300_submissions(slurm, tmp_path, preset, runs, files):
    printed = slurm.fairtrial(tmp_path, "--dry-run", "--config", f"preset={preset}")
    groups = len(re.findall(r"\] Group job ", printed))
    assert 5 <= groups <= 300
    assert f"Cluster submissions: {groups}\n" in printed
    assert len(re.findall(r"^ +rule train_run:", printed, re.MULTILINE)) == runs
    ungrouped = Counter(re.findall(r"^(?:local)?rule (\w+)", printed, re.MULTILINE))
    assert ungrouped == {"download_dataset": files, "all": 1}
