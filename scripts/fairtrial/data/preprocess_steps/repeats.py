"""Step 1: drop training rows that repeat an earlier one in every feature and the response."""

import numpy as np

from fairtrial.data.equal_rows import first_equal_row
from fairtrial.data.prepared import Prepared


def drop_repeats(table: Prepared) -> None:
    first = first_equal_row(np.column_stack([table.features[table.train], table.target[table.train]]))
    repeats = np.flatnonzero(first != np.arange(table.training_rows))
    if len(repeats) == 0:
        return
    text = f"Dropped {len(repeats):,} of {table.training_rows:,} training rows as repeats."
    table.record.append({"step": "drop_repeats", "text": text, "features": []})
    table.features = np.delete(table.features, repeats, axis=0)
    table.target = np.delete(table.target, repeats)
    table.training_rows -= len(repeats)
