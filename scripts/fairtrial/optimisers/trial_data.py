"""One split of a dataset, as the network of an optimiser trial sees it."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from fairtrial.errors import UserError
from fairtrial.tables.dataset import Dataset, Task
from fairtrial.tables.splitters import Split
from fairtrial.tables.stored import Stored

MAX_CELLS = 100_000_000


@dataclass(kw_only=True)
class TrialData(Stored):
    inputs: np.ndarray  # float32, rows x inputs: the training rows, then the validation rows, then the test rows
    targets: np.ndarray  # float32, rows x outputs
    counts: list[int]  # training, validation and test rows
    task: Task
    test_rows: np.ndarray | None = None  # their numbers in the dataset

    def parts(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Inputs and targets of the training, the validation and the test rows."""
        cuts = pairwise(accumulate(self.counts, initial=0))
        return [(self.inputs[start:end], self.targets[start:end]) for start, end in cuts]


def encode(dataset: Dataset, split: Split) -> TrialData:
    """A .dt file's values as they are. Any other table is coded with statistics of its training rows alone."""
    rows = split.rows
    training_rows = len(split.train)
    if dataset.outputs is not None:
        inputs, targets = dataset.features[rows], dataset.outputs[rows]
    else:
        inputs, targets = _coded_inputs(dataset, rows, training_rows), _coded_targets(dataset, rows, training_rows)
    return TrialData(
        inputs=np.ascontiguousarray(inputs, dtype=np.float32),
        targets=np.ascontiguousarray(targets, dtype=np.float32),
        counts=[training_rows, len(split.validation), len(split.test)],
        task=dataset.task,
        test_rows=split.test,
    )


def _coded_inputs(dataset: Dataset, rows: np.ndarray, training_rows: int) -> np.ndarray:
    columns: list[np.ndarray] = []
    for index, (name, levels) in enumerate(zip(dataset.feature_names, dataset.levels, strict=True)):
        values = dataset.features[rows, index]
        known = values[:training_rows][~np.isnan(values[:training_rows])]
        seen, counts = np.unique(known, return_counts=True)
        if len(seen) < 2:
            continue  # Training cannot learn a weight for it, so in other rows it would only add noise.
        if (len(columns) + (1 if levels is None else len(seen))) * len(rows) > MAX_CELLS:
            raise UserError(
                f"Coded for a network, the table passes {MAX_CELLS:,} cells at column '{name}'. "
                "Leave out columns with many categories (drop), or use fewer rows (split.max_rows)."
            )
        values = np.where(np.isnan(values), np.median(known) if levels is None else seen[counts.argmax()], values)
        coded = [values] if levels is None else ((values == level).astype(np.float64) for level in seen)
        columns.extend(_standardised(column, training_rows) for column in coded)
    if not columns:
        raise UserError("No feature varies among the training rows, so a network has nothing to learn from.")
    return np.column_stack(columns)


def _standardised(values: np.ndarray, training_rows: int) -> np.ndarray:
    values = values / np.abs(values[:training_rows]).max()  # so that no square overflows or vanishes
    training = values[:training_rows]
    return ((values - training.mean()) / training.std()).astype(np.float32)


def _coded_targets(dataset: Dataset, rows: np.ndarray, training_rows: int) -> np.ndarray:
    target = dataset.target[rows, np.newaxis]
    if dataset.task == "classification":
        return target == np.arange(len(dataset.classes))
    low, high = target[:training_rows].min(), target[:training_rows].max()
    if low == high:
        raise UserError(f"The target '{dataset.target_name}' is constant among the training rows. Use more rows.")
    return (target - low) / (high - low)
