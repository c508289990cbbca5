"""A user's function or scikit-learn scorer as a metric. What it expects is found by trying it on made-up rows."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from fairtrial.errors import UserError
from fairtrial.models.building import signature_of
from fairtrial.stats.metrics import Metric, Scored, Task, own_metric
from fairtrial.stats.scoring import score_of

TRIED_ROWS = 1000


class _Regressor(RegressorMixin, BaseEstimator):
    """Stands in for the model that a scorer asks for its predictions."""

    def __init__(self, answer: np.ndarray) -> None:
        self.answer = answer

    def predict(self, x: None) -> np.ndarray:
        return self.answer


class _Classifier(ClassifierMixin, BaseEstimator):
    """Likewise. `answer` has codes, or probabilities: of the class 1, or of all. `labels` are by code."""

    def __init__(self, answer: np.ndarray, labels: np.ndarray) -> None:
        self.answer, self.labels, self.classes_ = answer, labels, np.sort(labels)

    def predict(self, x: None) -> np.ndarray:
        """A scorer that ranks gets probabilities even here."""
        if self.answer.dtype.kind == "i":
            return self.labels[self.answer]
        return self.predict_proba(x)[:, 1] if self.answer.ndim == 1 else self.predict_proba(x)

    def predict_proba(self, x: None) -> np.ndarray:
        if self.answer.dtype.kind == "i":
            raise ValueError("it asks for probabilities, and is given classes")
        by_code = np.column_stack([1 - self.answer, self.answer]) if self.answer.ndim == 1 else self.answer
        return by_code[:, np.argsort(self.labels)]

    def decision_function(self, x: None) -> np.ndarray:
        logs = np.log(np.maximum(self.predict_proba(x), np.finfo(float).tiny))
        return logs[:, 1] - logs[:, 0] if self.answer.ndim == 1 else logs


def is_scorer(function: Callable[..., Any]) -> bool:
    """Whether it takes (estimator, X, y), as scikit-learn's scorers do."""
    named = [each for each in signature_of(function).values() if each.kind is each.POSITIONAL_OR_KEYWORD]
    return len([each for each in named if each.default is each.empty and each.name != "sample_weight"]) == 3


def metric_from(function: Callable[..., float], name: str, task: Task, better: str | None) -> Metric:
    """A classifier's is complete only after `suited`."""
    if is_scorer(function):
        return own_metric(_by_scorer(function, None), name, task, better != "lower", decisions=True)
    return own_metric(function, name, task, (better or _direction(function, name)) == "higher", decisions=True)


def suited(
    metric: Metric, function: Callable[..., float], prediction: str | None, labels: np.ndarray, codes_first: bool
) -> Metric:
    """Given classes or probabilities, whichever it is made for. `labels` are the user's, by code.

    A scorer gets those, as in scikit-learn. Where it makes no sense of them it gets the codes, as a function does.
    """
    ways = [metric]
    if is_scorer(function):
        both = [(np.arange(len(labels)), False), (labels, not np.array_equal(labels, np.arange(len(labels))))]
        ways = [replace(metric, function=_by_scorer(function, own), takes_labels=named) for own, named in both]
        ways = ways if codes_first else ways[::-1]
    # Plain arithmetic works on both, so that only a name such as y_prob can tell.
    named = any("prob" in name.lower() or "score" in name.lower() for name in list(signature_of(function))[1:2])
    weighted = not is_scorer(function) and "sample_weight" in signature_of(function)
    trial, candidates = _Trial(len(labels), weighted), []
    for way in ways:
        of_probabilities = replace(way, decisions=False)
        if prediction:
            candidates += [way if prediction == "class" else of_probabilities]
        else:
            grades = named or trial.ranks(of_probabilities) or trial.rewards_doubt(of_probabilities)
            candidates += [of_probabilities, way] if grades else [way, of_probabilities]
    chosen = next(filter(trial.prefers_right, candidates), candidates[0])
    return replace(chosen, thresholds=trial.thresholds(chosen)) if chosen.decisions and len(labels) == 2 else chosen


