"""One setting of one method, fitted by the code of a run, but for a length that is known beforehand."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fairtrial.config.data_settings import StepSettings
from fairtrial.errors import UserError
from fairtrial.models.fit import Fitting
from fairtrial.models.prepared import columns_named, preprocessed, untouched
from fairtrial.store.layout import Run
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.features import Features
from fairtrial.tables.reading.columns import Column
from fairtrial.tables.splitters import Split
from fairtrial.training import with_whole_keys
from fairtrial.wording import quoted

WATCHED_ROWS = 200


@dataclass(frozen=True)
class Member:
    method: str
    named: Any = field(repr=False)  # what `use` names
    params: Mapping[str, Any]
    coding: str
    steps: Mapping[str, Any] | None = field(repr=False)  # None with preprocessing off
    drop: list[str]
    seed: int
    shuffle: bool = field(repr=False)
    length: int | None = None  # in iterations; None if it is not iterative
    score_factor: float | None = None  # for a classifier that has no probabilities of its own
    weight: float = 1

    @classmethod
    def like(cls, run: Run, named: Any, **more: Any) -> Self:
        recipe = run.recipe
        coding = recipe["protocol"]["coding"]
        # An estimator that takes a frame gets the rows as its own `fit` would have, in the table's order.
        shuffle = recipe["split"]["settings"]["shuffle"] and coding != "frame"
        steps, drop = recipe.get("steps"), recipe.get("drop", [])
        return cls(run.labels["method"], named, recipe["params"], coding, steps, drop, recipe["seed"], shuffle, **more)

    def columns(self, dataset: Dataset) -> list[str]:
        """Those that it reads."""
        offered = (dataset.column_order if self.coding == "frame" else None) or dataset.feature_names
        dropped = columns_named(dataset, self.drop)
        return [name for name in offered if name not in dropped]

    def rows(self, dataset: Dataset) -> np.ndarray:
        """All but a test file's, in the order to train in."""
        own = dataset.rows - dataset.held_out
        if dataset.times is not None:
            return np.argsort(dataset.times, kind="stable")
        return np.random.default_rng(self.seed).permutation(own) if self.shuffle else np.arange(own)


class FittedMember:
    def __init__(self, member: Member, dataset: Dataset, rows: np.ndarray) -> None:
        self.member, self.columns = member, member.columns(dataset)
        # An iterative model wants rows to report its loss on. Nothing is chosen by them, so training rows serve.
        weighty = rows if dataset.weights is None else rows[dataset.weights[rows] > 0]
        split = Split(train=rows, validation=weighty[:: len(weighty) // WATCHED_ROWS + 1], test=rows[:0])
        if member.coding == "frame":
            prepared, self._preprocessor = untouched(dataset, split, member.drop), None
        else:
            steps = StepSettings(**member.steps) if member.steps else None
            prepared, self._preprocessor = preprocessed(dataset, split, steps, member.drop)
        params = {name: with_whole_keys(value) for name, value in member.params.items()}
        self.fitting = Fitting(member.named, params, prepared, member.coding, member.seed)
        # The params keep their planned length, as a schedule of learning rates follows from it.
        history = self.fitting.fit(prepared, _StopAt(member.length))
        self.length = None if history is None else min(len(history), member.length or len(history))
        if self.length and hasattr(self.fitting.estimator.model, "keep_only"):  # It then forgets its other iterations.
            self.fitting.estimator.model.keep_only(self.length)
        if member.score_factor is not None:
            self.fitting.estimator.score_factor = member.score_factor
        self._level_counts = {
            name: len(levels) for name, levels in zip(dataset.feature_names, dataset.levels, strict=True) if levels
        }

    def predict(self, columns: Mapping[str, Column]) -> np.ndarray:
        """Values, or rows x classes probabilities."""
        own = [columns[name] for name in self.columns]
        features = self._features(own, len(next(iter(columns.values())).values))
        if self._preprocessor:
            return self.fitting.predict(self._preprocessor.transform(features), self.length)
        unseen = [each for each in own if each.levels and len(each.levels) > self._level_counts.get(each.name, 0)]
        try:
            return self.fitting.predict(features, self.length)
        except Exception as error:
            if not unseen:
                raise
            cause = error
        try:  # It got the new levels as they are. One that refuses them may yet take a missing cell.
            return self.fitting.predict(
                self._features(list(map(self._as_known, own)), len(features.values)), self.length
            )
        except Exception:
            raise UserError(
                f"The method '{self.member.method}' takes no level that it has not seen, as the column "
                f"{quoted(unseen[0].name)} has: {cause}"
            ) from cause

    def _as_known(self, column: Column) -> Column:
        if column.levels is None:
            return column
        count = self._level_counts.get(column.name, 0)
        return Column(column.name, np.where(column.values < count, column.values, np.nan), column.levels[:count])

    def _features(self, columns: list[Column], rows: int) -> Features:
        values = np.array([column.values for column in columns], float).reshape(len(columns), rows).T
        return Features(values, self.columns, [column.levels for column in columns])


@dataclass(frozen=True)
class _StopAt:
    length: int | None

    def __call__(self, history: Any) -> bool:
        return self.length is not None and len(history) >= self.length
