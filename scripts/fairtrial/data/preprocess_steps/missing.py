"""Step 4: fill missing cells with the training median; a category's, with its commonest level (the first, if tied)."""

import numpy as np

from fairtrial.data.prepared import Prepared


def fill_missing(table: Prepared) -> None:
    filled = []
    for column, levels in enumerate(table.levels):
        known, values = table.known(column), table.features[:, column]
        if len(known) == 0:
            continue
        values[np.isnan(values)] = np.median(known) if levels is None else np.bincount(known.astype(int)).argmax()
        if len(known) < table.training_rows:
            filled.append(column)
    table.note("fill_missing", "Filled missing cells with the median or the commonest level", filled)
