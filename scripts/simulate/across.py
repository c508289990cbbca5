"""How often the methods that may be best across datasets include the best: `python -m simulate.across`."""

from itertools import combinations

import numpy as np
import pandas as pd

from fairtrial.stats.across import lead, ruled_out, wilcoxon_p
from fairtrial.stats.comparisons import LEVEL, datasets_needed, holm

# Each method's true merit, in standard deviations of its score on a dataset; the datasets; whether tails are heavy.
WORLDS = {
    "15 equal methods": (np.zeros(15), 12, False),
    "15 equal methods, heavy tails and unequal spreads": (np.zeros(15), 12, True),
    "15 methods, evenly spread over 4 standard deviations": (np.linspace(0, -4, 15), 12, False),
    "one method 2 standard deviations ahead of 14": (np.array([0] + [-2] * 14), 12, False),
    "3 equal methods ahead of 2": (np.array([0, 0, 0, -3, -3]), 30, False),
    "2 equal methods": (np.zeros(2), 30, False),
}


def simulate(merits: np.ndarray, datasets: int, heavy: bool, repeats: int) -> tuple[float, float]:
    """How often a best method is kept, and the mean number kept."""
    rng, methods = np.random.default_rng(0), len(merits)
    names = [f"m{number}" for number in range(methods)]
    kept = np.zeros((repeats, methods), dtype=bool)
    for repeat in range(repeats):
        noise = rng.normal(size=(datasets, methods))
        if heavy:
            noise = rng.standard_t(2, noise.shape) * np.geomspace(0.3, 3, methods) * rng.lognormal(size=(datasets, 1))
        scores = merits + noise + rng.normal(0, 5, (datasets, 1))
        defeats = {(names[loser], names[winner]) for loser, winner in _defeats(scores)}
        out = ruled_out(pd.DataFrame(scores, columns=names), defeats=defeats)
        kept[repeat] = [name not in out for name in names]
    return float(kept[:, merits == merits.max()].mean()), float(kept.sum(axis=1).mean())


def _defeats(scores: np.ndarray) -> set[tuple[int, int]]:
    """By the verdicts on all pairs, without the Bayesian test, which is slow."""
    gains = {(a, b): scores[:, a] - scores[:, b] for a, b in combinations(range(scores.shape[1]), 2)}
    if len(scores) < datasets_needed(len(gains)):
        return set()
    decided = holm(np.array([wilcoxon_p(own) for own in gains.values()])) < LEVEL
    return {(b, a) if lead(gains[a, b]) > 0 else (a, b) for (a, b), sure in zip(gains, decided, strict=True) if sure}


if __name__ == "__main__":
    print("| world | datasets | best kept | methods kept, on average |\n|---|---|---|---|")
    for name, world in WORLDS.items():
        coverage, size = simulate(*world, repeats=500)
        print(f"| {name} | {world[1]} | {coverage:.1%} | {size:.1f} |", flush=True)
