"""Standardising, with the mean and standard deviation of the training rows."""

import numpy as np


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


def standardised_column(column: np.ndarray, train: slice, keep_missing: bool = False) -> np.ndarray:
    """Missing cells first become the training mean, unless they are kept. With no known training cell, all is 0."""
    missing = np.isnan(column)
    known = column[train][~missing[train]]
    if len(known) == 0:
        return np.zeros(len(column))
    mean, deviation = mean_and_deviation(known)
    if keep_missing:
        return (column - mean) / deviation
    if missing[train].any():
        deviation = mean_and_deviation(np.where(missing[train], mean, column[train]))[1]
    return np.where(missing, 0.0, (column - mean) / deviation)
