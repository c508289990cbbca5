"""The modern MLP against the same network in PyTorch and JAX, against XGBoost, and against pytabkit's RealMLP-TD."""

import importlib
import importlib.util
import re
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import xgboost

from bench import modern_tables
from bench.case import OURS, Case, Contender, Figure, Run, Skipped, Work
from bench.mlp import jax_styles, peer
from bench.modern_case import Fit, prepare_fairtrial

# The shapes of the tables houses and pol.
FITS = [Fit(4000, 8, binary=False), Fit(4000, 26, binary=True)]
SEEDS = 5


def _prepare_xgboost(case: Fit) -> Run:
    """1,000 rounds at depth 6. Its rate is low, so that the last trees still have something to learn."""
    x, y, x_validation, y_validation = case.data
    objective = "binary:logistic" if case.binary else "reg:squarederror"
    params = {"nthread": 1, "max_depth": 6, "eta": 0.03, "objective": objective}

    def run() -> np.ndarray:
        training, validation = (xgboost.DMatrix(*part, nthread=1) for part in ((x, y), (x_validation, y_validation)))
        log: dict = {}
        xgboost.train(params, training, 1000, evals=[(validation, "rows")], evals_result=log, verbose_eval=False)
        return np.array(*log["rows"].values())

    return run


def _case(fit: Fit) -> Case:
    contenders = [
        Contender(OURS, partial(prepare_fairtrial, fit)),
        Contender("PyTorch", partial(peer, "modern_torch", fit)),
        *jax_styles("modern_jax", fit),
        Contender("XGBoost", partial(_prepare_xgboost, fit), same_model=False),
    ]
    return Case(f"{fit.rows} rows × {fit.features}", contenders, tolerance=0.005)


def _real_mlp(table: modern_tables.Table) -> np.ndarray:
    pytabkit = importlib.import_module("pytabkit")
    kind = pytabkit.RealMLP_TD_Classifier if table.classes else pytabkit.RealMLP_TD_Regressor
    model = kind(device="cpu", n_threads=1, random_state=0, verbosity=0)
    model.fit(*table.training, X_val=table.validation[0], y_val=table.validation[1])
    return model.predict_proba(table.test[0]) if table.classes else model.predict(table.test[0])


def against_real_mlp(mirror: Path | None) -> list[Figure]:
    """Test scores, and the CPU seconds of a fit with its predictions. RealMLP-TD takes minutes, so it runs once."""
    if importlib.util.find_spec("pytabkit") is None:
        raise Skipped("pytabkit is not installed")
    if mirror is None or not all(modern_tables.path_of(mirror, name).exists() for name in modern_tables.TASKS):
        raise Skipped(f"it needs --mirror, with the OpenML tasks of {', '.join(modern_tables.TASKS)}")
    figures, differences, ratios = [], [], []
    for name in modern_tables.TASKS:
        table, scores, seconds = modern_tables.real_table(mirror, name), [], []
        runs = [partial(table.predictions, table.model(random_state=seed)) for seed in range(SEEDS)]
        for run in [*runs[:2], partial(_real_mlp, table), *runs[2:]]:
            started = time.process_time()
            predictions = run()
            seconds.append(time.process_time() - started)
            scores.append(table.score(predictions))
        their_score, their_seconds = scores.pop(2), seconds.pop(2)
        our_score, our_seconds = statistics.mean(scores), statistics.median(seconds)
        figures += [
            Figure(f"{name}: score in {our_seconds:.2f} s, mean of {SEEDS} seeds", our_score),
            Figure(f"{name}: RealMLP-TD's score in {their_seconds:.0f} s", their_score),
        ]
        differences.append(our_score - their_score)
        ratios.append(their_seconds / our_seconds)
    return [
        *figures,
        Figure("mean score, less RealMLP-TD's", statistics.mean(differences), -0.002),
        Figure("speed against RealMLP-TD, geometric mean", statistics.geometric_mean(ratios), 50),
    ]


def memory(_mirror: Path | None) -> list[Figure]:
    """Through a new process, since Linux charges a child with the memory of its parent."""
    printed = subprocess.check_output([sys.executable, "-m", "bench.pipeline", "memory"], text=True)
    (megabytes,) = re.findall(r"(\d+) MB", printed)
    return [Figure("MB in a study's largest process, at 50,000 training rows × 50", int(megabytes), 600, at_most=True)]


WORK = Work(
    "modern-mlp",
    lambda: list(map(_case, FITS)),
    {"PyTorch": 8, "JAX": 2, "XGBoost": 1},
    ahead_in_each=["XGBoost"],
    measures={"against RealMLP-TD": against_real_mlp, "memory": memory},
)
