"""Runs the contenders of a case in turn, and sums up a benchmark's cases."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bench import matmul
from bench.case import OURS, Case, Figure, Work

MATMUL_SHARE = 0.7


@dataclass
class Entry:
    name: str
    style: str
    seconds: list[float]
    median: float
    difference: float | None
    """Between its losses and fairtrial's, if it trains the same model."""
    same_loss: bool


@dataclass
class Rate:
    """In 10⁹ floating-point operations a second."""

    fairtrial: float
    matmul: float
    matmul_by: str


@dataclass
class Timing:
    case: str
    entries: list[Entry]
    ratios: dict[str, float]
    """By peer, the median of its fastest style over fairtrial's."""
    not_installed: list[str]
    rate: Rate | None


@dataclass
class Verdict:
    figure: str
    value: float
    target: float | None
    met: bool


def judged(figure: Figure) -> Verdict:
    value, target = figure.value, figure.target
    return Verdict(
        figure.name, value, target, target is None or (value <= target if figure.at_most else value >= target)
    )


def time_case(case: Case, repeats: int) -> Timing:
    """The first run of each contender is not timed: it compiles, and gives the losses."""
    ready, not_installed = [], set()
    for contender in case.contenders:
        try:
            ready.append((contender, contender.prepare()))
        except ModuleNotFoundError as error:
            if error.name not in ("torch", "jax"):
                raise
            not_installed.add(contender.name)
    losses = [run() for _, run in ready]
    products = matmul.products() if case.operations else {}
    samples = _in_turn([*(run for _, run in ready), *products.values()], repeats)
    medians = [statistics.median(seconds) for seconds in samples]

    entries, ratios = [], dict[str, float]()
    for (contender, _), loss, seconds, median in zip(ready, losses, samples, medians, strict=False):
        difference = case.difference(losses[0], loss) if loss.shape == losses[0].shape else math.inf
        found = (difference, difference <= case.tolerance) if contender.same_model else (None, True)
        entries.append(Entry(contender.name, contender.style, seconds, median, *found))
        if contender.name != OURS:
            ratios[contender.name] = min(median / medians[0], ratios.get(contender.name, math.inf))
    rate = None
    if case.operations:
        fastest, library = min(zip(medians[len(ready) :], products, strict=True))
        rate = Rate(case.operations / medians[0] / 1e9, matmul.OPERATIONS / fastest / 1e9, library)
    return Timing(case.name, entries, ratios, sorted(not_installed), rate)


def _in_turn(runs: list[Callable[[], Any]], repeats: int) -> list[list[float]]:
    """CPU seconds of the whole process. Taking turns lets a busy spell of the machine fall on all alike."""
    samples: list[list[float]] = [[] for _ in runs]
    for _ in range(repeats):
        for run, seconds in zip(runs, samples, strict=True):
            started = time.process_time()
            run()
            seconds.append(time.process_time() - started)
    return samples


def verdicts(work: Work, timings: list[Timing]) -> list[Verdict]:
    figures = []
    for peer, target in work.targets.items():
        if ratios := [timing.ratios[peer] for timing in timings if peer in timing.ratios]:
            figures.append((f"speed against {peer}, geometric mean", statistics.geometric_mean(ratios), target))
            if peer in work.ahead_in_each:
                figures.append((f"speed against {peer}, worst case", min(ratios), 1))
    for rate in (timing.rate for timing in timings if timing.rate):
        text = (
            f"share of the matrix-multiply rate: {rate.fairtrial:.0f} of {rate.matmul:.0f} GFLOP/s ({rate.matmul_by})"
        )
        figures.append((text, rate.fairtrial / rate.matmul, MATMUL_SHARE))
    return [judged(Figure(*figure)) for figure in figures]
