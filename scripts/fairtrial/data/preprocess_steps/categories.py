"""Step 3: code categories as integers, in sorted order. A level unseen in training counts as missing."""

import numpy as np

from fairtrial.data.prepared import Prepared


def code_categories(table: Prepared) -> None:
    # The dataset's codes count the levels of all rows, so a level that only test rows have would shift them.
    coded = []
    for column, levels in enumerate(table.levels):
        if levels is None:
            continue
        seen = np.unique(table.known(column))
        values = table.features[:, column]
        table.features[:, column] = np.where(np.isin(values, seen), np.searchsorted(seen, values), np.nan)
        table.levels[column] = [levels[int(code)] for code in seen]
        coded.append(column)
    table.note("code_categories", "Coded by the levels seen in training", coded)
