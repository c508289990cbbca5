"""What the three boosting libraries' wrappers share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Stop = Callable[[list[float]], bool]
ONE_RULE = "`smoothing.patience` stops all iterative models by one rule"
ONE_LOSS = "all models are judged by the same validation loss"
ROUNDS = "the number of rounds is `iterations`"


class Booster:
    takes_missing = True

    def __init__(self, iterations: int) -> None:
        if isinstance(iterations, bool) or not isinstance(iterations, int | float) or iterations < 1 or iterations % 1:
            raise ValueError(f"iterations must be a whole number from 1, not {iterations!r}.")
        self.iterations = int(iterations)


def main_names(
    library: str, given: Mapping[str, Any], aliases: Mapping[str, str], refused: Mapping[str, str]
) -> dict[str, Any]:
    """Given two names of one parameter, a library would ignore one in silence."""
    for name in given:
        if name in refused:
            raise ValueError(f"{library} takes no '{name}' here: {refused[name]}.")
        if aliases.get(name) in given:
            raise ValueError(
                f"'{name}' and '{aliases[name]}' are one {library} parameter. Use '{aliases[name]}' alone."
            )
    return {aliases.get(name, name): value for name, value in given.items() if value is not None}


def as_array(x: Any, category_counts: Sequence[int] = ()) -> tuple[np.ndarray, list[int]]:
    """With the places of its categories. Of a frame, those become codes, and dates become seconds."""
    if isinstance(x, np.ndarray):
        return x, [place for place, levels in enumerate(category_counts) if levels]
    columns = [column for _, column in x.items()]
    places = [place for place, column in enumerate(columns) if column.dtype == "category"]
    return np.column_stack([_numbers(column) for column in columns]), places


def probabilities(p: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - p, p]) if p.ndim == 1 else p / p.sum(axis=1, keepdims=True)


def _numbers(column: Any) -> np.ndarray:
    if column.dtype == "category":
        values = column.cat.codes.to_numpy(float)
    else:
        values = column.to_numpy("datetime64[s]" if column.dtype.kind == "M" else float).astype(float)
    return np.where(column.isna(), np.nan, values)
