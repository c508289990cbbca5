"""A plug-in gets what its config says, and reaches no other method's results."""

import shutil
from contextlib import chdir

import joblib
import pandas as pd
import pytest

from fairtrial import UserError, load_run, load_study
from fairtrial.store.opened import first_changed, opened_by, watching
from fairtrial.workflow.survey import survey
from workflow_support import fairtrial, plan_of, write_config

MODEL = """
import numpy as np
{head}

class Model:
    def __init__(self, **params):
        self.params = params

    def fit(self, x, y):
        self.details_ = {{"found": {found}}}
        with open("fits.log", "a") as log:
            log.write("fit\\n")

    def predict(self, x):
        return x[:, 0]
"""


def write(path, text="", **parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text or MODEL.format(**{"head": ""} | parts))


def run(folder, methods, studies=("s",), cores=1):
    """What each method found, in its newest run."""
    study = {"kind": "models", "trials": 2, "preprocessing": "off", "datasets": [{"sklearn": "diabetes"}]}
    write_config(folder, {name: study | {"methods": methods} for name in studies})
    fairtrial(folder, "run", "train", "--cores", cores)
    runs = map(load_run, sorted(folder.glob("results/s/runs/**/*.npz"), key=lambda path: path.stat().st_mtime_ns))
    return {run.labels["method"]: run.details["found"] for run in runs}


def test_plug_ins_share_neither_modules_nor_settings(tmp_path):
    for version, mode in (("one", "raise"), ("two", "ignore")):
        head = f"from lib import util\nbefore = np.geterr()['over']\nnp.seterr(all='{mode}')"
        write(tmp_path / version / "model.py", head=head, found="[util.NAME, before, self.params['weight'][1]]")
        write(tmp_path / version / "lib" / "util.py", f"NAME = '{version}'")
    methods = {name: {"use": f"{name}/model.py:Model", "params": {"weight": {0: 1, 1: 5}}} for name in ("one", "two")}
    assert run(tmp_path, methods) == {"one": ["one", "warn", 5], "two": ["two", "warn", 5]}


@pytest.mark.slow
def test_a_plug_ins_own_compile_cache_cannot_go_stale(tmp_path):
    head = "from numba import njit\nfrom inner import value\n@njit(cache=True)\ndef outer():\n    return value()"
    write(tmp_path / "model.py", head=head, found="outer()")
    for value in (1, 2):
        write(tmp_path / "inner.py", f"from numba import njit\n@njit\ndef value():\n    return {value}")
        assert run(tmp_path, {"mine": {"use": "model.py:Model"}}) == {"mine": value}


@pytest.mark.slow
def test_a_plug_in_may_start_processes_and_two_studies_train_it_once(tmp_path):
    head = "from joblib import Parallel, delayed\ndef double(x):\n    return 2 * x"
    write(tmp_path / "model.py", head=head, found="Parallel(2)(delayed(double)(x) for x in (1, 2))")
    assert run(tmp_path, {"mine": {"use": "model.py:Model"}}, studies=("s", "t"), cores=4) == {"mine": [2, 4]}
    assert len((tmp_path / "fits.log").read_text().split()) == 2


@pytest.mark.parametrize(
    ("write_to", "read"),
    [(pd.DataFrame.to_parquet, pd.read_parquet), (pd.DataFrame.to_csv, pd.read_csv), (joblib.dump, joblib.load)],
)
def test_the_usual_readers_are_seen(tmp_path, monkeypatch, write_to, read):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fairtrial.store.opened._read", {})
    write_to(pd.DataFrame({"a": [1]}), "lookup")
    with watching():
        read("lookup")
    opened = opened_by([])
    assert first_changed(opened, []) is None
    write_to(pd.DataFrame({"a": [1, 2]}), "lookup")
    assert first_changed(opened, []) == "lookup"


READER = """
import functools, pathlib, tempfile
AT_IMPORT = (pathlib.Path(__file__).parent / "beside.txt").read_text()

@functools.cache
def read(name):
    with tempfile.TemporaryDirectory() as folder:
        (scratch := pathlib.Path(folder, "scratch")).write_text("gone soon")
        scratch.read_text()
    try:
        return open(name).read()
    except FileNotFoundError:
        return "absent"
"""


@pytest.mark.slow
def test_the_files_that_a_plug_in_opens_count(tmp_path):
    folder = tmp_path / "project"
    write(folder / "own" / "model.py", head=READER, found="[AT_IMPORT, read(self.params['file'])]")
    for name in ("own/beside.txt", "a.txt"):
        write(folder / name, "1")
    methods = {name: {"use": "own/model.py:Model", "params": {"file": f"{name}.txt"}} for name in "abc"}
    write(folder / "b.txt", "1")
    assert run(folder, methods) == {"a": ["1", "1"], "b": ["1", "1"], "c": ["1", "absent"]}

    def due(folder):
        plan = plan_of(folder)
        with chdir(folder):
            return sorted(plan.tasks[run].labels["method"] for run in survey(plan).to_train)

    copy = shutil.copytree(folder, tmp_path / "copy")
    assert due(copy) == []
    write(copy / "own" / "beside.txt", "2")
    assert (due(folder), due(copy)) == ([], [*"aabbcc"])
    for name in "ac":
        write(folder / f"{name}.txt", "2")
    assert due(folder) == [*"aacc"]
    assert run(folder, methods) == {"a": ["1", "2"], "b": ["1", "1"], "c": ["1", "2"]}
    assert due(folder) == []


@pytest.mark.slow
def test_a_metrics_file_makes_the_tables_again_and_a_methods_stops_a_refit(tmp_path):
    write(tmp_path / "cost.py", "def cost(y, p):\n    return float(open('price.txt').read()) * abs(y - p).mean()")
    write(tmp_path / "model.py", found="open('prior.txt').read()")
    write(tmp_path / "prior.txt", "1")
    study = {"kind": "models", "trials": 2, "preprocessing": "off", "datasets": [{"sklearn": "diabetes"}]}
    study |= {"metric": {"use": "cost.py:cost", "better": "lower"}, "methods": {"mine": {"use": "model.py:Model"}}}
    write_config(tmp_path, {"s": study})
    costs = []
    for price in "13":
        write(tmp_path / "price.txt", price)
        fairtrial(tmp_path, "run", "tables", "--cores", 1)
        costs.append((result := load_study(tmp_path / "results" / "s")).summary["mean"].to_numpy())
    assert costs[1] == pytest.approx(3 * costs[0])
    assert len((tmp_path / "fits.log").read_text().split()) == 2
    write(tmp_path / "prior.txt", "2")
    with pytest.raises(UserError, match=r"prior\.txt"):
        result.refit("mine")
