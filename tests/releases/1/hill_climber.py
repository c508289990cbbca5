"""An optimiser of the population kind: try random neighbours of the weights, and keep the best.

In a study's methods:  climber: {use: "examples/hill_climber.py:HillClimber", grid: {spread: [0.1, 0.3]}}
"""

import numpy as np

from fairtrial import Objective


class HillClimber:
    def __init__(self, weights: np.ndarray, rng: np.random.Generator, members: int = 16, spread: float = 0.1) -> None:
        self.weights, self.rng, self.members, self.spread = weights, rng, members, spread

    def step(self, objective: Objective) -> np.ndarray:
        population = self.rng.normal(self.weights, self.spread, (self.members, len(self.weights)))
        population[0] = self.weights  # Scored again, because a loss on another batch cannot be compared.
        self.weights = population[objective.loss(population).argmin()]
        return self.weights
