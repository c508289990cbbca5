"""One split of a dataset after preprocessing, as the models of a study get it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fairtrial.config.data_settings import StepSettings
from fairtrial.data.dataset import Dataset, Task
from fairtrial.data.features import Features
from fairtrial.data.preprocessing import Preprocessor
from fairtrial.data.splitters import Split
from fairtrial.data.stored import Stored
from fairtrial.errors import UserError


@dataclass(kw_only=True)
class Prepared(Stored):
    """The training rows come first, then the validation rows and the test rows, both whole and in the split's order."""

    rows: np.ndarray  # their numbers in the dataset
    features: np.ndarray  # float64, rows x features; NaN is missing; a category is its index in `levels`
    feature_names: list[str]
    levels: list[list[str] | None]  # for each feature the categories seen in training, or None if it is numeric
    target: np.ndarray  # the response in its own unit, or the index in `classes`
    task: Task
    classes: list[str]
    training_rows: int
    validation_rows: int
    record: list[dict[str, Any]] = field(default_factory=list)  # the preprocessor's

    @property
    def inputs(self) -> Features:
        return Features(self.features, self.feature_names, self.levels)

    @property
    def train(self) -> slice:
        return slice(0, self.training_rows)

    @property
    def validation(self) -> slice:
        return slice(self.training_rows, self.training_rows + self.validation_rows)

    @property
    def test(self) -> slice:
        return slice(self.training_rows + self.validation_rows, None)


def prepare(dataset: Dataset, split: Split, steps: StepSettings | None) -> Prepared:
    """`steps` is None with preprocessing off."""
    _refuse_constant_target(dataset, split)
    inputs = Features(np.asarray(dataset.features, np.float64), dataset.feature_names, dataset.levels)
    preprocessor = Preprocessor(steps, dataset.task).fit(inputs.take(split.train), dataset.target[split.train])
    rows = np.concatenate([split.train[preprocessor.rows_], split.validation, split.test])
    features = preprocessor.transform(inputs.take(rows))
    return Prepared(
        rows=rows,
        features=features.values,
        feature_names=features.names,
        levels=features.levels,
        target=dataset.target[rows],
        task=dataset.task,
        classes=list(dataset.classes),
        training_rows=len(preprocessor.rows_),
        validation_rows=len(split.validation),
        record=preprocessor.record_,
    )


def _refuse_constant_target(dataset: Dataset, split: Split) -> None:
    for name, rows, harm in (
        ("training", split.train, "there is nothing to learn"),
        ("test", split.test, f"{'R²' if dataset.task == 'regression' else 'AUC'} is undefined"),
    ):
        if len(np.unique(dataset.target[rows])) < 2:
            fix = "" if dataset.task == "regression" else ", and leave `split.shuffle` and `split.stratify` on"
            raise UserError(
                f"'{dataset.target_name}' has only one value in the {len(rows)} {name} row{'s' * (len(rows) != 1)} "
                f"of a split, so {harm}. Use more rows with other values{fix}."
            )
