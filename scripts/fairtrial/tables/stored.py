"""Saving and loading for dataclasses whose fields are arrays or JSON values."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from fairtrial.store.archive import read_archive, write_archive


@dataclass
class Stored:
    def save(self, path: Path, **seal: Any) -> None:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        write_archive(path, {name: value for name, value in values.items() if name not in arrays}, arrays, seal)

    @classmethod
    def load(cls, path: Path) -> Self:
        meta, arrays = read_archive(path)
        del meta["format"]
        return cls(**meta, **arrays)
