"""One run as it is stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fairtrial.errors import UserError
from fairtrial.store.archive import read_archive


@dataclass(frozen=True)
class Run:
    """A stored run. docs/results.md lists what each kind of study puts in `figures`, `details` and `arrays`."""

    format: int
    key: str
    labels: dict[str, Any]  # dataset, variant, method, setting and trial
    recipe: dict[str, Any]  # all that the key covers
    status: str
    message: str
    figures: dict[str, Any]
    details: dict[str, Any]
    machine: dict[str, Any]
    arrays: dict[str, np.ndarray]


def read_run(path: Path) -> Run:
    meta, arrays = read_archive(path)
    if "recipe" not in meta:
        raise UserError(f"{path} is a fairtrial file, but not a run.")
    return Run(**meta, arrays=arrays)
