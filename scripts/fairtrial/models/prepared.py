"""One split of a dataset with what preprocessing learned from it, and the transformers that give a model its inputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fairtrial.config.data_settings import StepSettings
from fairtrial.errors import UserError
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.features import Coding, Features, Levels
from fairtrial.tables.frame_types import with_own_types
from fairtrial.tables.preprocessing import Preprocessor, Steps
from fairtrial.tables.splitters import Split


@dataclass(kw_only=True)
class Prepared(Split):
    """`train` lacks the rows that preprocessing dropped."""

    names: list[str]  # the columns that a model gets
    levels: list[Levels] = field(default_factory=list)  # as in `Preprocessor`
    learned: np.ndarray | None = None  # likewise; None for a frame
    record: list[dict[str, Any]] = field(default_factory=list)  # as in `Steps`

    @property
    def preprocessor(self) -> Preprocessor:
        assert self.learned is not None
        return Preprocessor(self.names, self.levels, self.learned)


@dataclass(frozen=True)
class ArrayInputs:
    preprocessor: Preprocessor
    coding: Coding

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        return self.coding.transform(self.preprocessor.transform(table))


@dataclass(frozen=True)
class FrameInputs:
    names: list[str]
    types: Mapping[str, Any]  # the dataset's `frame_types`

    def transform(self, table: pd.DataFrame) -> pd.DataFrame:
        return with_own_types(table, self.names, self.types)


def prepare(dataset: Dataset, split: Split, steps: StepSettings | None, drop: Sequence[str] = ()) -> Prepared:
    """`steps` is None with preprocessing off. `drop` has the columns that one method does without."""
    _refuse_constant_target(dataset, split)
    training = Features.of(dataset.table.take(split.train), columns_for(dataset, drop, as_frame=False))
    weights = None if dataset.weights is None else dataset.weights[split.train]
    taken = Steps(training, dataset.target[split.train], weights, dataset.task, steps)
    rows: dict[str, Any] = {"train": split.train[taken.rows], "validation": split.validation, "test": split.test}
    return Prepared(**rows, **vars(taken.preprocessor()), record=taken.record)


def as_read(dataset: Dataset, split: Split, drop: Sequence[str] = ()) -> Prepared:
    """For `input: frame`: the features and the dates, untouched and in the file's order."""
    _refuse_constant_target(dataset, split)
    refuse_unsettled_dates(dataset, columns_named(dataset, drop))
    names = columns_for(dataset, drop, as_frame=True)
    return Prepared(train=split.train, validation=split.validation, test=split.test, names=names)


def columns_for(dataset: Dataset, drop: Sequence[str], as_frame: bool) -> list[str]:
    offered = {*dataset.feature_names, *(dataset.date_names if as_frame else ())} - columns_named(dataset, drop)
    return [name for name in dataset.table if name in offered]


def columns_named(dataset: Dataset, names: Sequence[str]) -> set[str]:
    """Those of the dataset's columns that `names` mean, in any letter case. Other datasets may have the rest."""
    columns = [*dataset.table, *dataset.date_faults, *dataset.left_out]
    folded = {name.strip().casefold() for name in names if name not in columns}
    return {column for column in columns if column in names or column.casefold() in folded}


def refuse_unsettled_dates(dataset: Dataset, dropped: Collection[str]) -> None:
    for name, fault in dataset.date_faults.items():
        if name not in dropped:
            raise UserError(f"A method with `input: frame` gets the dates, unless `drop` names them. {fault}")


def _refuse_constant_target(dataset: Dataset, split: Split) -> None:
    for name, rows, harm in (
        ("training", split.train, "there is nothing to learn"),
        ("test", split.test, f"{'R²' if dataset.task == 'regression' else 'AUC'} is undefined"),
    ):
        if len(np.unique(dataset.target[rows])) == 1:
            fix = "" if dataset.task == "regression" else ", and leave `split.shuffle` and `split.stratify` on"
            fix = ", or fewer and so longer windows (`trials`)" if dataset.times is not None else fix
            raise UserError(
                f"'{dataset.target_name}' has only one value in the {len(rows)} {name} row{'s' * (len(rows) != 1)} "
                f"of a split, so {harm}. Use more rows with other values{fix}."
            )
