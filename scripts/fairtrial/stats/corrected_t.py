"""The corrected resampled t-test (Nadeau and Bengio 2003), and the verdict drawn from it.

Random splits of one dataset share rows, so their differences are correlated, and the plain t-test is far too sure.
The correction takes the variance of the mean of J differences as (1/J + test rows / training rows) · s².
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from fairtrial.stats.comparisons import LEVEL

MOST_TRIALS = 1000  # the estimate of further trials looks no further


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


def verdict(test: PairedTest, p_holm: float, margin: float, sign: int) -> str:
    """Of a, where the differences are a − b. `sign` is 1 if higher is better, else −1."""
    if -margin <= test.low and test.high <= margin:
        return "equivalent"
    if p_holm < LEVEL:
        return "better" if sign * test.mean > 0 else "worse"
    return "undecided"


def trials_needed(test: PairedTest, margin: float, holm_factor: int) -> int | None:
    """The fewest trials that would give a verdict, if the mean and the spread stayed as they are.

    Often there is none: the `overlap` part of the variance does not shrink with more splits of the same rows.
    """
    trials = np.arange(test.trials + 1, MOST_TRIALS + 1)
    standard_error = test.sd * np.sqrt(1 / trials + test.overlap)
    differs = 2 * stdtr(trials - 1, -abs(test.mean) / standard_error) * holm_factor < LEVEL
    within_margin = stdtr(trials - 1, (abs(test.mean) - margin) / standard_error) <= LEVEL / 2
    enough = trials[differs | within_margin]
    return int(enough[0]) if len(enough) else None
