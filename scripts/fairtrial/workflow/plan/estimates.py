"""First guesses at time and memory, good to a factor of a few. Runs that were measured correct them (`survey`)."""

from dataclasses import dataclass
from math import isqrt
from pathlib import Path

from fairtrial.config.study import Study
from fairtrial.store.archive import read_seal
from fairtrial.tables.sources.catalog import Origin

OVERHEAD_SECONDS = 0.02  # of any job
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
        return OVERHEAD_SECONDS + self.rows * self.features / 2e6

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
