"""The runs of `constant` and `unit-mean`. They are quicker than a job, so they are made with the tables."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fairtrial.errors import UserError
from fairtrial.files import value_digest
from fairtrial.models.fit import run_fit
from fairtrial.models.methods.naive import NaiveClassifier, NaiveRegressor
from fairtrial.models.prepared import as_read
from fairtrial.models.study import UNIT_MEAN, ModelStudy
from fairtrial.stats.metrics import Metric, Scored
from fairtrial.stats.scoring import score_of
from fairtrial.store.layout import Run
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.splitters import Split
from fairtrial.training import Outcome

BEST_AT_THE_MEAN = ("r2", "rmse", "poisson_deviance")
TRIED, NARROWINGS = 11, 4


def naive_run(name: str, study: ModelStudy, dataset: Dataset, split: Split, like: Run, metric: Metric) -> Run:
    """`like` is any run on this split."""
    used = [dataset.panel] if name == UNIT_MEAN else []
    params = {"by_unit": True} if used else _best_fixed_answer(dataset, split, metric)
    labels = like.labels | {"preprocessing": "off", "method": name, "setting": ""}
    recipe = {key: like.recipe[key] for key in ("kind", "data", "split", "seed")}
    recipe |= {"labels": labels, "params": params, "protocol": {"coding": "frame"}, "libraries": {}}
    # A refitted `constant` reads the rows as any model would, so that it can stand in for one.
    recipe["drop"] = [*dataset.date_faults, *(column for column in dataset.table if used and column not in used)]
    narrow = replace(dataset, table=dataset.table[used], date_faults={})
    model = NaiveClassifier if dataset.classes else NaiveRegressor
    try:
        outcome = run_fit(model, params, narrow, as_read(narrow, split), study.smoothing, "frame", recipe["seed"])
    except UserError as error:
        outcome = Outcome("failed", str(error))
    outcome.figures["seconds"] = 0.0  # The clock's noise would change the tables each time that they are made.
    return replace(like, key=value_digest(recipe), labels=labels, recipe=recipe, **vars(outcome))


def _best_fixed_answer(dataset: Dataset, split: Split, metric: Metric) -> dict[str, Any]:
    """As params, where it is not the mean. Under MAE, a model that had learned only the median would beat that."""
    if dataset.classes or (metric.name in BEST_AT_THE_MEAN and not metric.function):
        return {}
    rows = split.caught_up().train if split.catch_up else split.train
    truth, weights = dataset.target[rows], None if dataset.weights is None else dataset.weights[rows]

    def cost(value: float) -> float:
        with suppress(UserError):  # A user's metric may refuse predictions that do not vary.
            score = score_of(metric, Scored(rows, truth, np.full(len(rows), value), weights))
            return float(np.nan_to_num(-metric.sign * score, nan=np.inf))
        return np.inf

    best = mean = float(np.average(truth, weights=weights))
    values = np.quantile(truth, np.linspace(0, 1, TRIED))
    for _ in range(NARROWINGS):
        values = np.unique([best, *values])
        best = min([best, *values.tolist()], key=cost)
        place = int(np.searchsorted(values, best))
        values = np.linspace(values[max(place - 1, 0)], values[min(place + 1, len(values) - 1)], TRIED)
    return {} if best == mean else {"value": best}
