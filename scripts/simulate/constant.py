"""How often some model is recommended over `constant`, with and without cause: `python -m simulate.constant`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from fairtrial.stats.metrics import METRICS, Metric, Scored, own_metric
from fairtrial.stats.row_test import Design
from fairtrial.stats.scoring import best_threshold
from fairtrial.stats.usefulness import Lead, leads_over
from simulate.learners import LeastSquares, Parts, logistic
from simulate.splitters import FIXED_ONCE, FOLDS, SPLITS, WINDOWS, Splitter

FEATURES = 10  # the first carries any signal
TABLES = 200
STRETCH = 3  # At 2, a model that knew the true slope would be as good as the mean.
Target = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]  # from the signal and normal noise


def normal(signal: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return signal + noise


def claims(signal: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mostly 0, and otherwise lognormal."""
    return (rng.random(len(signal)) < expit(signal - 2.6)) * np.exp(1.3 * noise)


def classes(log_odds: float) -> Target:
    return lambda signal, noise, rng: (rng.random(len(signal)) < expit(signal + log_odds)) * 1


@dataclass(frozen=True)
class World:
    name: str
    metric: Metric
    rows: int
    slope: float  # where there is a signal
    target: Target = normal
    splitter: Splitter = FOLDS
    groups: int = 0
    memory: float = 0.0  # the correlation of neighbouring rows


R2 = METRICS["r2"]
MEDIAN_ERROR = own_metric(lambda y, guess: np.median(np.abs(y - guess)), "median", "regression", False, False)
WORLDS = [
    World("300 rows, R²", R2, 300, 0.3),
    World("300 rows, R²", R2, 300, 0.3, splitter=SPLITS),
    World("50 rows, R²", R2, 50, 0.9),
    World("600 rows, R²", R2, 600, 0.35, splitter=FIXED_ONCE),
    World("30 groups of 10, R²", R2, 300, 0.8, groups=30),
    World("time, autocorrelation 0.8, R²", R2, 600, 0.6, splitter=WINDOWS, memory=0.8),
    World("5,000 claims, R²", R2, 5000, 0.5, claims),
    World("300 rows, a user's median error", MEDIAN_ERROR, 300, 0.5),
    World("300 rows, AUC", METRICS["auc"], 300, 0.6, classes(0)),
    World("300 rows, log loss", METRICS["log_loss"], 300, 0.6, classes(0)),
    World("300 rows, accuracy", METRICS["accuracy"], 300, 0.6, classes(0)),
    World("1,000 rows, a rare class, average precision", METRICS["average_precision"], 1000, 0.8, classes(-3)),
    World("1,000 rows, a rare class, F1", METRICS["f1"], 1000, 0.8, classes(-3)),
    World("1,000 rows, a rare class, accuracy", METRICS["accuracy"], 1000, 2, classes(-4.3)),
    World("2,000 lognormal rows, R²", R2, 2000, 1, lambda signal, noise, rng: np.exp(signal + 2 * noise), SPLITS),
]


def shown_leads(world: World, slope: float, methods: int, rng: np.random.Generator, stretch: float) -> list[Lead]:
    """Each method is a regression on a feature of its own. `stretch` overstates what it learned."""
    noise = rng.normal(size=(world.rows, FEATURES + 1))
    for row in range(1, world.rows) if world.memory else ():
        noise[row] = world.memory * noise[row - 1] + (1 - world.memory**2) ** 0.5 * noise[row]
    groups = np.arange(world.rows) % world.groups if world.groups else None
    if groups is not None:
        noise = (noise + rng.normal(size=(world.groups, FEATURES + 1))[groups]) / 2**0.5
    x, y = noise[:, 1:], world.target(slope * noise[:, 1], noise[:, 0], rng)
    is_regression, splitter = world.metric.task == "regression", world.splitter
    parts = splitter.deal(np.zeros(world.groups or world.rows, int) if is_regression else y, splitter.trials, rng)
    if groups is not None:
        parts = Parts(parts.train[:, groups], parts.validation[:, groups], parts.test[:, groups])
    guess = np.tile((parts.train @ y / parts.train.sum(axis=1))[:, None], world.rows)
    learner = LeastSquares() if is_regression else logistic
    fits = {str(own): learner(x[:, [own]], y, parts, rng) for own in range(methods)}
    scored = {name: _scored(world.metric, y, guess + stretch * (own - guess), parts) for name, own in fits.items()}
    design = Design(splitter.kind, float(parts.train.mean()), groups)
    leads = leads_over(_scored(world.metric, y, guess, parts), scored, world.metric, design)
    return [lead for lead in leads.values() if lead.is_shown]


def _scored(metric: Metric, y: np.ndarray, predictions: np.ndarray, parts: Parts) -> list[Scored]:
    def on(mask: np.ndarray, own: np.ndarray) -> Scored:
        return Scored(
            np.flatnonzero(mask), y[mask], (own if metric.task == "regression" else np.c_[1 - own, own])[mask]
        )

    return [
        replace(on(test, own), threshold=best_threshold(metric, on(validation, own)))
        for own, validation, test in zip(predictions, parts.validation, parts.test, strict=True)
    ]


def rates(world: World, slope: float, methods: int, tables: int, stretch: float = 1) -> tuple[float, float]:
    """How often a model is recommended, and how often the study's metric alone decides so."""
    rng = np.random.default_rng([WORLDS.index(world), methods])
    found = [shown_leads(world, slope, methods, rng, stretch) for _ in range(tables)]
    by_metric = [any(lead.by == world.metric for lead in leads) for leads in found]
    return sum(map(bool, found)) / tables, sum(by_metric) / tables


def row_of(world: World) -> str:
    false = [rates(world, 0, methods, TABLES)[0] for methods in (1, 10)]
    found = [*rates(world, world.slope, 1, TABLES), rates(world, world.slope, 10, TABLES)[0]]
    cells = [f"{100 * share:.1f}" for share in (*false, *found)]
    cells.append(f"{100 * rates(world, world.slope, 1, TABLES, STRETCH)[0]:.1f}" if world.metric == R2 else "")
    return f"| {' | '.join([world.name, world.splitter.name, *cells])} |"


if __name__ == "__main__":
    print(f"| world | design | false, 1 | false, 10 | power, 1 | by the score | power, 10 | worse |\n{'|---' * 8}|")
    for world in WORLDS:
        print(row_of(world), flush=True)
