"""First guesses at time and memory, good to a factor of a few. Runs that were measured correct them (`survey`)."""

from dataclasses import dataclass
from itertools import pairwise
from math import isqrt
from pathlib import Path
from typing import Any

from fairtrial.archive import read_seal
from fairtrial.config.schema import ModelStudy, OptimiserStudy, Study
from fairtrial.data.sources.catalog import Origin

_OVERHEAD_SECONDS = 0.02
_MULTIPLICATIONS_A_SECOND = 1e10
_BOOSTED_CELLS_A_SECOND = 3e8
_PYTHON_STEP_SECONDS = 1e-4
_WORKER_MB = 800
_BYTES_A_CELL_IN_A_FILE = 5
_COPIES_IN_MEMORY = 12


@dataclass(frozen=True)
class Shape:
    rows: int
    features: int

    @property
    def memory_mb(self) -> int:
        return _WORKER_MB + self.rows * self.features * 8 * _COPIES_IN_MEMORY // 2**20

    @property
    def preparing_seconds(self) -> float:
        return _OVERHEAD_SECONDS + self.rows * self.features / 2e6

    def rows_used(self, study: Study) -> int:
        return min(self.rows, study.split.max_rows or self.rows)


def shape_of(origin: Origin, dataset_path: str) -> Shape:
    if origin.rows and origin.features:
        return Shape(origin.rows, origin.features)
    if seal := read_seal(Path(dataset_path)):
        return Shape(seal["rows"], seal["features"])
    if origin.file and Path(origin.file).is_file():
        cells = Path(origin.file).stat().st_size // _BYTES_A_CELL_IN_A_FILE
        features = min(20, isqrt(cells) + 1)
        return Shape(cells // features, features)
    return Shape(20_000, 20)


def fit_seconds(shape: Shape, study: ModelStudy, target: str, params: dict[str, Any]) -> float:
    rows = shape.rows_used(study) * study.split.fractions[0]
    iterations = _number(params, "iterations", 1000) * (0.4 if study.smoothing.patience else 1)
    if target.startswith("fairtrial.models.mlp"):
        weights = max(rows / _number(params, "opp", 5), 8 * shape.features)
        width = _number(params, "min_width", 1)
        weights = max(weights, width * (shape.features + width * (_number(params, "layers", 2) - 1)))
        work = iterations * rows * (3.3 * weights + 500) / _MULTIPLICATIONS_A_SECOND
    elif target.startswith("fairtrial.models.boosting"):
        depth = _number(params, "max_depth", 6)
        work = iterations * depth * (rows + 20 * 2 ** min(depth, 12)) * (shape.features + 10) / _BOOSTED_CELLS_A_SECOND
    else:
        work = rows * shape.features / (1e7 if target.startswith("fairtrial.") else 2e4)
    return _OVERHEAD_SECONDS + work


def trial_seconds(shape: Shape, study: OptimiserStudy, hidden: list[int], target: str) -> float:
    rows = shape.rows_used(study)
    weights = sum((inputs + 1) * units for inputs, units in pairwise([shape.features, *hidden, 2]))
    epochs = min(study.budget.max_epochs, 1000) / 2
    size = study.batch.size
    batches = 1 if size == "full" else max(study.batch.min_batches, rows * study.split.fractions[0] / size)
    looks = (1 / study.stopping.interval if study.stopping.interval else batches) / study.stopping.look_every
    python = 0 if target.startswith("fairtrial.") else batches * _PYTHON_STEP_SECONDS
    return _OVERHEAD_SECONDS + epochs * ((looks + 10) * rows * (weights + 100) / _MULTIPLICATIONS_A_SECOND + python)


def _number(params: dict[str, Any], name: str, default: float) -> float:
    """Params are checked later, by the method itself."""
    value = params.get(name)
    return value if isinstance(value, int | float) and value > 0 else default
