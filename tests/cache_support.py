"""A copy of the whole project with a small finished study in it, for tests that edit things and run again."""

import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
import yaml

from fairtrial import load_run
from support import PROJECT
from workflow_support import fairtrial, write_config, write_table

SHRINKER = '''
import numpy as np

from helper import shrink


class Shrinker:
    """Ridge regression."""

    def __init__(self, strength=1.0, repeats=1):
        self.strength = strength

    def fit(self, x, y):
        self.weights = shrink(np.linalg.lstsq(x, y, rcond=None)[0], self.strength)
        return self

    def predict(self, x):
        return x @ self.weights
'''
HELPER = "def shrink(weights, strength):\n    return weights / (1 + strength * 0.10)\n"
FIRST_COLUMN = """
class FirstColumn:
    def fit(self, x, y):
        self.slope = x[:, 0] @ y / len(y)
        return self

    def predict(self, x):
        return self.slope * x[:, 0]
"""
STUDY = {
    "kind": "models",
    "constant": False,
    "trials": 2,
    "datasets": [{"path": "one.csv", "target": "y"}, {"path": "two.csv", "target": "y"}],
    "methods": {
        "shrinker": {"use": "shrinker.py:Shrinker", "grid": {"strength": [1, 2]}},
        "first": {"use": "first.py:FirstColumn"},
        "xgboost": {"params": {"iterations": 5}},
    },
}


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)

    @classmethod
    def create(cls, folder):
        for name in ("scripts/fairtrial", "workflow", "profiles"):
            shutil.copytree(PROJECT / name, folder / name)
        for name in ("Snakefile", ".gitignore"):
            shutil.copy(PROJECT / name, folder)
        for name, text in {"shrinker": SHRINKER, "helper": HELPER, "first": FIRST_COLUMN}.items():
            (folder / f"{name}.py").write_text(text)
        for seed, name in enumerate(["one", "two", "three"]):
            write_table(folder / f"{name}.csv", seed=seed)
        write_config(folder, {"study": STUDY})
        return cls(folder)

    def copy(self, folder):
        """With time stamps and hard links, as `mv` would leave them."""
        subprocess.run(["cp", "-a", self.folder, folder], check=True)
        return Project(folder)

    def edit(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def configure(self, **changes):
        path = self.folder / "config.yaml"
        write_config(self.folder, {"study": yaml.safe_load(path.read_text())["studies"]["study"] | changes})

    def run(self, stage="tables", *words, **options):
        """The runs that were really trained: those whose stored file is unlike any before, if only in its times."""
        results = self.folder / "results"
        before = {path.read_bytes() for path in [*self._stored(), *results.glob("*/runs/**/*.npz")]}
        command = [sys.executable, "-m", "snakemake"]
        self.printed = fairtrial(self.folder, stage, "--cores", 1, *words, command=command, **options)
        runs = [load_run(path) for path in self._stored() if path.read_bytes() not in before]
        trained = [run for run in runs if not run.recipe["protocol"].get("pilot")]
        assert f"; {len(trained):,} trained now" in self.printed, self.printed
        assert "out of date" not in self.printed
        return trained

    def command(self, *words):
        return fairtrial(self.folder, *words, env={"PYTHONPATH": str(self.folder / "scripts")})

    def plan(self):
        return self.command("plan")

    def table(self, name="runs"):
        return pd.read_csv(self.folder / "results" / "study" / f"{name}.csv")

    def _stored(self):
        return list((self.folder / "results" / ".store" / "run").glob("*.npz"))


def count_by(label, runs):
    return dict(Counter(run.labels[label] for run in runs))
