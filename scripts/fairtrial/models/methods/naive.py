"""What a model has to beat: one answer for all rows, or in a panel one for each unit."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


class _Means(BaseEstimator):
    """With `by_unit`, a frame's first column is the unit. A row of an unseen unit gets the mean of all rows."""

    def __init__(self, by_unit: bool = False) -> None:
        self.by_unit = by_unit

    def _fit(self, x: Any, values: np.ndarray, weights: np.ndarray | None) -> Self:
        weights = np.ones(len(values)) if weights is None else weights
        codes, units = pd.factorize(self._units(x))
        counted = (codes >= 0) & (weights > 0)
        sums = pd.DataFrame(np.c_[weights, weights[:, None] * values][counted]).groupby(codes[counted]).sum()
        self.units_, totals = pd.Index(units[sums.index], dtype=object), sums.to_numpy()
        self.means_ = np.vstack([totals[:, 1:] / totals[:, :1], np.average(values, axis=0, weights=weights)])
        return self

    def _units(self, x: Any) -> np.ndarray:
        return x.iloc[:, 0].to_numpy(object) if self.by_unit else np.full(len(x), None)

    def _means(self, x: Any) -> np.ndarray:
        return self.means_[self.units_.get_indexer(self._units(x))]  # −1, for an unseen unit, is the last row.


class NaiveRegressor(RegressorMixin, _Means):
    """A `value` takes the place of the mean."""

    def __init__(self, by_unit: bool = False, value: float | None = None) -> None:
        self.by_unit, self.value = by_unit, value

    def fit(self, x: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        values = np.asarray(y) if self.value is None else np.full(len(y), self.value)
        return self._fit(x, values[:, None], sample_weight)

    def predict(self, x: Any) -> np.ndarray:
        return self._means(x)[:, 0]


class NaiveClassifier(ClassifierMixin, _Means):
    def fit(self, x: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_ = np.unique(y)
        return self._fit(x, np.asarray(y)[:, None] == self.classes_, sample_weight)

    def predict_proba(self, x: Any) -> np.ndarray:
        return self._means(x)

    def predict(self, x: Any) -> np.ndarray:
        return self.classes_[self._means(x).argmax(axis=1)]
