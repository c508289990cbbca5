"""The corrected resampled t-test (Nadeau and Bengio 2003).

Random splits of one dataset share rows, so their differences are correlated, and the plain t-test is far too sure.
The correction takes the variance of the mean of J differences as (1/J + test rows / training rows) · s².
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from fairtrial.stats.comparisons import LEVEL


@dataclass(frozen=True)
class PairedTest:
    """All but `mean` are NaN for a single trial, and `mean` too where a difference is NaN."""

    trials: int
    overlap: float  # test rows / training rows; 0 gives the plain paired t-test
    mean: float
    sd: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan


def corrected_t(differences: np.ndarray, overlap: float) -> PairedTest:
    trials, mean = len(differences), float(np.mean(differences))
    if trials < 2 or np.isnan(mean):
        return PairedTest(trials, overlap, mean)
    if np.ptp(differences) == 0:
        return PairedTest(trials, overlap, mean, sd=0.0, low=mean, high=mean, p=float(mean == 0))
    sd = float(np.std(differences, ddof=1))
    standard_error = sd * np.sqrt(1 / trials + overlap)
    half_width = float(stdtrit(trials - 1, 1 - LEVEL / 2) * standard_error)
    p = float(2 * stdtr(trials - 1, -abs(mean) / standard_error))
    return PairedTest(trials, overlap, mean, sd, mean - half_width, mean + half_width, p)
