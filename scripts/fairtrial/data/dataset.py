"""A dataset as every source and reader delivers it."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from fairtrial.data.stored import Stored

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

    @property
    def rows(self) -> int:
        return len(self.target)
