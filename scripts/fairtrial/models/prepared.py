"""One split of a dataset after preprocessing, as the models of a study get it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fairtrial.config.data_settings import StepSettings
from fairtrial.errors import UserError
from fairtrial.tables.dataset import Dataset, Task
from fairtrial.tables.features import Features
from fairtrial.tables.preprocessing import Preprocessor
from fairtrial.tables.splitters import Split
from fairtrial.tables.stored import Stored

if TYPE_CHECKING:
    import pandas as pd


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
    weights: np.ndarray | None = None
    absent: dict[str, str] = field(default_factory=dict)  # the file's columns that are not here, each with the reason
    date_names: list[str] = field(default_factory=list)  # those features that are seconds since 1970; only in a frame
    frame_types: dict[str, Any] = field(default_factory=dict)  # the dataset's; only in a frame

    @property
    def inputs(self) -> Features:
        return Features(self.features, self.feature_names, self.levels)

    def frame(self) -> "pd.DataFrame":
        return as_frame(self.inputs, self.date_names, self.frame_types)

    @property
    def train(self) -> slice:
        return slice(0, self.training_rows)

    @property
    def validation(self) -> slice:
        return slice(self.training_rows, self.training_rows + self.validation_rows)

    @property
    def test(self) -> slice:
        return slice(self.training_rows + self.validation_rows, None)


def as_frame(features: Features, date_names: Collection[str], types: Mapping[str, Any]) -> "pd.DataFrame":
    import pandas as pd  # A slow import that few runs need.

    from fairtrial.tables.frame_types import with_own_types

    columns: dict[str, Any] = {}
    for name, levels, values in features.columns():
        if levels is not None:
            columns[name] = pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), levels)
        else:
            columns[name] = pd.to_datetime(np.round(values * 1e6), unit="us") if name in date_names else values
    return with_own_types(pd.DataFrame(columns, index=range(len(features.values))), types)


def prepare(dataset: Dataset, split: Split, steps: StepSettings | None, drop: Sequence[str] = ()) -> Prepared:
    """`steps` is None with preprocessing off. `drop` has the columns that one method does without."""
    _refuse_constant_target(dataset, split)
    return preprocessed(dataset, split, steps, drop)[0]


def preprocessed(
    dataset: Dataset, split: Split, steps: StepSettings | None, drop: Sequence[str]
) -> tuple[Prepared, Preprocessor]:
    inputs = Features(np.asarray(dataset.features, np.float64), dataset.feature_names, dataset.levels)
    inputs = inputs.without(columns_named(dataset, drop)) if drop else inputs
    weights = None if dataset.weights is None else dataset.weights[split.train]
    preprocessor = Preprocessor(steps, dataset.task).fit(inputs.take(split.train), dataset.target[split.train], weights)
    split = replace(split, train=split.train[preprocessor.rows_])
    features = preprocessor.transform(inputs.take(split.rows))
    return _in_order(dataset, split, features, record=preprocessor.record_), preprocessor


def as_read(dataset: Dataset, split: Split, drop: Sequence[str] = ()) -> Prepared:
    """For `input: frame`: the features and the dates, untouched and in the file's order."""
    _refuse_constant_target(dataset, split)
    return untouched(dataset, split, drop)


def untouched(dataset: Dataset, split: Split, drop: Sequence[str]) -> Prepared:
    dropped = columns_named(dataset, drop)
    refuse_unsettled_dates(dataset, dropped)
    columns = {
        name: (levels, values)
        for name, levels, values in zip(dataset.feature_names, dataset.levels, dataset.features.T, strict=True)
    }
    if dataset.dates is not None:
        columns |= {name: (None, values) for name, values in zip(dataset.date_names, dataset.dates.T, strict=True)}
    names = [name for name in dataset.column_order or dataset.feature_names if name in columns and name not in dropped]
    values = np.array([columns[name][1][split.rows] for name in names], float).reshape(len(names), len(split.rows)).T
    features = Features(values, names, [columns[name][0] for name in names])
    return _in_order(dataset, split, features, date_names=dataset.date_names, frame_types=dataset.frame_types)


def columns_named(dataset: Dataset, names: Sequence[str]) -> set[str]:
    """Those of the dataset's columns that `names` mean, in any letter case. Other datasets may have the rest."""
    columns = [*dataset.feature_names, *dataset.date_names, *dataset.date_faults, *dataset.left_out]
    folded = {name.strip().casefold() for name in names if name not in columns}
    return {column for column in columns if column in names or column.casefold() in folded}


def refuse_unsettled_dates(dataset: Dataset, dropped: Collection[str]) -> None:
    for name, fault in dataset.date_faults.items():
        if name not in dropped:
            raise UserError(f"A method with `input: frame` gets the dates, unless `drop` names them. {fault}")


def _in_order(dataset: Dataset, split: Split, features: Features, **more: Any) -> Prepared:
    absent = dict.fromkeys(dataset.feature_names, "it was dropped") | dataset.left_out
    return Prepared(
        rows=split.rows,
        features=features.values,
        feature_names=features.names,
        levels=features.levels,
        target=dataset.target[split.rows],
        task=dataset.task,
        classes=list(dataset.classes),
        training_rows=len(split.train),
        validation_rows=len(split.validation),
        weights=None if dataset.weights is None else dataset.weights[split.rows],
        absent={name: reason for name, reason in absent.items() if name not in features.names},
        **more,
    )


def _refuse_constant_target(dataset: Dataset, split: Split) -> None:
    for name, rows, harm in (
        ("training", split.train, "there is nothing to learn"),
        ("test", split.test, f"{'R²' if dataset.task == 'regression' else 'AUC'} is undefined"),
    ):
        if len(np.unique(dataset.target[rows])) < 2:
            fix = "" if dataset.task == "regression" else ", and leave `split.shuffle` and `split.stratify` on"
            fix = ", or fewer and so longer windows (`trials`)" if dataset.times is not None else fix
            raise UserError(
                f"'{dataset.target_name}' has only one value in the {len(rows)} {name} row{'s' * (len(rows) != 1)} "
                f"of a split, so {harm}. Use more rows with other values{fix}."
            )
