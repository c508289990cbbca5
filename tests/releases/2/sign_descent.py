"""An optimiser of the gradient kind: every weight moves downhill by the same distance, which shrinks with the epochs.

In a study's methods:  sign: {use: "examples/sign_descent.py:SignDescent", grid: {rate: [0.1, 0.02]}}
"""

import numpy as np

from fairtrial import Objective


class SignDescent:
    def __init__(self, weights: np.ndarray, rng: np.random.Generator, rate: float = 0.1) -> None:
        self.weights, self.rate = weights, rate

    def step(self, objective: Objective) -> np.ndarray:
        _, gradient = objective.loss_and_gradient(self.weights)
        self.weights -= self.rate / np.sqrt(objective.epoch) * np.sign(gradient)
        return self.weights
