"""Step 6: pull a continuous feature's outliers back to its fences."""

import numpy as np

from fairtrial.data.prepared import Prepared


def clip_outliers(table: Prepared, continuous: set[str], iqrs: float, percentile: float) -> None:
    changed = []
    for column, name in enumerate(table.feature_names):
        if name not in continuous:
            continue
        known = table.known(column)
        low_tail, q1, q3, high_tail = np.percentile(known, [percentile, 25, 75, 100 - percentile])
        if q1 == q3:
            continue
        # Without the percentiles, the fences would flatten bimodal and zero-heavy features.
        low, high = min(q1 - iqrs * (q3 - q1), low_tail), max(q3 + iqrs * (q3 - q1), high_tail)
        table.features[:, column] = np.clip(table.features[:, column], low, high)
        if known.min() < low or known.max() > high:
            changed.append(column)
    table.note("clip_outliers", "Pulled outliers back", changed)
