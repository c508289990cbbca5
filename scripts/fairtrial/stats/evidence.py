"""The work that the row test does once for each method: its scores, and each unit's influence on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairtrial.errors import UserError
from fairtrial.stats.influence import Influence, influence, of_mean, shares
from fairtrial.stats.metrics import Metric, Scored
from fairtrial.stats.row_test import Design, Influences, RowTest, unit_codes
from fairtrial.stats.scoring import score_of, subset, unit_of, weighty

MOST_DELETIONS = 50  # calls of a user's function, for each method and trial


@dataclass(frozen=True)
class _Units:
    """Those of one trial."""

    codes: np.ndarray
    of_row: np.ndarray  # the place in `codes`


def from_predictions(metric: Metric, methods: Mapping[str, Sequence[Scored]], design: Design) -> RowTest:
    """Each method has a `Scored` for each trial. In one trial all have the same rows, in the same order."""
    methods = {name: [weighty(scored) for scored in trials] for name, trials in methods.items()}
    first = next(iter(methods.values()))
    rows = [scored.rows for scored in first]
    for name, trials in methods.items():
        if len(trials) != len(rows) or not all(map(np.array_equal, rows, (scored.rows for scored in trials))):
            raise ValueError(f"'{name}' was not tested on the same rows as the other methods.")
    if not all(map(len, rows)):
        return RowTest(design, {name: np.full(len(rows), np.nan) for name in methods}, [])
    if metric.function:
        test = _by_jackknife(metric, methods, rows, design)
    else:
        found = {name: [influence(metric, scored) for scored in trials] for name, trials in methods.items()}
        test = _by_influence(found, rows, [shares(scored.weights, len(scored.rows)) for scored in first], design)
    if metric.task == "regression":
        return replace(test, kurtosis={name: _kurtosis(trials) for name, trials in methods.items()})
    once = np.unique(np.concatenate(rows), return_index=True)[1]
    sizes = np.unique(np.concatenate([scored.truth for scored in first])[once], return_counts=True)[1]
    step = _step(metric, first, len(once)) if metric.decisions else 0.0
    misplaced = 0.5 / sizes.min() if metric.name in ("auc", "average_precision") else 0.0
    return replace(test, rarest=sizes.min(), step=step, misplaced=misplaced)


def from_losses(losses: Mapping[str, Sequence[np.ndarray]], rows: Sequence[np.ndarray], design: Design) -> RowTest:
    """For a score that is the mean of a loss for each test row. `rows` has each trial's row numbers."""
    share = [shares(None, len(tested)) for tested in rows]
    with np.errstate(all="ignore"):
        found = {name: [of_mean(*pair) for pair in zip(trials, share, strict=True)] for name, trials in losses.items()}
    return _by_influence(found, rows, share, design)


def _by_influence(
    found: dict[str, list[Influence]], rows: Sequence[np.ndarray], share: list[np.ndarray], design: Design
) -> RowTest:
    scores = {name: np.array([score for score, _ in trials]) for name, trials in found.items()}
    ways = []
    for way, codes in unit_codes(design, rows).items():
        units = [_Units(*np.unique(own, return_inverse=True)) for own in codes]
        # A unit pulls the trial's score towards itself by its share of the weight, which hides that much variance.
        hidden = [np.bincount(unit.of_row, own) for unit, own in zip(units, share, strict=True)]
        gains = [np.maximum(1 - part, 1e-12) ** -0.5 for part in hidden]
        values = {
            name: [np.bincount(u.of_row, own) * gain for u, (_, own), gain in zip(units, trials, gains, strict=True)]
            for name, trials in found.items()
        }
        tested = _tested([unit.codes for unit in units])
        ways.append(_joined(units, values, scores, tested, whole=True, in_time=way == "time"))
    return RowTest(design, scores, ways)


