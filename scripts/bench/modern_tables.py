"""The tables on which the modern MLP's defaults were chosen: four from OpenML, and made-up ones."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import r2_score, roc_auc_score

from fairtrial.models.methods.modern_estimators import SMOOTHING
from fairtrial.models.methods.modern_mlp import ModernClassifier, ModernRegressor
from fairtrial.models.stopping import Stop, best_iteration, smooth

TASKS = {"cpu_act": (361072, False), "houses": (361078, False), "pol": (361062, True), "california": (361277, True)}
"""Each table's OpenML task, and whether its target is a class."""
TEST_ROWS = 3000

Part = tuple[np.ndarray, np.ndarray]


@dataclass
class Table:
    training: Part
    validation: Part
    test: Part
    classes: bool
    category_counts: tuple[int, ...] = ()

    def model(self, **params: Any) -> ModernClassifier | ModernRegressor:
        return (ModernClassifier if self.classes else ModernRegressor)(**params)

    def predictions(self, model: ModernClassifier | ModernRegressor) -> np.ndarray:
        """For the test rows, at the epoch that a study would choose."""
        stop = Stop(SMOOTHING)
        history = model.fit_history(*self.training, *self.validation, stop, category_counts=self.category_counts)
        return model.predict_at(self.test[0], best_iteration(smooth(history, SMOOTHING)))

    def score(self, predictions: np.ndarray) -> float:
        """R², or AUC."""
        if not self.classes:
            return float(r2_score(self.test[1], predictions))
        scores = predictions[:, 1] if predictions.shape[1] == 2 else predictions
        return float(roc_auc_score(self.test[1], scores, multi_class="ovr"))


def _cut(x: np.ndarray, y: np.ndarray, classes: bool, counts: tuple[int, ...] = ()) -> Table:
    """The last TEST_ROWS are for testing, and a fifth of the others for validation."""
    rows = (len(x) - TEST_ROWS) * 4 // 5
    y = y.astype(int) if classes else (y - y[:rows].mean()) / y[:rows].std()
    training, validation, test = zip(*(np.split(array, [rows, -TEST_ROWS]) for array in (x, y)), strict=True)
    return Table(training, validation, test, classes, counts)


def path_of(mirror: Path, name: str) -> Path:
    return mirror / "openml" / f"{TASKS[name][0]}.csv.gz"


def real_table(mirror: Path, name: str, fold: int | None = None) -> Table:
    """8,000 rows: 4,000 to train, 1,000 to validate and 3,000 to test.

    A `fold` from 0 to 4 leaves the test rows alone: it takes another fifth of the rest both to validate and to test.
    """
    cells = pd.read_csv(path_of(mirror, name)).to_numpy(float)
    cells = cells[random.Random(0).sample(range(len(cells)), 8000)]
    cells[:5000] = np.roll(cells[:5000], 1000 * (fold or 0), axis=0)
    table = _cut(cells[:, :-1], cells[:, -1], TASKS[name][1])
    if fold is not None:
        table.test = table.validation
    return table


def _smooth(rows: int, rng: np.random.Generator) -> Table:
    x, y = make_friedman1(rows, n_features=10, noise=1, random_state=rng.integers(2**31))
    return _cut(x, y, False)


def _noisy(rows: int, rng: np.random.Generator) -> Table:
    """A weak linear signal in 8 of 20 skewed columns."""
    x = rng.normal(size=(rows, 20))
    return _cut(np.exp(x), x[:, :8] @ np.linspace(0.2, 0.7, 8) + rng.logistic(size=rows) > 0, True)


def _categories(rows: int, rng: np.random.Generator) -> Table:
    """The last category has no effect."""
    counts = (4, 30, 1000, 1000)
    codes = [rng.choice(n, rows, p=(odds := 1 / np.arange(1, n + 1)) / odds.sum()) for n in counts]
    a, b, c, _ = (rng.normal(size=n)[code] for n, code in zip(counts, codes, strict=True))
    x = rng.normal(size=(rows, 3))
    y = a * x[:, 0] + b + 0.7 * c + np.sin(2 * x[:, 1]) + rng.normal(0, 0.7, rows)
    return _cut(np.column_stack([x, *codes]), y, False, (0, 0, 0, *counts))


def _missing(rows: int, rng: np.random.Generator) -> Table:
    """Steps, and cells that are missing more often where they are large."""
    x = rng.normal(size=(rows, 8))
    signal = np.sign(x[:, 0]) * np.sign(x[:, 1] - 0.5) + (abs(x[:, 2]) < 0.5) + x[:, 3] * (x[:, 4] > 0)
    x[rng.random(x.shape) < 0.1 + 0.2 * (x > 1)] = np.nan
    return _cut(x, 2 * signal + rng.logistic(size=rows) > 0, True)


def _many_classes(rows: int, rng: np.random.Generator) -> Table:
    seed = rng.integers(2**31)
    x, y = make_classification(rows, 12, n_informative=8, n_classes=12, class_sep=1.5, random_state=seed)
    return _cut(x, y, True)


MADE_UP: dict[str, Callable[[int, np.random.Generator], Table]] = {
    "smooth": _smooth,
    "noisy": _noisy,
    "categories": _categories,
    "missing": _missing,
    "12 classes": _many_classes,
}


def made_up_tables(training_rows: int, seed: int) -> Iterator[tuple[str, Table]]:
    for name, make in MADE_UP.items():
        yield name, make(training_rows * 5 // 4 + TEST_ROWS, np.random.default_rng(seed))
