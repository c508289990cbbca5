"""One rule for all iterative models: smooth the validation loss, take its minimum, and stop long after it.

Iterations count from 1. The losses are taken after each one, so they check nothing.
"""

import math
from collections.abc import Sequence

import numpy as np

from fairtrial.config.data_settings import SmoothingSettings

SMALLEST_PROBABILITY = np.finfo(np.float64).eps
History = Sequence[float] | np.ndarray
# The fixed window covers at most a fifth of the history.
HISTORY_PER_WINDOW = 5


def rmse(truth: np.ndarray, prediction: np.ndarray, weights: np.ndarray | None = None) -> float:
    errors = np.abs(truth - prediction)
    largest = float(errors.max())  # Keeps the squares in range, whatever the unit.
    return (
        largest * math.sqrt(np.average((errors / largest) ** 2, weights=weights)) if 0 < largest < math.inf else largest
    )


def cross_entropy(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None) -> float:
    """In nats. A confident mistake costs at most 36."""
    logs = np.log(np.maximum(probabilities[np.arange(len(labels)), labels], SMALLEST_PROBABILITY))
    return float(-np.average(logs, weights=weights))


def smooth(history: History, settings: SmoothingSettings) -> np.ndarray:
    """The centred moving average, NaN where the window does not fit."""
    losses, n = np.asarray(history, dtype=float).tolist(), len(history)
    averages = np.full(n, np.nan)
    for i in range(1, n + 1):
        if settings.narrowing:
            reach = min(settings.window // 2, (i - 1) // 2, n - i)
        else:
            reach = (min(settings.window, max(n // HISTORY_PER_WINDOW, 1)) - 1) // 2
        if reach < i <= n - reach:
            averages[i - 1] = _average(losses, i, reach)
    return averages


def best_iteration(averages: np.ndarray) -> int:
    """The first, if several tie."""
    return int(np.nanargmin(averages)) + 1


class Stop:
    """Fires at a loss that is not finite, or once the smooth has gone `patience` iterations without a new minimum.

    Only those points of the smooth count that no later loss can change. Call it with a growing history, as often or as
    seldom as you like: each loss is looked at once, and `fired_at` comes out the same.
    """

    def __init__(self, settings: SmoothingSettings) -> None:
        self.fired_at: int | None = None
        self._settings = settings
        self._losses: list[float] = []
        self._lowest = math.inf
        self._lowest_at = 0

    def __call__(self, history: History) -> bool:
        while self.fired_at is None and len(self._losses) < len(history):
            self._losses.append(float(history[len(self._losses)]))
            if not math.isfinite(self._losses[-1]) or self._is_long_past_minimum():
                self.fired_at = len(self._losses)
        return self.fired_at is not None

    def _is_long_past_minimum(self) -> bool:
        window, narrowing, patience = self._settings.window, self._settings.narrowing, self._settings.patience
        if patience is None:
            return False
        settled = len(self._losses) - window // 2
        reach = min(window // 2, (settled - 1) // 2) if narrowing else window // 2
        if settled < 1 or settled <= reach:
            return False
        average = _average(self._losses, settled, reach)
        if average < self._lowest:
            self._lowest, self._lowest_at = average, settled
        # A history cut any shorter would shrink the fixed window, and with it change the smooth.
        window_is_whole = narrowing or len(self._losses) >= HISTORY_PER_WINDOW * window
        return window_is_whole and settled - self._lowest_at >= patience


def _average(losses: list[float], iteration: int, reach: int) -> float:
    # An exact sum, so that equal stretches of the history tie.
    return math.fsum(losses[iteration - 1 - reach : iteration + reach]) / (2 * reach + 1)
