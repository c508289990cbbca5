"""Step 2: drop features whose commonest value fills nearly all known training cells, and those with no known cell."""

import numpy as np

from fairtrial.data.prepared import Prepared


def drop_near_constant(table: Prepared, share: float) -> None:
    columns = [column for column in range(len(table.feature_names)) if _commonest_share(table.known(column)) >= share]
    table.drop("drop_near_constant", "as empty or nearly constant", columns)


def _commonest_share(values: np.ndarray) -> float:
    return np.unique(values, return_counts=True)[1].max() / len(values) if len(values) else 1.0
