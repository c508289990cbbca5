"""The simulated worlds. Each has two forms: the methods are equally good, or the first is unlike the rest.

Features and noise are standard normal unless a world says otherwise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from fairtrial.stats.metrics import METRICS, Metric, own_metric
from simulate import splitters as by
from simulate.learners import (
    Lasso,
    Learner,
    LeastSquares,
    least_deviations,
    logistic,
    neighbours,
    ready_made,
    tuned_stumps,
)

PLAIN = LeastSquares()


@dataclass(frozen=True)
class Table:
    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    weights: np.ndarray | None = None


@dataclass(frozen=True)
class Contest:
    slopes: np.ndarray  # of the true signal, one for each feature
    methods: list[tuple[Learner, Sequence[int]]]  # each with the features that it sees
    symmetric: bool = False  # so that the methods are exactly as good as each other


def _linear(rows: int, slopes: np.ndarray, rng: np.random.Generator) -> Table:
    x = rng.normal(size=(rows, len(slopes)))
    return Table(x, x @ slopes + rng.normal(size=rows))


def _heavy(rows: int, slopes: np.ndarray, rng: np.random.Generator) -> Table:
    x = rng.standard_t(5, size=(rows, len(slopes)))
    return Table(x, x @ slopes + rng.standard_t(3, size=rows))


def _outliers(rows: int, slopes: np.ndarray, rng: np.random.Generator) -> Table:
    """One row in a hundred has noise 30 times as large."""
    x = rng.normal(size=(rows, len(slopes)))
    return Table(x, x @ slopes + rng.normal(size=rows) * np.where(rng.random(rows) < 0.01, 30, 1))


def _skewed(rows: int, slopes: np.ndarray, rng: np.random.Generator) -> Table:
    x = rng.normal(size=(rows, len(slopes)))
    return Table(x, x @ slopes + rng.lognormal(size=rows))


def _curved(rows: int, slopes: np.ndarray, rng: np.random.Generator) -> Table:
    x = rng.normal(size=(rows, len(slopes)))
    return Table(x, 1.5 * np.sin(1.5 * x) @ slopes + rng.normal(size=rows))


def _classes(rows: int, slopes: np.ndarray, rng: np.random.Generator, offset: float = 0) -> Table:
    x = rng.normal(size=(rows, len(slopes)))
    return Table(x, (rng.random(rows) < expit(x @ slopes + offset)).astype(int))


def _grouped(rows: int, slopes: np.ndarray, rng: np.random.Generator, count: int) -> Table:
    """Half of the variance of the features and of the noise is shared within a group. Sizes vary."""
    groups = np.r_[np.arange(count), rng.choice(count, rows - count, p=rng.dirichlet(np.full(count, 3)))]
    both = (rng.normal(size=(count, len(slopes) + 1))[groups] + rng.normal(size=(rows, len(slopes) + 1))) / 2**0.5
    return Table(both[:, 1:], both[:, 1:] @ slopes + both[:, 0], groups=groups)


def _weighted(rows: int, slopes: np.ndarray, rng: np.random.Generator) -> Table:
    return replace(_linear(rows, slopes, rng), weights=rng.lognormal(size=rows))


def _in_time(rows: int, slopes: np.ndarray, rng: np.random.Generator, memory: float) -> Table:
    shocks = rng.normal(size=(rows, len(slopes) + 1))
    shocks[1:] *= (1 - memory**2) ** 0.5
    both = lfilter([1], [1, -memory], shocks, axis=0)
    return Table(both[:, 1:], both[:, 1:] @ slopes + both[:, 0], times=np.arange(rows))


@dataclass(frozen=True)
class World:
    name: str
    equal: Contest
    unequal: Contest
    splitter: by.Splitter = by.SPLITS
    metric: Metric | None = None  # None is the squared error, given row by row
    rows: int = 300
    draw: Callable[[int, np.ndarray, np.random.Generator], Table] = _linear
    baseline: str | None = None  # the number of the method that the others are compared with


def _sides(
    learner: Learner, own: int, slope: float, raised: float, shared: int = 0, methods: int = 2
) -> tuple[Contest, Contest]:
    """Each method sees features of its own, and the shared ones. The first method's own slopes are `raised`."""
    seen = [[*range(shared), *range(shared + own * side, shared + own * (side + 1))] for side in range(methods)]
    equal, unequal = (
        np.array([0.5] * shared + [first] * own + [slope] * own * (methods - 1)) for first in (slope, raised)
    )
    rivals = [(learner, columns) for columns in seen]
    return Contest(equal, [*rivals], symmetric=True), Contest(unequal, [*rivals])


def _rivals(slopes: list[float], second: Learner, like: Learner, unlike: Learner) -> tuple[Contest, Contest]:
    """All methods see all features."""
    seen = range(len(slopes))
    return (
        Contest(np.array(slopes), [(like, seen), (second, seen)], symmetric=like == second),
        Contest(np.array(slopes), [(unlike, seen), (second, seen)]),
    )