class _Trial:
    """Made-up rows, with each class in turn."""

    def __init__(self, classes: int, weighted: bool) -> None:
        self.truth = np.arange(max(TRIED_ROWS, 2 * classes)) % classes
        self.weights = np.ones(len(self.truth)) if weighted else None
        self.corners = np.eye(classes) * 0.98 + 0.02 / classes
        self.right = self.corners[self.truth]
        # Not the reverse of the truth, which a two-sided statistic finds as good.
        self.guessed = self.corners[np.arange(len(self.truth)) // classes % classes]

    def merit(self, metric: Metric, probabilities: np.ndarray) -> float:
        scored = Scored(np.arange(len(self.truth)), self.truth, probabilities, self.weights)
        try:
            return metric.sign * score_of(metric, scored)
        except UserError:
            return math.nan

    def prefers_right(self, metric: Metric) -> bool:
        right = self.merit(metric, self.right)
        return not (math.isnan(right) or right <= self.merit(metric, self.guessed))

    def prefers(self, metric: Metric, one: np.ndarray, other: np.ndarray) -> bool:
        first, second = self.merit(metric, one), self.merit(metric, other)
        return first > second and not math.isclose(first, second, abs_tol=1e-9)

    def ranks(self, metric: Metric) -> bool:
        """Or cuts at a threshold of its own: a probability's size does not count, yet more does than the likeliest."""
        pull = np.linspace(0.001, 0.01, len(self.truth))[:, None]
        softened = (self.right * (1 - each) + each / len(self.corners) for each in (pull, pull**2))
        return math.isclose(*(self.merit(metric, each) for each in softened)) and any(
            self.prefers(metric, 0.51 * sure + 0.49 * self.right, 0.51 * sure + 0.49 * self.guessed)
            for sure in self.corners[[0, -1]]
        )

    def rewards_doubt(self, metric: Metric) -> bool:
        """As log loss and the Brier score do, and no count of errors."""
        return self.prefers(metric, np.full_like(self.guessed, 1 / len(self.corners)), self.guessed)

    def thresholds(self, metric: Metric) -> Literal["anywhere", "at turns", "nowhere"]:
        """By what more and more errors of each kind do to it."""
        place, steps = np.linspace(0, 1, len(self.truth))[:, None], np.linspace(0, 0.9, 10)
        falls = -np.diff(
            [[self.merit(metric, np.where(place < step, sure, self.right)) for step in steps] for sure in self.corners]
        )
        if (falls == 0).all(axis=1).any():  # as recall and precision: an extreme threshold would make any model perfect
            return "nowhere"
        return "at turns" if (falls > 0).all() else "anywhere"


def _by_scorer(scorer: Callable[..., float], labels: np.ndarray | None) -> Callable[..., float]:
    def score(truth: np.ndarray, prediction: np.ndarray, **weights: np.ndarray) -> float:
        if labels is None:
            return scorer(_Regressor(prediction), None, truth, **weights)
        return scorer(_Classifier(prediction, labels), None, labels[truth], **weights)

    return score


def _direction(function: Callable[..., Any], name: str) -> str:
    """By what it makes of right and of wrong predictions. It is checked again on the data."""
    cause = "it gives right and wrong predictions the same value"
    for truth in (np.resize([0, 1, 1, 0], TRIED_ROWS), np.resize([1.0, 2.0, 3.0, 4.0], TRIED_ROWS)):
        try:
            with warnings.catch_warnings(action="ignore"):
                right, wrong = (float(function(truth.copy(), each)) for each in (truth.copy(), np.roll(truth, 1)))
        except Exception as error:
            cause = f"on made-up rows it raises {type(error).__name__}: {error}"
            continue
        if np.isfinite(right) and (right < wrong or right > wrong):
            return "higher" if right > wrong else "lower"
    raise UserError(
        f"The metric '{name}' should be a function of (truth, prediction) that shows which way is better, but {cause}. "
        "Give it as {'use': function, 'better': 'lower'}, or 'higher'."
    )
