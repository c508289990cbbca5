"""Two tiny studies, run once by real Snakemake and shared by all tests. Read them, and change nothing in them."""

import os

import pytest

from workflow_support import built_once, fairtrial, load_results, write_config, write_table

# Snakemake's SLURM plugin calls scontrol as it loads, which would otherwise look for a controller on the network.
os.environ["SLURM_CONF"] = os.devnull

FLAKY_MODEL = """
import numpy as np
from sklearn.linear_model import Ridge, LogisticRegression

class Flaky(Ridge):
    def __init__(self, random_state=None):
        super().__init__(random_state=random_state)

    def fit(self, X, y):
        if self.random_state % 2:
            raise ValueError("<script>alert(1)</script> an odd seed")
        return super().fit(X, y)

class Steady(LogisticRegression):
    pass
"""
FLAKY_OPTIMISER = """
import numpy as np

class Flaky:
    def __init__(self, weights, rng):
        self.weights, self.spoilt = weights, weights[0] > 0

    def step(self, objective):
        _, gradient = objective.loss_and_gradient(self.weights)
        self.weights = self.weights - 0.01 * np.sign(gradient)
        return self.weights * np.nan if self.spoilt else self.weights
"""


def _write_models(folder):
    write_table(folder / "prices.csv").rename(columns={"a": "$x$", "b": "a_b&c%"}).to_csv(
        folder / "prices.csv", index=False
    )
    write_table(folder / "kinds.csv", classes=2, seed=1)
    (folder / "flaky.py").write_text(FLAKY_MODEL)
    return {
        "preset": "models-published",
        "trials": 4,
        "datasets": [
            {"name": "<b>prices</b> a_b&c%", "path": "prices.csv", "target": "y"},
            {"name": "../kinds", "path": "kinds.csv", "target": "y"},
        ],
        "methods": {
            "xgboost": {"params": {"iterations": 60, "eta": 0.1}, "grid": {"max_depth": [2, 4]}},
            "mlp": {"params": {"iterations": 60, "opp": 2}, "grid": {"layers": [1, 2]}},
            "=1+1": {"use": {"regression": "flaky.py:Flaky", "classification": "flaky.py:Steady"}},
        },
    }


def _write_optimisers(folder):
    (folder / "flaky.py").write_text(FLAKY_OPTIMISER)
    return {
        "preset": "optimisers-published",
        "trials": 5,
        "budget": {"max_epochs": 60},
        "datasets": [
            {"name": "<b>wine</b> $x$", "sklearn": "wine", "architectures": [[3], []]},
            {"sklearn": "iris", "architectures": [[2, 2]]},
        ],
        "methods": {"=1+1": {"use": "flaky.py:Flaky"}},
        "only": ["backprop", "irprop-plus", "ga1", "=1+1"],
    }


def _shared_study(tmp_path_factory, worker_id, name, write):
    def build(folder):
        write_config(folder, {name: write(folder)})
        (folder / "printed.txt").write_text(fairtrial(folder, "run", "--cores", 2))

    return load_results(built_once(tmp_path_factory, worker_id, name, build), name)


@pytest.fixture(scope="session")
def model_results(tmp_path_factory, worker_id):
    return _shared_study(tmp_path_factory, worker_id, "models", _write_models)


@pytest.fixture(scope="session")
def optimiser_results(tmp_path_factory, worker_id):
    return _shared_study(tmp_path_factory, worker_id, "optimisers", _write_optimisers)
