"""What one run hands back to be stored."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Status = Literal["ok", "diverged", "failed", "timeout"]


@dataclass
class Outcome:
    status: Status = "ok"
    message: str = ""  # why it is not ok
    figures: dict[str, float | int | str | None] = field(default_factory=dict)  # columns of runs.csv
    details: dict[str, Any] = field(default_factory=dict)  # other JSON values
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # curves and predictions
