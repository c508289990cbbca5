"""How much each test row moves a built-in metric.

A row's influence is the derivative of the score by the logarithm of the row's weight. Influences add up to 0, and the
sum of their squares estimates the variance of the score over new test rows. For AUC that is DeLong's variance.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from fairtrial.stats.metrics import Metric, Scored
from fairtrial.stats.scoring import TINY, admissible, called, judgeable, unit_of

Influence = tuple[float, np.ndarray]  # the score, and a value for each row


def influence(metric: Metric, scored: Scored) -> Influence:
    """Weights must be positive."""
    if not judgeable(metric, scored):
        return _undefined(scored)
    with np.errstate(all="ignore"):
        return INFLUENCES[metric.name](admissible(metric, scored), shares(scored.weights, len(scored.rows)))


def shares(weights: np.ndarray | None, rows: int) -> np.ndarray:
    return np.full(rows, 1 / rows) if weights is None else weights / weights.sum(dtype=np.float64)


def of_mean(losses: np.ndarray, share: np.ndarray) -> Influence:
    mean = float(share @ losses)
    return mean, share * (losses - mean)


def _undefined(s: Scored) -> Influence:
    return np.nan, np.full(len(s.rows), np.nan)


def _root_mean_square(errors: np.ndarray, share: np.ndarray) -> Influence:
    unit = unit_of(errors)
    mean, values = of_mean((errors / unit) ** 2, share)
    return unit * mean**0.5, values / (2 * mean**0.5 or 1) * unit


def _r2(s: Scored, share: np.ndarray) -> Influence:
    if np.ptp(s.truth) == 0:
        return _undefined(s)
    unit = unit_of(s.truth)
    errors, spreads = ((s.truth - s.prediction) / unit) ** 2, ((s.truth - share @ s.truth) / unit) ** 2
    ratio = (share @ errors) / (share @ spreads)
    return float(1 - ratio), share * (ratio * spreads - errors) / (share @ spreads)


def _poisson_deviance(s: Scored, share: np.ndarray) -> Influence:
    return of_mean(2 * (xlogy(s.truth, s.truth / s.prediction) - s.truth + s.prediction), share)


def _log_loss(s: Scored, share: np.ndarray) -> Influence:
    return of_mean(-np.log(s.prediction[np.arange(len(share)), s.truth].clip(TINY, 1 - TINY)), share)


def _brier(s: Scored, share: np.ndarray) -> Influence:
    classes = s.prediction.shape[1]
    return of_mean(((s.prediction - np.eye(classes)[s.truth]) ** 2).sum(axis=1) / (2 if classes == 2 else 1), share)


def _class_auc(member: np.ndarray, probability: np.ndarray, share: np.ndarray) -> Influence:
    rank = np.unique(probability, return_inverse=True)[1]
    inside, outside = (share * side / (share @ side) for side in (member, ~member))
    ours, others = np.bincount(rank, inside), np.bincount(rank, outside)
    beats, beaten_by = (np.cumsum(others) - others / 2)[rank], (1 - np.cumsum(ours) + ours / 2)[rank]
    auc = float(inside @ beats)
    return auc, inside * (beats - auc) + outside * (beaten_by - auc)


def _class_average_precision(member: np.ndarray, probability: np.ndarray, share: np.ndarray) -> Influence:
    rank = np.unique(-probability, return_inverse=True)[1]
    found, reached = np.bincount(rank, share * member), np.cumsum(np.bincount(rank, share))
    precision, recalled = np.cumsum(found) / reached, found / found.sum()
    average = float(recalled @ precision)
    # A row also enters the precision at every member that ranks no higher.
    lifts, dilutes = (np.cumsum((part / reached)[::-1])[::-1][rank] for part in (recalled, recalled * precision))
    return average, share * (member * ((precision[rank] - average) / found.sum() + lifts) - dilutes)


def _class_recall(member: np.ndarray, calls: np.ndarray, share: np.ndarray) -> Influence:
    return of_mean(calls.astype(float), share * member / (share @ member))


def _class_f1(member: np.ndarray, calls: np.ndarray, share: np.ndarray) -> Influence:
    hits, size = 2.0 * (member & calls), member.astype(float) + calls
    f1 = (share @ hits) / (share @ size)
    return float(f1), share * (hits - f1 * size) / (share @ size)


def _macro(of_class: Callable[..., Influence], s: Scored, share: np.ndarray, outputs: dict) -> Influence:
    """The mean over the classes in `outputs`, which has each one's probabilities or calls."""
    sizes = np.bincount(s.truth)[s.truth]
    total, values = 0.0, np.zeros(len(share))
    for label, output in outputs.items():
        member = s.truth == label
        score, own = of_class(member, output, share)
        # A row that is all of its side shows no spread, so the whole score is put down to it.
        alone = (sizes == 1) & (member | (s.prediction.shape[1] == 2 and len(outputs) == 1))
        total, values = total + score, values + np.where(alone, score, own)
    # Bessel's correction, since each class is measured from its own mean.
    return total / len(outputs), values / len(outputs) * np.sqrt(sizes / np.maximum(sizes - 1, 1))


def _ranking(of_class: Callable[..., Influence], s: Scored, share: np.ndarray, positive: int) -> Influence:
    if np.ptp(s.truth) == 0:
        return _undefined(s)
    labels = [positive] if s.prediction.shape[1] == 2 else np.unique(s.truth)
    return _macro(of_class, s, share, {label: s.prediction[:, label] for label in labels})


def _balanced_accuracy(s: Scored, share: np.ndarray) -> Influence:
    if np.ptp(s.truth) == 0:
        return _undefined(s)
    calls = called(s)
    return _macro(_class_recall, s, share, {label: calls == label for label in np.unique(s.truth)})


def _f1(s: Scored, share: np.ndarray) -> Influence:
    calls = called(s)
    labels = [s.positive] if s.prediction.shape[1] == 2 else np.union1d(s.truth, calls)
    return _macro(_class_f1, s, share, {label: calls == label for label in labels})


INFLUENCES: dict[str, Callable[[Scored, np.ndarray], Influence]] = {
    "r2": _r2,
    "rmse": lambda s, share: _root_mean_square(s.truth - s.prediction, share),
    "mae": lambda s, share: of_mean(np.abs(s.truth - s.prediction), share),
    "mape": lambda s, share: of_mean(np.abs(1 - s.prediction / s.truth), share),
    "rmsle": lambda s, share: _root_mean_square(np.log1p(s.truth) - np.log1p(s.prediction), share),
    "poisson_deviance": _poisson_deviance,
    "auc": lambda s, share: _ranking(_class_auc, s, share, positive=1),
    "average_precision": lambda s, share: _ranking(_class_average_precision, s, share, s.positive),
    "log_loss": _log_loss,
    "brier": _brier,
    "accuracy": lambda s, share: of_mean((called(s) == s.truth).astype(float), share),
    "balanced_accuracy": _balanced_accuracy,
    "f1": _f1,
}
