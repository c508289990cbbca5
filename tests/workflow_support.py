"""Runs the real workflow in a folder, and looks at what it did."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import yaml
from filelock import FileLock

from fairtrial.cli import compare
from fairtrial.config.reading import read_yaml
from fairtrial.kinds import results_of
from fairtrial.workflow.planner import make_plan
from fairtrial.workflow.studies import load_config

FAIRTRIAL = [sys.executable, "-m", "fairtrial"]


def fairtrial(folder, *words, succeeds=True, env=None, command=FAIRTRIAL):
    """What the command printed, both streams together."""
    done = subprocess.run(
        [*command, *map(str, words)],
        cwd=folder,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert (done.returncode == 0) == succeeds, done.stdout[-6000:]
    return done.stdout


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def config_from_flags(*words):
    """What `fairtrial compare` would run."""
    compare.add_arguments(parser := argparse.ArgumentParser())
    return compare.config_of(parser.parse_args(words))


def built_once(tmp_path_factory, worker_id, name, build):
    """A folder that `build` has filled, shared by all of pytest's processes."""
    root = tmp_path_factory.getbasetemp()
    folder = (root if worker_id == "master" else root.parent) / f"shared-{name}"
    done = folder.with_suffix(".done")
    with FileLock(folder.with_suffix(".lock")):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            done.touch()
    return folder


def write_config(folder, studies, **shared):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "config.yaml").write_text(yaml.safe_dump({**shared, "studies": studies}, sort_keys=False))


def plan_of(folder, **overrides):
    """The plan of the folder's config.yaml. Digests are cached by the process, so edit no code between two calls."""
    with chdir(folder):
        config = read_yaml(Path("config.yaml")) | overrides
        config["output"] = str(Path(config.get("output", "results")).absolute())
        return make_plan(load_config(config, ["config.yaml"]))


def load_results(folder, study):
    files = plan_of(folder).studies[study]
    return results_of(files, {})


def runs_without_times(study_folder):
    runs = pd.read_csv(Path(study_folder, "runs.csv"))
    return runs.drop(columns=[column for column in runs if "seconds" in column])


def write_table(path, rows=120, classes=None, seed=0):
    """A small table with a learnable target `y`: numbers, or `classes` kinds of word."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=["a", "b", "c"])
    table["colour"] = rng.choice(["red", "green", "blue"], rows)
    signal = table["a"] + table["b"] ** 2 + (table["colour"] == "red") + rng.normal(0, 0.5, rows)
    table["y"] = pd.qcut(signal, classes, labels=[f"k{k}" for k in range(classes)]) if classes else signal.round(3)
    table.to_csv(path, index=False)
    return table
