"""The built-in models' parameters: checks of their values."""

import math
from numbers import Real
from typing import Any


def number(name: str, value: Any, zero: bool = False, below: float = math.inf) -> float:
    """`zero` says whether that is allowed."""
    if isinstance(value, bool) or not isinstance(value, Real) or not (0 < float(value) < below or (zero and not value)):
        limits = ("of at least 0" if zero else "above 0") + (f" and below {below}" if below < math.inf else "")
        raise ValueError(f"{name} must be a number {limits}, not {value!r}")
    return float(value)


def whole(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Real) or float(value) < 1 or float(value) % 1 != 0:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(float(value))
