"""Step 7: going left to right, drop a feature that is all but perfectly correlated with one already kept."""

import numpy as np

from fairtrial.data.prepared import Prepared
from fairtrial.data.standardise import standardised_column


def drop_correlated(table: Prepared, limit: float) -> None:
    scores = np.array([standardised_column(values, table.train) for values in table.features[table.train].T])
    kept = np.zeros(len(scores), dtype=bool)
    for column, score in enumerate(scores):
        pearson = np.minimum(np.abs(scores[:column] @ score) / table.training_rows, 1)
        kept[column] = not (pearson[kept[:column]] > limit).any()
    table.drop("drop_correlated", "as nearly a copy of an earlier feature", np.flatnonzero(~kept).tolist())
