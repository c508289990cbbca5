"""The cut on the positive class's probability that serves a metric best on validation rows."""

from dataclasses import replace

import numpy as np

from fairtrial.stats.metrics import Metric, Scored

EVEN = 0.5
MOST_CUTS = 200  # a user's function is called once for each

# Of the weights of true positives, false positives, all positives and all negatives.
FROM_COUNTS = {
    "accuracy": lambda tp, fp, p, n: (tp + n - fp) / (p + n),
    "balanced_accuracy": lambda tp, fp, p, n: (tp / p + 1 - fp / n) / 2,
    "f1": lambda tp, fp, p, n: 2 * tp / (tp + fp + p),
}


def best_threshold(metric: Metric, validation: Scored) -> float:
    """Cuts lie midway between neighbouring probabilities. Of equally good ones, that nearest to 0.5 is taken."""
    probability = validation.prediction[:, validation.positive].astype(np.float64)
    positive = validation.truth == validation.positive
    weights = np.ones(len(positive)) if validation.weights is None else validation.weights
    if not (weights[positive].any() and weights[~positive].any() and np.isfinite(probability).all()):
        return EVEN
    distinct = np.unique(probability)
    cuts = np.concatenate([[0], (distinct[1:] + distinct[:-1]) / 2, [np.nextafter(1, 2)]])
    if metric.function:
        cuts = _narrowed(metric, validation, cuts)
    cuts = np.append(cuts, EVEN)
    if metric.function:
        merit = _merits(metric, validation, cuts)
    else:
        order = np.argsort(probability)
        below = np.searchsorted(probability[order], cuts)
        tp, fp = (np.append(np.cumsum((weights * side)[order][::-1])[::-1], 0) for side in (positive, ~positive))
        merit = FROM_COUNTS[metric.name](tp[below], fp[below], tp[0], fp[0])
    best = cuts[np.isclose(merit, merit.max(), rtol=1e-12, atol=0)]
    return float(best[np.abs(best - EVEN).argmin()])


def _narrowed(metric: Metric, validation: Scored, cuts: np.ndarray) -> np.ndarray:
    """The cuts around the best of an even sample of them."""
    while len(cuts) > MOST_CUTS:
        tried = np.linspace(0, len(cuts) - 1, MOST_CUTS).round().astype(int)
        best = int(_merits(metric, validation, cuts[tried]).argmax())
        cuts = cuts[tried[max(best - 1, 0)] : tried[min(best + 1, MOST_CUTS - 1)] + 1]
    return cuts


def _merits(metric: Metric, validation: Scored, cuts: np.ndarray) -> np.ndarray:
    merits = np.array([metric.sign * metric.score(replace(validation, threshold=cut)) for cut in cuts])
    return np.where(np.isnan(merits), -np.inf, merits)
