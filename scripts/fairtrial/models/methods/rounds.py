"""What the three boosting libraries' wrappers share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairtrial.models.methods.params import whole

Stop = Callable[[list[float]], bool]
Rows = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # inputs, targets and weights
ONE_RULE = "`smoothing.patience` stops all iterative models by one rule"
ONE_LOSS = "all models are judged by the same validation loss"
ROUNDS = "the number of rounds is `iterations`"


class Problem(NamedTuple):
    training: Rows
    validation: Rows
    classes: int  # 0 for regression
    categories: list[int]  # their places among the columns
    names: Sequence[str]  # of the columns
    absent: Sequence[str]  # the names of those that were dropped


class Booster:
    takes_missing = True
    classifies = False

    def __init__(self, iterations: int) -> None:
        self.iterations = whole("iterations", iterations)

    @staticmethod
    def main_name(name: str) -> str:
        """The library's own name for a parameter that has several."""
        raise NotImplementedError

    @classmethod
    def settled_by(cls, params: Mapping[str, Any]) -> set[str]:
        """The main names of the parameters that `params` fix, or leave nothing to do."""
        return set(map(cls.main_name, params))

    def fit_history(
        self,
        x: Any,
        y: np.ndarray,
        x_validation: Any,
        y_validation: np.ndarray,
        stop: Stop,
        sample_weight: np.ndarray | None = None,
        validation_weight: np.ndarray | None = None,
        feature_names: Sequence[str] = (),
        absent_names: Sequence[str] = (),
        category_counts: Sequence[int] = (),
    ) -> np.ndarray:
        is_category = category_counts if isinstance(x, np.ndarray) else [kind == "category" for kind in x.dtypes]
        categories = np.flatnonzero(is_category).tolist()
        rows = (as_array(x), y, sample_weight), (as_array(x_validation), y_validation, validation_weight)
        classes = int(y.max()) + 1 if self.classifies else 0
        return np.array(self._train(Problem(*rows, classes, categories, feature_names, absent_names), stop))

    def _train(self, problem: Problem, stop: Stop) -> list[float]:
        """Returns the validation loss after each round."""
        raise NotImplementedError

    def _prediction(self, values: np.ndarray) -> np.ndarray:
        if not self.classifies:
            return values
        return np.column_stack([1 - values, values]) if values.ndim == 1 else values / values.sum(axis=1, keepdims=True)


def main_names(
    library: str, given: Mapping[str, Any], main_name: Callable[[str], str], refused: Mapping[str, str]
) -> dict[str, Any]:
    """Given two names of one parameter, a library would ignore one in silence."""
    spelled: dict[str, str] = {}
    for name in given:
        if (main := main_name(name)) in refused:
            raise ValueError(f"{library} takes no '{name}' here: {refused[main]}.")
        if (other := spelled.setdefault(main, name)) != name:
            raise ValueError(f"'{other}' and '{name}' are one {library} parameter. Use '{main}' alone.")
    return {main: given[name] for main, name in spelled.items() if given[name] is not None}


def is_multiclass(params: Mapping[str, Any]) -> bool:
    """Whether they ask for the objective of several classes, which serves two as well."""
    return str(params.get("objective")).startswith(("multi", "softmax", "ova", "ovr"))


def as_array(x: Any) -> np.ndarray:
    """Of a frame, categories become codes, and dates become seconds."""
    return x if isinstance(x, np.ndarray) else np.column_stack([_numbers(column) for _, column in x.items()])


def _numbers(column: Any) -> np.ndarray:
    if column.dtype == "category":
        values = column.cat.codes.to_numpy(float)
    else:
        values = column.to_numpy("datetime64[s]" if column.dtype.kind == "M" else float).astype(float)
    return np.where(column.isna(), np.nan, values)
