"""A classifier in one local file: a row belongs to the class whose mean is nearest.

In a study's methods:  nearest: {use: "examples/nearest_mean.py:NearestMean", grid: {softness: [1, 4]}}
"""

from typing import Self

import numpy as np
from scipy.special import softmax


class NearestMean:
    def __init__(self, softness: float = 2.0) -> None:
        self.softness = softness

    def fit(self, x: np.ndarray, y: np.ndarray) -> Self:
        """`x` is standardised and has no missing cell. The labels in `y` are 0, 1, …"""
        self.means = np.array([x[y == label].mean(axis=0) for label in np.unique(y)])
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        squared_distances = np.column_stack([np.sum((x - mean) ** 2, axis=1) for mean in self.means])
        return softmax(-squared_distances / self.softness, axis=1)
