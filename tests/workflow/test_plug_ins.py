"""A plug-in gets what its config says, and reaches no other method's results."""

import pytest

from fairtrial import load_run
from workflow_support import fairtrial, write_config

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