def _median_error(truth: np.ndarray, prediction: np.ndarray) -> float:
    errors = np.sort(np.abs(truth - prediction))
    return (errors[len(errors) // 2] + errors[(len(errors) - 1) // 2]) / 2


_THREE_EACH = _sides(PLAIN, 3, 0.5, 0.61)
_FAR_APART = _sides(PLAIN, 3, 0.5, 0.8)
_NEIGHBOURS = _sides(neighbours, 2, 0.6, 0.81)
_SEEDS = _rivals([0.5] * 5, LeastSquares(0.2), LeastSquares(0.2), LeastSquares(0.3))
_WILD_SEEDS = _rivals([0.5] * 5, LeastSquares(0.5), LeastSquares(0.5), LeastSquares(0.8))
_LOGISTIC = _sides(logistic, 2, 0.6, 1.0)
_USELESS = _sides(PLAIN, 20, 0, 0, shared=3)[0]
_FEWER_USELESS = Contest(_USELESS.slopes, [(PLAIN, range(8)), _USELESS.methods[1]])
_LASSOS = _rivals([1, 0.5, 0.5] + [0] * 7, Lasso(0.08), Lasso(0.085), Lasso(0.2))
_UNLIKE = [Contest(np.full(2, slope), [(neighbours, range(2)), (PLAIN, range(2))]) for slope in (0.45, 0.8)]
_SHRUNK = _rivals([0.5] * 5, Lasso(0.25), PLAIN, Lasso(0.6))
_ROBUST = _rivals([0.5] * 3, least_deviations, LeastSquares(), LeastSquares(0.3))
_MEDIAN = own_metric(_median_error, "median error", "regression", higher_is_better=False, decisions=False)
_RARE = partial(_classes, offset=-3.6)

_BASIC = [
    World("least squares, three features each", *_THREE_EACH),
    World("least squares, one feature of four differs", *_sides(PLAIN, 1, 0.2, 0.37, shared=3)),
    World("five nearest neighbours", *_NEIGHBOURS),
    World("noise from seeds", *_SEEDS),
    World("20 useless features each", _USELESS, _FEWER_USELESS),
]

WORLDS = {
    "basic, on splits": _BASIC,
    "basic, on folds": [replace(world, splitter=by.FOLDS) for world in _BASIC],
    "further": [
        World("logistic regression, AUC", *_LOGISTIC, metric=METRICS["auc"], draw=_classes),
        World("a class of 5%, AUC", *_LOGISTIC, metric=METRICS["auc"], draw=_RARE),
        World("a class of 5%, average precision", *_LOGISTIC, by.FOLDS, METRICS["average_precision"], 600, _RARE),
        World("two near-equal lassos", *_LASSOS, by.FOLDS),
        World("heavy tails, RMSE", *_FAR_APART, metric=METRICS["rmse"], draw=_heavy),
        World("30 groups", *_FAR_APART, draw=partial(_grouped, count=30)),
        World("time, autocorrelation 0.9", *_FAR_APART, by.WINDOWS, rows=600, draw=partial(_in_time, memory=0.9)),
        World("one test set", *_FAR_APART, by.FIXED),
        World("60 rows, R²", *_FAR_APART, metric=METRICS["r2"], rows=60),
        World("large noise from seeds", *_WILD_SEEDS, by.FIXED),
        World("five nearest neighbours", *_NEIGHBOURS, by.ONE_ROUND),
        World("five nearest neighbours", *_NEIGHBOURS, by.THIRTY_SPLITS),
        World("five methods", *_sides(PLAIN, 1, 0.4, 0.55, methods=5), by.FOLDS),
        World("five methods, the best as baseline", *_sides(PLAIN, 1, 0.4, 0.55, methods=5), by.FOLDS, baseline="0"),
        World("five methods, another as baseline", *_sides(PLAIN, 1, 0.4, 0.55, methods=5), by.FOLDS, baseline="4"),
    ],
    "held back": [
        World("logistic regression, log loss", *_LOGISTIC, by.FOLDS, METRICS["log_loss"], draw=_classes),
        World("tuned boosting, R²", *_sides(tuned_stumps, 2, 0.5, 0.7), metric=METRICS["r2"], draw=_curved),
        World("3,000 rows, MAE", *_sides(PLAIN, 3, 0.5, 0.55), metric=METRICS["mae"], rows=3000),
        World("a class of 5%, F1", *_LOGISTIC, metric=METRICS["f1"], rows=600, draw=_RARE),
        World("a user's metric, the median error", *_FAR_APART, by.ONE_ROUND, _MEDIAN),
        World(
            "held-out predictions, accuracy",
            *_sides(ready_made, 1, 1, 2),
            by.FIXED_ONCE,
            METRICS["accuracy"],
            300,
            _classes,
        ),
        World("8 groups", *_FAR_APART, by.EIGHT_GROUPS, draw=partial(_grouped, count=8)),
        World("lognormal weights, RMSE", *_FAR_APART, by.FOLDS, METRICS["rmse"], draw=_weighted),
        World("neighbours against least squares", _UNLIKE[0], _UNLIKE[1], by.FOLDS, draw=_curved),
        World("noise from seeds", *_SEEDS, by.THREE_SPLITS),
        World("large noise from seeds", *_WILD_SEEDS, by.FIXED_THRICE),
        World("time, autocorrelation 0.8", *_FAR_APART, by.THREE_WINDOWS, rows=600, draw=partial(_in_time, memory=0.8)),
    ],
    "added last": [
        World("large noise from seeds", *_WILD_SEEDS, by.THREE_WINDOWS, rows=600, draw=partial(_in_time, memory=0.5)),
        World("time, autocorrelation 0.8", *_FAR_APART, by.FIXED_ONCE, rows=900, draw=partial(_in_time, memory=0.8)),
        World("12 groups", *_FAR_APART, by.FOLDS, draw=partial(_grouped, count=12)),
        World("outliers, MAE", *_FAR_APART, by.FOLDS, METRICS["mae"], draw=_outliers),
        World("outliers, MAE, least squares against a lasso", *_SHRUNK, by.FOLDS, METRICS["mae"], draw=_outliers),
        World("outliers, RMSE, least squares against a lasso", *_SHRUNK, by.FOLDS, METRICS["rmse"], draw=_outliers),
        World("skewed noise, MAE, least squares against deviations", *_ROBUST, by.FOLDS, METRICS["mae"], draw=_skewed),
    ],
}
