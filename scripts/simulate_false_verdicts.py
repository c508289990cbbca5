"""How often are two equally good methods told apart? Prints the table in docs/statistics.md.

The target is the sum of six independent features and noise. One method sees the first three features and the other
the last three, so by symmetry neither is better, and every `better` or `worse` is false. The splits, the score and the
verdicts are fairtrial's own.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import r2_score as r_squared

from fairtrial.config.data_settings import SplitSettings
from fairtrial.data.dataset import Dataset
from fairtrial.data.splitters import make_split
from fairtrial.stats.corrected_t import corrected_t, verdict

ROWS = 300
SPLITS = (3, 10, 30)
MARGIN = 0.01
NEIGHBOURS = 5


def least_squares(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    centre = x.mean(axis=0)
    return y.mean() + (new - centre) @ np.linalg.lstsq(x - centre, y)[0]


def nearest_neighbours(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    distances = (x**2).sum(axis=1) - 2 * new @ x.T  # less a constant for each new row
    return y[np.argpartition(distances, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]].mean(axis=1)


@dataclass(frozen=True)
class Scenario:
    predict: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    copies: int = 1  # of each row
    kept_together: bool = False


SCENARIOS = {
    "least squares": Scenario(least_squares),
    "five nearest neighbours": Scenario(nearest_neighbours),
    "least squares, every row five times": Scenario(least_squares, copies=5),
    "the same, with `keep_duplicates_together`": Scenario(least_squares, copies=5, kept_together=True),
}


def score_differences(scenario: Scenario, splits: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """On a new dataset: one method's test R² less the other's on each split, and test rows / training rows."""
    x = rng.normal(size=(ROWS // scenario.copies, 6))
    y = x.sum(axis=1) + rng.normal(size=len(x))
    x, y = np.tile(x, (scenario.copies, 1)), np.tile(y, scenario.copies)
    dataset = Dataset(
        features=x, feature_names=list("abcdef"), levels=[None] * 6, target=y, target_name="y", task="regression"
    )
    settings, seed = SplitSettings(keep_duplicates_together=scenario.kept_together), int(rng.integers(2**32))
    differences = []
    for trial in range(splits):
        split = make_split(dataset, settings, seed, trial)
        first, second = (
            r_squared(y[split.test], scenario.predict(half[split.train], y[split.train], half[split.test]))
            for half in np.hsplit(x, 2)
        )
        differences.append(first - second)
    return np.array(differences), len(split.test) / len(split.train)


def false_verdict_rates(scenario: Scenario, splits: tuple[int, ...], datasets: int, seed: int) -> np.ndarray:
    """A row for each number of splits: the corrected test's rate, then the plain paired t-test's."""
    rng = np.random.default_rng(seed)
    false = np.zeros((len(splits), 2))
    for _ in range(datasets):
        differences, overlap = score_differences(scenario, max(splits), rng)
        for row, size in enumerate(splits):
            tests = corrected_t(differences[:size], overlap), corrected_t(differences[:size], 0)
            false[row] += [verdict(test, test.p, MARGIN, sign=1) in ("better", "worse") for test in tests]
    return false / datasets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=1000, help="simulated datasets for each row of the table")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"| methods and data | {' | '.join(f'{size} splits' for size in SPLITS)} |\n|---|{'---|' * len(SPLITS)}")
    for name, scenario in SCENARIOS.items():
        rates = false_verdict_rates(scenario, SPLITS, arguments.datasets, arguments.seed)
        print(f"| {name} | {' | '.join(f'{corrected:.1%} ({plain:.1%})' for corrected, plain in rates)} |", flush=True)


if __name__ == "__main__":
    main()
