"""A table of inputs, and the last thing that is done to it before a model sees it: coding and standardising."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Features:
    values: np.ndarray  # float64, rows x features; NaN is missing; a category is its index in `levels`
    names: list[str]
    levels: list[list[str] | None]  # for each feature its categories, or None if it is numeric

    def columns(self) -> Iterator[tuple[str, list[str] | None, np.ndarray]]:
        return zip(self.names, self.levels, self.values.T, strict=True)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, values=self.values[rows])

    def without(self, names: Collection[str]) -> Self:
        kept = [column for column, name in enumerate(self.names) if name not in names]
        return type(self)(self.values[:, kept], [self.names[at] for at in kept], [self.levels[at] for at in kept])


class Standardiser:
    """For one column. Missing cells become the training mean, unless they are kept."""

    def __init__(self, keep_missing: bool = False, only_fill: bool = False) -> None:
        self.keep_missing, self.only_fill = keep_missing, only_fill

    def fit(self, column: np.ndarray) -> Self:
        missing = np.isnan(column)
        self.is_empty_ = bool(missing.all())
        self.mean_, self.deviation_ = (0.0, 1.0) if self.is_empty_ else mean_and_deviation(column[~missing])
        if missing.any() and not self.keep_missing:
            self.deviation_ = mean_and_deviation(np.where(missing, self.mean_, column))[1]
        return self

    def transform(self, column: np.ndarray) -> np.ndarray:
        if self.is_empty_:
            return np.zeros(len(column))
        values, mean = (column, self.mean_) if self.only_fill else ((column - self.mean_) / self.deviation_, 0.0)
        return values if self.keep_missing else np.where(np.isnan(column), mean, values)


class Codes:
    """For a column of categories. Missing cells get a code of their own, unless they are kept."""

    def __init__(self, levels: int, keep_missing: bool) -> None:
        self.count, self._missing = levels + (not keep_missing), np.nan if keep_missing else levels

    def fit(self, column: np.ndarray) -> Self:
        return self

    def transform(self, column: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(column), self._missing, column)


class ModelInputs:
    """The matrix that a model sees. Columns are standardised unless `raw`.

    `coding` is "integer", "one-hot" or "native". Under the last, a category stays a column of codes.
    """

    def __init__(self, coding: str, keep_missing: bool, raw: bool = False) -> None:
        self.coding, self.keep_missing, self.raw = coding, keep_missing, raw

    def fit(self, training: Features) -> Self:
        self.columns_: list[tuple[str, Standardiser | Codes]] = []
        for name, levels, values in self._coded(training):
            is_native = levels and self.coding == "native"
            coder = (
                Codes(len(levels or ()), self.keep_missing) if is_native else Standardiser(self.keep_missing, self.raw)
            )
            self.columns_.append((name, coder.fit(values)))
        return self

    @property
    def names_(self) -> list[str]:
        return [name for name, _ in self.columns_]

    @property
    def category_counts_(self) -> list[int]:
        """For each column the number of its codes, or 0 if it holds numbers."""
        return [coder.count if isinstance(coder, Codes) else 0 for _, coder in self.columns_]

    def transform(self, features: Features) -> np.ndarray:
        pairs = zip(self.columns_, self._coded(features), strict=True)
        return np.column_stack([scaler.transform(values) for (_, scaler), (*_, values) in pairs])

    def _coded(self, features: Features) -> Iterator[tuple[str, list[str] | None, np.ndarray]]:
        for name, levels, values in features.columns():
            if self.coding == "one-hot" and levels:
                for code in [1] if len(levels) == 2 else range(len(levels)):  # Of two levels, the second says it all.
                    yield f"{name}={levels[code]}", None, np.where(np.isnan(values), np.nan, values == code)
            else:
                yield name, levels, values
        if not features.names:  # Few models accept no column at all. With a constant one they predict the mean.
            yield "(no feature left)", None, np.zeros(len(features.values))


def mean_and_deviation(values: np.ndarray) -> tuple[float, float]:
    """Of known values. A standard deviation of 0 counts as 1."""
    if values.min() == values.max():  # Computed, their deviation could be round-off in place of 0.
        return float(values[0]), 1.0
    # Dividing by a power of two is exact, and keeps the squares in range whatever the unit.
    exponent = np.frexp(np.abs(values).max())[1]
    scaled = np.ldexp(values, -exponent)
    return float(np.ldexp(scaled.mean(), exponent)), float(np.ldexp(scaled.std(), exponent))


def standardised(values: np.ndarray) -> np.ndarray:
    mean, deviation = mean_and_deviation(values)
    return (values - mean) / deviation


def known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]
