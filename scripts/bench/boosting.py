"""A whole XGBoost run, with its choice of iteration, predictions and measures, against a bare `xgboost.train`."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from bench.case import OURS, Case, Contender, Run, Work
from bench.mlp_case import made_up_data
from fairtrial.config.data_settings import SmoothingSettings
from fairtrial.models.fit import run_fit
from fairtrial.models.methods.boosting import BoostedClassifier, BoostedRegressor
from fairtrial.models.prepared import Prepared, prepare
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.features import Coding
from fairtrial.tables.splitters import Split

# Rows, features, whether there are two classes, depth and rounds. Overheads weigh most on the first.
SHAPES = [(2506, 7, False, 3, 1000), (6346, 7, True, 6, 1000), (30000, 20, False, 6, 200)]


def _split(rows: int, features: int, binary: bool) -> tuple[Dataset, Prepared]:
    """The validation rows stand in for the test rows too."""
    x, y, other_x, other_y = (array.astype(np.float64) for array in made_up_data(rows, features, binary))
    target = np.concatenate([y, other_y])
    dataset = Dataset(
        table=pd.DataFrame(np.vstack([x, other_x])).add_prefix("x"),
        target=target if binary else (target - y.mean()) / y.std(),
        target_name="y",
        task="classification" if binary else "regression",
        classes=["no", "yes"] if binary else [],
    )
    others = np.arange(rows, len(target))
    return dataset, prepare(dataset, Split(train=np.arange(rows), validation=others, test=others), None)


def _prepare_fairtrial(data: Dataset, split: Prepared, params: dict[str, Any], rounds: int) -> Run:
    kind, params = BoostedClassifier if data.classes else BoostedRegressor, params | {"iterations": rounds}
    return lambda: run_fit(kind, params, data, split, SmoothingSettings(), "integer", seed=0).arrays["history"]


def _prepare_bare(data: Dataset, split: Prepared, params: dict[str, Any], rounds: int) -> Run:
    coding = Coding.fit(split.preprocessor.transform(data.table.take(split.train)), "integer", keep_missing=True)
    x = coding.transform(split.preprocessor.transform(data.table))
    params = params | {"nthread": 1, "objective": "binary:logistic" if data.classes else "reg:squarederror"}

    def run() -> np.ndarray:
        parts = split.train, split.validation
        training, validation = (xgboost.DMatrix(x[part], data.target[part], nthread=1) for part in parts)
        log: dict = {}
        xgboost.train(params, training, rounds, evals=[(validation, "rows")], evals_result=log, verbose_eval=False)
        return np.array(*log["rows"].values())

    return run


def _case(rows: int, features: int, binary: bool, depth: int, rounds: int) -> Case:
    arguments = *_split(rows, features, binary), {"eta": 0.1, "max_depth": depth}, rounds
    contenders = [
        Contender(OURS, partial(_prepare_fairtrial, *arguments)),
        Contender("xgboost.train", partial(_prepare_bare, *arguments)),
    ]
    return Case(f"{rows} rows × {features}, depth {depth}", contenders, tolerance=1e-6)


WORK = Work("xgboost", lambda: [_case(*shape) for shape in SHAPES], {"xgboost.train": 1 / 1.1})
