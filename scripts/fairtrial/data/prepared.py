"""One split of a dataset after preprocessing. `model_inputs` codes and standardises it for a model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fairtrial.data.dataset import Task
from fairtrial.data.stored import Stored


@dataclass(kw_only=True)
class Prepared(Stored):
    """The training rows come first, then the validation rows and the test rows, both whole and in the split's order."""

    features: np.ndarray  # float64, rows x features; NaN is missing; a category is its index in `levels`
    feature_names: list[str]
    levels: list[list[str] | None]  # for each feature the categories seen in training, or None if it is numeric
    target: np.ndarray  # the response in its own unit, or the index in `classes`
    task: Task
    classes: list[str]
    training_rows: int
    validation_rows: int
    # An entry for each step that changed something: `step` (its name), `text` (a sentence), `features` (those touched).
    record: list[dict[str, Any]] = field(default_factory=list)

    @property
    def train(self) -> slice:
        return slice(0, self.training_rows)

    @property
    def validation(self) -> slice:
        return slice(self.training_rows, self.training_rows + self.validation_rows)

    @property
    def test(self) -> slice:
        return slice(self.training_rows + self.validation_rows, None)

    def known(self, column: int) -> np.ndarray:
        """A feature's training cells that are not missing: all that a step may learn from."""
        values = self.features[self.train, column]
        return values[~np.isnan(values)]

    def note(self, step: str, action: str, columns: list[int]) -> None:
        if columns:
            names = [self.feature_names[column] for column in columns]
            self.record.append({"step": step, "text": f"{action}: {', '.join(names)}.", "features": names})

    def drop(self, step: str, reason: str, columns: list[int]) -> None:
        self.note(step, f"Dropped, {reason}", columns)
        kept = sorted(set(range(len(self.feature_names))) - set(columns))
        self.features = self.features[:, kept]
        self.feature_names = [self.feature_names[column] for column in kept]
        self.levels = [self.levels[column] for column in kept]
