"""What every kind of run is given, and what it hands back to be stored."""

import random
import re
from collections.abc import Callable, Mapping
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


@dataclass(frozen=True)
class Training:
    """A protocol whose data and kernels are loaded, so that all that is left is the run itself."""

    task: str
    protocol: Callable[[Any, dict[str, Any], int, int | None], Outcome]  # takes class, params, seed and epoch cap

    def class_among(self, use: Mapping[str, str]) -> str | None:
        return use.get(self.task) or use.get("any")

    def run(self, method_class: Any, params: dict[str, Any], seed: int, epoch_cap: int | None) -> Outcome:
        seed_global_generators(seed)
        return self.protocol(
            method_class, {name: _with_whole_keys(value) for name, value in params.items()}, seed, epoch_cap
        )


def seed_global_generators(seed: int) -> None:
    """A plug-in that draws from them is repeatable all the same, and does not depend on what ran before it."""
    random.seed(seed)
    np.random.seed(seed)


def _with_whole_keys(value: Any) -> Any:
    """A copy. JSON has made text of keys such as those of `class_weight: {0: 1, 1: 5}`."""
    if isinstance(value, dict):
        return {
            int(key) if re.fullmatch(r"0|-?[1-9][0-9]*", key) else key: _with_whole_keys(item)
            for key, item in value.items()
        }
    return list(map(_with_whole_keys, value)) if isinstance(value, list) else value
