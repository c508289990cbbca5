"""The runs of `constant` and `unit-mean`. They are quicker than a job, so they are made with the tables."""

from dataclasses import replace

from fairtrial.errors import UserError
from fairtrial.files import value_digest
from fairtrial.models.fit import run_fit
from fairtrial.models.methods.naive import NaiveClassifier, NaiveRegressor
from fairtrial.models.prepared import as_read
from fairtrial.models.study import UNIT_MEAN, ModelStudy
from fairtrial.store.layout import Run
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.splitters import Split
from fairtrial.training import Outcome


def naive_run(name: str, study: ModelStudy, dataset: Dataset, split: Split, like: Run) -> Run:
    """`like` is any run on this split."""
    params, used = ({"by_unit": True}, [dataset.panel]) if name == UNIT_MEAN else ({}, [])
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
