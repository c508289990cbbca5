"""One setting of one method, fitted by the code of a run, but for a length that is known beforehand."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from fairtrial.config.data_settings import StepSettings
from fairtrial.errors import UserError
from fairtrial.models.fit import Fitting
from fairtrial.models.prepared import as_read, columns_for, prepare
from fairtrial.store.layout import Run
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.features import levels_of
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
        return columns_for(dataset, self.drop, as_frame=self.coding == "frame")

    def rows(self, dataset: Dataset) -> np.ndarray:
        """All but a test file's, in the order to train in."""
        own = dataset.rows - dataset.held_out
        if dataset.times is not None:
            return np.argsort(dataset.times, kind="stable")
        return np.random.default_rng(self.seed).permutation(own) if self.shuffle else np.arange(own)


class FittedMember:
    def __init__(self, member: Member, dataset: Dataset, rows: np.ndarray) -> None:
        self.member = member
        # An iterative model wants rows to report its loss on. Nothing is chosen by them, so training rows serve.
        weighty = rows if dataset.weights is None else rows[dataset.weights[rows] > 0]
        split = Split(train=rows, validation=weighty[:: len(weighty) // WATCHED_ROWS + 1], test=rows[:0])
        if member.coding == "frame":
            prepared = as_read(dataset, split, member.drop)
        else:
            prepared = prepare(dataset, split, StepSettings(**member.steps) if member.steps else None, member.drop)
        params = {name: with_whole_keys(value) for name, value in member.params.items()}
        self.fitting = Fitting(member.named, params, dataset, prepared, member.coding, member.seed)
        # The params keep their planned length, as a schedule of learning rates follows from it.
        history = self.fitting.fit(dataset, prepared, lambda losses: len(losses) >= (member.length or math.inf))
        self.length = None if history is None else min(len(history), member.length or len(history))
        if self.length and hasattr(self.fitting.estimator.model, "keep_only"):  # It then forgets its other iterations.
            self.fitting.estimator.model.keep_only(self.length)
        if member.score_factor is not None:
            self.fitting.estimator.score_factor = member.score_factor
        self.levels = levels_of(dataset.table)

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        """Values, or rows x classes probabilities."""
        try:
            return self.fitting.predict(table, self.length)
        except Exception as error:
            new = [name for name, levels in levels_of(table).items() if levels != self.levels[name]]
            if not new or self.member.coding != "frame":
                raise
            cause = error
        try:  # It got the new levels as they are. One that refuses them may yet take a missing cell.
            known = {name: table[name].cat.set_categories(self.levels[name]) for name in new}
            return self.fitting.predict(pd.DataFrame(dict(table.items()) | known), self.length)
        except Exception:
            raise UserError(
                f"The method '{self.member.method}' takes no level that it has not seen, as the column "
                f"{quoted(new[0])} has: {cause}"
            ) from cause
