"""The matrix that a model sees: categories coded as it asks, missing cells filled, every column standardised."""

import numpy as np

from fairtrial.data.prepared import Prepared
from fairtrial.data.standardise import standardised_column


def model_inputs(prepared: Prepared, coding: str, keep_missing: bool) -> tuple[np.ndarray, list[str]]:
    """All rows of `prepared`, and the columns' names. `coding` is "integer" or "one-hot"."""
    columns: list[tuple[str, np.ndarray]] = []
    for name, levels, values in zip(prepared.feature_names, prepared.levels, prepared.features.T, strict=True):
        if coding == "one-hot" and levels:
            # Of two levels, the second says it all.
            codes = [1] if len(levels) == 2 else range(len(levels))
            columns += [
                (f"{name}={levels[code]}", np.where(np.isnan(values), np.nan, values == code)) for code in codes
            ]
        else:
            columns.append((name, values))
    if not columns:  # Few models accept no column at all. With a constant one they predict the mean.
        columns = [("(no feature left)", np.zeros(len(prepared.target)))]
    inputs = np.column_stack([standardised_column(values, prepared.train, keep_missing) for _, values in columns])
    return inputs, [name for name, _ in columns]
