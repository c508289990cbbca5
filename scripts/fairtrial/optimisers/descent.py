"""How each optimiser's validation error falls with work, at amounts of work that are the same for all."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fairtrial.optimisers.matching import spent_by_look
from fairtrial.store.layout import Run

POINTS = 60
COLUMNS = ["dataset", "architecture", "method", "work", "q25", "median", "q75", "not_ok"]
NO_ERROR_YET = 1e300  # worse than any error, yet finite, so that quantiles can interpolate


def lowest_so_far(trials: pd.DataFrame, runs: Mapping[str, Run]) -> list[tuple]:
    """Rows of COLUMNS for one dataset and architecture: quartiles over trials of the lowest validation error so far.

    A trial with no error yet, or none at all, counts as the worst; a quartile that falls on it is NaN.
    """
    spent = np.concatenate([[], *(spent_by_look(run)[[0, -1]] for run in runs.values())])
    if not (spent := spent[spent > 0]).size:
        return []
    steps, rows = np.geomspace(spent.min(), spent.max(), POINTS), []
    for cell, own in trials.groupby(COLUMNS[:3]):
        errors, end = np.full((len(own), POINTS), NO_ERROR_YET), -np.inf
        for row, run in enumerate(runs[path] for path in own["path"] if path in runs):
            lowest = np.minimum.accumulate(np.append(NO_ERROR_YET, run.arrays["validation_error"].astype(float)))
            errors[row] = lowest[np.searchsorted(spent_by_look(run), steps, side="right")]
            end = max(end, spent_by_look(run)[-1])
        quartiles = np.quantile(errors, [0.25, 0.5, 0.75], axis=0)
        points = np.vstack([steps, np.where(quartiles < NO_ERROR_YET / 10, quartiles, np.nan)]).T
        rows += [(*cell, *point, own["not_ok"].sum()) for point in points[: np.searchsorted(steps, end) + 1]]
    return rows
