"""Small datasets for the tests of splits, preprocessing and fits."""

import runpy

import numpy as np
import pandas as pd

from fairtrial.config.data_settings import SmoothingSettings, SplitSettings
from fairtrial.models.fit import run_fit
from fairtrial.models.prepared import prepare
from fairtrial.models.scoring import figures_on_test
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.features import Coding, typed
from fairtrial.tables.reading.user_file import read_dataset
from fairtrial.tables.splitters import make_split
from support import PROJECT


def table_of(features, levels=None):
    """`features` is a matrix, or columns by name. `levels` are by name."""
    if not isinstance(features, dict):
        features = {f"x{number}": column for number, column in enumerate(np.asarray(features).T)}
    return pd.DataFrame(
        {name: typed(np.array(each, float), (levels or {}).get(name)) for name, each in features.items()}
    )


def dataset_of(features, target, task="regression", levels=None, **others):
    target = np.asarray(target, dtype=float)
    return Dataset(
        table=table_of(features, levels),
        target=target,
        target_name="y",
        task=task,
        classes=[f"c{label}" for label in range(int(target.max()) + 1)] if task == "classification" else [],
        **others,
    )


def learnable(classes=0, rows=200, seed=0):
    """A noisy linear problem: regression if `classes` is 0."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    signal = 2 * x[:, 0] - x[:, 1] + rng.normal(scale=0.7, size=rows)
    if classes:
        return dataset_of(x, signal.argsort().argsort() * classes // rows, "classification")
    return dataset_of(x, 100 + 10 * signal)


def split_of(dataset, trial=0, seed=0, **settings):
    return make_split(dataset, SplitSettings(**settings), seed, trial)


def fitted(model_class, dataset, params=None, *, split=None, steps=None, coding="integer", seed=1, **smoothing):
    prepared = prepare(dataset, split or split_of(dataset), steps)
    return with_scores(
        run_fit(model_class, params or {}, dataset, prepared, SmoothingSettings(**smoothing), coding, seed)
    )


def with_scores(outcome):
    outcome.figures |= figures_on_test(outcome.arrays)
    return outcome


def model_inputs(dataset, prepared, coding, keep_missing):
    """For all the dataset's rows, and their names."""
    preprocessor = prepared.preprocessor
    fitted = Coding.fit(preprocessor.transform(dataset.table.take(prepared.train)), coding, keep_missing)
    return fitted.transform(preprocessor.transform(dataset.table)), fitted.names


def example(file, name):
    return runpy.run_path(str(PROJECT / "examples" / file))[name]


def case(name):
    return read_dataset(str(PROJECT / "tests" / "cases" / f"{name}.csv"), {"target": "y"})