def _by_jackknife(
    metric: Metric, methods: Mapping[str, Sequence[Scored]], rows: list[np.ndarray], design: Design
) -> RowTest:
    """Units are dealt into lots, the same for all trials and methods, and each lot is left out in turn."""
    scores = {name: np.array([score_of(metric, scored) for scored in trials]) for name, trials in methods.items()}
    ways = []
    for way, codes in unit_codes(design, rows).items():
        distinct = np.unique(np.concatenate(codes))
        lots = np.arange(len(distinct))
        if way != "time":
            lots = np.random.default_rng(0).permutation(lots) % MOST_DELETIONS
        units = [_Units(*np.unique(lots[np.searchsorted(distinct, own)], return_inverse=True)) for own in codes]
        values = {
            name: [_deletions(metric, *trial) for trial in zip(trials, scores[name], units, strict=True)]
            for name, trials in methods.items()
        }
        whole = design.kind == "fixed" or len(distinct) <= MOST_DELETIONS
        tested = _tested([np.unique(own) for own in codes])
        ways.append(_joined(units, values, scores, tested, whole, in_time=way == "time"))
    return RowTest(design, scores, ways)


def _deletions(metric: Metric, scored: Scored, score: float, units: _Units) -> np.ndarray:
    """Where the function is undefined without a lot, the whole score is put down to that lot."""
    without = np.zeros(len(units.codes))
    for lot in range(len(without)):
        try:
            without[lot] = score_of(metric, subset(scored, units.of_row != lot))
        except UserError:
            continue
    return score - np.where(np.isfinite(without), without, 0)


def _tested(codes: list[np.ndarray]) -> np.ndarray:
    return np.unique(np.concatenate(codes), return_counts=True)[1] / len(codes)


def _joined(
    units: list[_Units],
    values: dict[str, list[np.ndarray]],
    scores: dict[str, np.ndarray],
    tested: np.ndarray,
    whole: bool,
    in_time: bool,
) -> Influences:
    trials = len(units)
    for trial, unit in enumerate(units):
        if len(unit.codes) == 1 and trials > 1:  # one unit has no spread of its own, so the other trials measure it
            for name, own in scores.items():
                with np.errstate(invalid="ignore"):
                    values[name][trial] = (own[[trial]] - own.mean()) * np.sqrt(trials / (trials - 1))
    numbers = np.unique(np.concatenate([unit.codes for unit in units]), return_inverse=True)[1]
    of_entry = np.repeat(np.arange(trials), [len(unit.codes) for unit in units])
    return Influences(
        numbers, of_entry, {name: np.concatenate(own) for name, own in values.items()}, tested, whole, in_time
    )


def _kurtosis(trials: Sequence[Scored]) -> float:
    with np.errstate(all="ignore"):
        errors = np.concatenate([scored.truth - scored.prediction for scored in trials], dtype=np.float64)
        squares = (errors / unit_of(errors)) ** 2
        return float(np.mean(squares**2) / np.mean(squares) ** 2) if squares.any() else 0.0


def _step(metric: Metric, trials: Sequence[Scored], tested: int) -> float:
    """What one decision is worth, for a typical row of the rarest class or of the commonest."""
    scored = trials[0]
    truth, classes = scored.truth.astype(np.int64), scored.prediction.shape[1]
    weights = shares(scored.weights, len(truth))
    labels, sizes = np.unique(truth, return_counts=True)
    scored = replace(scored, prediction=np.eye(classes)[truth], threshold=None)
    steps = [0.0]
    for label in {labels[sizes.argmin()], labels[sizes.argmax()]}:
        members = np.flatnonzero(truth == label)
        row = members[np.argsort(weights[members])[len(members) // 2]]
        mistaken = scored.prediction.copy()
        mistaken[row] = np.roll(mistaken[row], 1)
        try:
            steps.append(abs(score_of(metric, replace(scored, prediction=mistaken)) - score_of(metric, scored)))
        except UserError:
            continue
    return max(filter(np.isfinite, steps)) * len(truth) / tested
