"""The work that fairtrial and its peers do in the benchmark of whole optimiser trials."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.case import Run
from fairtrial.optimisers.methods.first_order import IRpropPlus
from fairtrial.optimisers.methods.populations import GA1
from fairtrial.optimisers.schedule import cut_batches
from fairtrial.optimisers.settings import BatchSettings, NetworkSettings, TrialSettings
from fairtrial.optimisers.trial import run_trial, starting_point
from fairtrial.optimisers.trial_data import TrialData

OPTIMISERS = {"irprop-plus": IRpropPlus, "ga1": GA1}
CURVES = ("training_error", "validation_error", "test_error")


@dataclass
class Trials:
    """Each contender returns trials × steps × the three errors."""

    optimiser: str
    inputs: np.ndarray
    targets: np.ndarray
    counts: list[int]
    hidden: list[int]
    epochs: int
    trials: int
    relu: bool = False  # with softmax outputs and cross-entropy; else logistic units and squared error

    @property
    def sizes(self) -> list[int]:
        return [self.inputs.shape[1], *self.hidden, self.targets.shape[1]]

    @property
    def batches(self) -> list[int]:
        return cut_batches(self.counts[0], None, BatchSettings())

    @property
    def error_scales(self) -> np.ndarray:
        """From each set's sum of squares, or of cross-entropies, to its error."""
        return (1 if self.relu else 100 / self.sizes[-1]) / np.array(self.counts)

    @cached_property
    def orders(self) -> np.ndarray:
        """Each trial's shuffle of the rows."""
        return np.array([np.random.default_rng(trial).permutation(len(self.inputs)) for trial in range(self.trials)])

    @cached_property
    def data(self) -> list[TrialData]:
        return [
            TrialData(inputs=self.inputs[order], targets=self.targets[order], counts=self.counts, task="classification")
            for order in self.orders
        ]

    @cached_property
    def starts(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Where fairtrial starts each trial: the weights (or the population), and RPROP's step sizes."""
        points = [starting_point(self.sizes, None, seed) for seed in range(self.trials)]
        states = [OPTIMISERS[self.optimiser](*point).state for point in points]
        return [(state.points if self.optimiser == "ga1" else state.weights, state.vectors[0]) for state in states]


def prepare_fairtrial(case: Trials) -> Run:
    network = NetworkSettings(hidden="relu", loss="cross-entropy") if case.relu else NetworkSettings()
    optimiser, settings, splits = OPTIMISERS[case.optimiser], TrialSettings(network=network), case.data

    def curves(seed: int) -> np.ndarray:
        outcome = run_trial(optimiser, {}, splits[seed], case.hidden, settings, seed, case.epochs)
        return np.column_stack([outcome.arrays[curve] for curve in CURVES])

    return lambda: np.array([curves(seed) for seed in range(case.trials)])
