"""An iterative regressor in one local file: each iteration nudges the one coefficient that helps most.

In a study's methods:  stagewise: {use: "examples/stagewise.py:Stagewise", grid: {rate: [0.05, 0.5]}}
The study smooths the history, chooses an iteration, and asks for the predictions as they stood then.
"""

from collections.abc import Callable

import numpy as np


class Stagewise:
    def __init__(self, rate: float = 0.1, iterations: int = 500) -> None:
        self.rate = rate
        self.iterations = iterations

    def fit_history(
        self,
        x: np.ndarray,
        y: np.ndarray,
        x_validation: np.ndarray,
        y_validation: np.ndarray,
        stop: Callable[[list[float]], bool],
    ) -> list[float]:
        """The validation RMSE after each iteration. `x` and `y` are standardised, so no intercept is needed."""
        self.path = [np.zeros(x.shape[1])]
        history: list[float] = []
        while len(history) < self.iterations and not stop(history):
            coefficients = self.path[-1].copy()
            slopes = x.T @ (y - x @ coefficients) / len(y)
            best = np.abs(slopes).argmax()
            coefficients[best] += self.rate * slopes[best]
            self.path.append(coefficients)
            history.append(np.sqrt(np.mean((y_validation - x_validation @ coefficients) ** 2)))
        return history

    def predict_at(self, x: np.ndarray, iteration: int) -> np.ndarray:
        """Iterations count from 1."""
        return x @ self.path[iteration]
