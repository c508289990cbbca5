"""From raw columns to the modern MLP's table. The scaling is RealMLP's (Holzmüller, Grinsztajn and Steinwart 2024)."""

from collections.abc import Sequence

import numpy as np

from fairtrial.kernels.layout import aligned_zeros
from fairtrial.kernels.modern_layout import CODES, Shape

CLIP = 3
"""Scaled values approach this smoothly."""
FEWEST_ROWS = 2
DIMENSIONS = 8


class Inputs:
    """What the training rows say about each column. Columns that never vary are left out.

    A missing number becomes the median, and sets a flag. A missing category is a level like any other. Levels with
    fewer than FEWEST_ROWS rows share row 0 of their embedding with the levels that training never saw.
    """

    def __init__(self, X: np.ndarray, category_counts: Sequence[int], robust: bool) -> None:
        self.features, self.robust = X.shape[1], robust
        self.numeric: list[tuple[int, float, float]] = []
        """Each one's column, centre and spread."""
        self.two_valued: list[tuple[int, float, float]] = []
        self.flagged: list[int] = []
        self.categories: list[tuple[int, np.ndarray]] = []
        """Each one's column, and the sorted codes that have rows of their own, with −1 for missing."""
        for column, levels in enumerate(category_counts if len(category_counts) else [0] * self.features):
            values = X[:, column].astype(np.float64)
            if levels:
                codes, counts = np.unique(np.nan_to_num(values, nan=-1), return_counts=True)
                if len(codes) > 1 and counts.max() >= FEWEST_ROWS:
                    self.categories.append((column, codes[counts >= FEWEST_ROWS]))
                continue
            known = np.sort(values[~np.isnan(values)])
            if 0 < len(known) < len(values):
                self.flagged.append(column)
            if len(known) and known[0] < known[-1]:
                is_two_valued = ((known == known[0]) | (known == known[-1])).all()
                (self.two_valued if is_two_valued else self.numeric).append((column, *self._centre_and_spread(known)))
        self.plain = len(self.flagged) + len(self.two_valued)
        self.embeddings = tuple((len(own) + 1, min(len(own), DIMENSIONS)) for _, own in self.categories)

    def _centre_and_spread(self, ordered: np.ndarray) -> tuple[float, float]:
        if not self.robust:
            return ordered.mean(), ordered.std()
        low, median, high = np.interp([0.25, 0.5, 0.75], np.linspace(0, 1, len(ordered)), ordered)
        return median, high - low or ordered[-1] / 2 - ordered[0] / 2

    def table(self, X: np.ndarray, shape: Shape) -> np.ndarray:
        """With zeros for the target and the weight."""
        table = aligned_zeros(len(X), shape.columns)
        for place, (column, own) in enumerate(self.categories, CODES):
            codes = np.nan_to_num(X[:, column], nan=-1)
            index = np.searchsorted(own, codes).clip(max=len(own) - 1)
            table[:, place] = np.where(own[index] == codes, index + 1, 0)
        first = shape.columns - shape.plain - shape.numeric
        table[:, first : first + len(self.flagged)] = np.isnan(X[:, self.flagged])
        for place, (column, centre, spread) in enumerate(self.two_valued + self.numeric, first + len(self.flagged)):
            with np.errstate(over="ignore"):
                z = ((X[:, column].astype(np.float64) - centre) / spread).clip(-1e9, 1e9)
            z[np.isnan(z)] = 0
            table[:, place] = z / np.sqrt(1 + (z / CLIP) ** 2) if self.robust else z
        return table
