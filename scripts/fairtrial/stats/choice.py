"""Which method to use, and why."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from fairtrial.stats.best import Best, best_of
from fairtrial.stats.estimate import Estimate
from fairtrial.wording import listing, rounded_up

MOST_NAMES = 4


@dataclass(frozen=True)
class Choice:
    method: str
    may_be_best: list[str]  # the best mean first
    most_lost: float  # by `method`, against the best; infinite where nothing could be tested
    reason: str  # the sentences after "Use it."


def choose(
    means: Mapping[str, float],
    difference: Callable[[str, str], Estimate],
    margin: float,
    sign: int,
    verdict_of: Callable[[str, str], str | None],
    simplest_first: Sequence[str] = (),
) -> Choice:
    """The best mean, unless one of `simplest_first` may be best and can lose no more than the margin."""
    ordered = sorted(means, key=lambda method: (-sign * means[method], method))
    best, leader = best_of(ordered, difference, sign), ordered[0]
    harmless = {leader, *(method for method in best.may_be_best if best.most_lost[method] <= margin)}
    method = next((method for method in simplest_first if method in harmless), leader)
    reason = " ".join(_reasons(method, ordered, best, verdict_of))
    return Choice(method, best.may_be_best, best.most_lost[method], reason)


def _reasons(
    method: str, ordered: list[str], best: Best, verdict_of: Callable[[str, str], str | None]
) -> Iterator[str]:
    lost = best.most_lost[method]
    if len(ordered) == 1:
        yield "There is no other method to choose."
        return
    if math.isinf(lost):
        yield "It has the best mean score, but its lead could not be tested."
        return
    if method != ordered[0]:
        yield f"It is simpler or cheaper than {ordered[0]}, and cannot lose more than the margin."
    ruled_out = [rival for rival in ordered if rival not in best.may_be_best]
    if beaten := [rival for rival in ruled_out if verdict_of(method, rival) == "better"]:
        yield f"It is better than {listing(beaten, MOST_NAMES)}."
    if rivals := [rival for rival in best.may_be_best if rival != method]:
        be = "is" if len(rivals) == 1 else "are"
        bound = f"at most {rounded_up(lost)} better" if lost else "no better"
        yield f"{listing(rivals, MOST_NAMES)} may be as good, and {be} {bound}."
    if level := [rival for rival in ruled_out if verdict_of(method, rival) == "equivalent"]:
        be = "is" if len(level) == 1 else "are"
        yield f"{listing(level, MOST_NAMES)} {be} a little behind the best, and within the margin of {method}."
    if rest := [rival for rival in ruled_out if rival not in beaten + level]:
        yield f"{listing(rest, MOST_NAMES)} {'is' if len(rest) == 1 else 'are'} not the best."
