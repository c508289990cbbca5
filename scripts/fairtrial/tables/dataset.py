"""A dataset as every source and reader delivers it."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from fairtrial.tables.stored import Stored

Task = Literal["regression", "classification"]


@dataclass(kw_only=True)
class Dataset(Stored):
    features: np.ndarray  # float64, rows x features; NaN is missing; a category is its index in `levels`
    feature_names: list[str]  # unique
    levels: list[list[str] | None]  # for each feature its categories in sorted order, or None if it is numeric
    target: np.ndarray  # float64, never missing: the response, or the index in `classes`
    target_name: str
    task: Task
    classes: list[str] = field(default_factory=list)
    groups: np.ndarray | None = None  # int64: rows with one value stay on one side of every split
    outputs: np.ndarray | None = None  # a .dt file's own coded outputs, rows x outputs
    counts: list[int] | None = None  # a .dt file's own numbers of training, validation and test rows
    left_out: dict[str, str] = field(default_factory=dict)  # columns that are not features, each with its reason
    notes: list[str] = field(default_factory=list)  # what the user should know about how it was read
    source_rows: np.ndarray | None = None  # int64: each row's place among its file's data rows; None is 0, 1, 2, …
    times: np.ndarray | None = None  # float64, never missing: seconds since 1970 in UTC, or the column's own numbers
    times_are_dates: bool = False
    time_name: str = ""
    folds: np.ndarray | None = None  # int64: the index in `fold_names`
    fold_names: list[str] = field(default_factory=list)
    weights: np.ndarray | None = None  # float64, never missing or negative
    held_out: int = 0  # how many of the last rows come from a separate test file
    dates: np.ndarray | None = None  # float64, rows x `date_names`: seconds since 1970 in UTC; NaN is missing
    date_names: list[str] = field(default_factory=list)  # none of them is among the features
    date_faults: dict[str, str] = field(default_factory=dict)  # date columns that must not be used, each with why
    column_order: list[str] = field(default_factory=list)  # features and dates in the file's order; [] is the features
    reading_rules: dict[str, Any] | None = None  # for `tables.rules.apply_rules`, if it is a user's table
    frame_types: dict[str, Any] = field(default_factory=dict)  # for `frame_types`, by column, if it was a DataFrame
    class_spellings: dict[str, str] = field(default_factory=dict)  # how a user's file writes each class, such as TRUE

    @property
    def rows(self) -> int:
        return len(self.target)
