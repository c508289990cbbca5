"""How often each test is wrong, and how often it decides, over many studies of one world."""

import zlib
from dataclasses import dataclass

import numpy as np

from fairtrial.analysis import decision
from simulate.study import Study, run_study
from simulate.worlds import Contest, World

PAIR = "0", "1"


@dataclass(frozen=True)
class Rates:
    false_verdicts: float  # equal methods: the interval leaves out their true difference
    false_equivalences: float  # unequal methods: the interval lies within a margin just under their true difference
    power: float  # unequal methods: the truly better one is called better
    misses: float  # unequal methods: the interval leaves out their true difference
    best_kept: float  # the set that may be best holds the best; this and the next are the lower of the two forms
    loss_bounded: float  # no method loses more than its bound


def simulate(world: World, tables: int, seed: int) -> tuple[Rates, Rates]:
    """For the corrected t-test, then for the row test, on the same tables."""
    rng = np.random.default_rng([seed, zlib.crc32(f"{world.name}, {world.splitter.name}".encode())])
    old, new, base = [], [], world.baseline
    for contest in (world.equal, world.unequal):
        studies = [run_study(world, contest, rng) for _ in range(tables)]
        truths = _truths(contest, studies)
        old.append(np.mean([_outcome(s.old, truth, base) for s, truth in zip(studies, truths, strict=True)], axis=0))
        new.append(np.mean([_outcome(s.new, truth, base) for s, truth in zip(studies, truths, strict=True)], axis=0))
    return _rates(*old), _rates(*new)


def _truths(contest: Contest, studies: list[Study]) -> list[np.ndarray]:
    """A method's true score is its expected score on a new table. Only differences matter."""
    expected = np.nanmean([study.scores for study in studies], axis=0) * (not contest.symmetric)
    return [expected if study.truth is None else study.truth for study in studies]


def _outcome(tested: decision.Contest, truth: np.ndarray, baseline: str | None) -> list[bool]:
    (low, high), difference = tested.difference(*PAIR).interval(), truth[0] - truth[1]
    names, merit = [str(number) for number in range(len(truth))], tested.measure.sign * truth
    weighed = decision.weigh(tested, baseline, "baseline" if baseline else "all")
    bounds = [max(weighed.leads_over(name).values(), default=0) if name in weighed.means else np.inf for name in names]
    return [
        difference < low or difference > high,
        -abs(difference) < low and high < abs(difference),
        low > 0 if difference > 0 else high < 0,
        names[merit.argmax()] not in weighed.ruled_out,
        bool(np.all(merit.max() - merit <= bounds)),
    ]


def _rates(equal: np.ndarray, unequal: np.ndarray) -> Rates:
    return Rates(equal[0], unequal[1], unequal[2], unequal[0], *np.minimum(equal, unequal)[3:])
