"""The methods that may be best, and the most that choosing one can lose.

These are comparisons with the best (Edwards and Hsu 1983), with Bonferroni's bound in place of Dunnett's, so that each
pair may have its own standard error. Both answers are right whenever the truly best method's lead over each of the
others is below its upper bound, so only those comparisons are paid for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fairtrial.stats.comparisons import LEVEL
from fairtrial.stats.estimate import Estimate


@dataclass(frozen=True)
class Best:
    may_be_best: list[str]  # in the order given
    most_lost: dict[str, float]  # against the best, for all methods at once; infinite where it cannot be bounded


def best_of(methods: Sequence[str], difference: Callable[[str, str], Estimate], sign: int) -> Best:
    """`difference(a, b)` estimates a − b. A pair that cannot be tested rules out neither method."""
    most_ahead = np.zeros((len(methods), len(methods)))
    for a, b in combinations(range(len(methods)), 2):
        # k − 1 tails would do. With k, two methods get the interval of their verdict, and cannot contradict it.
        ends = sign * np.array(difference(methods[a], methods[b]).interval(2 * LEVEL / len(methods)))
        most_ahead[a, b], most_ahead[b, a] = ends.max(), -ends.min()
    most_ahead[np.isnan(most_ahead)] = np.inf
    unbeaten = most_ahead.min(axis=1, initial=0) == 0
    lost = most_ahead[unbeaten].max(axis=0, initial=0) + 0.0  # never −0
    return Best(
        [method for method, kept in zip(methods, unbeaten, strict=True) if kept],
        dict(zip(methods, lost.tolist(), strict=True)),
    )
