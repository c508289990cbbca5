"""Any estimator in scikit-learn's style behind one interface: seeded, and with its answers checked.

The model only ever gets copies, so it may change its input.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fairtrial.errors import UserError
from fairtrial.models.building import asks_for, build_model, parameters
from fairtrial.models.labels import ClassCodes
from fairtrial.models.stopping import cross_entropy, rmse
from fairtrial.models.weights import routing_weights, weight_argument
from fairtrial.training import seed_global_generators

PROBABILITY_TOLERANCE = 1e-3
# Factors tried on a classifier's scores, once those are scaled to a standard deviation of 1.
SCORE_FACTORS = np.geomspace(0.01, 10, 61)


class Part(NamedTuple):
    x: Any  # an array, or a DataFrame
    y: np.ndarray
    weights: np.ndarray | None


class DivergedError(Exception):
    """The model gave numbers that are not finite."""


class Estimator:
    """`codes` is None for regression. Labels are 0 to `classes` − 1, and all occur in the training rows."""

    def __init__(self, named: Any, params: Mapping[str, Any], codes: ClassCodes | None, seed: int) -> None:
        seed_global_generators(seed)
        self.model = build_model(named, params, seed)
        if codes and hasattr(self.model, "get_params") and hasattr(self.model, "set_params"):
            self.model = codes.of_model(self.model)
        elif codes and (coded := codes.of_params(params, {})):
            self.model = build_model(named, {**params, **coded}, seed)
        # It then only measures its loss on the validation rows, and learns nothing from them.
        self.is_built_in = str(getattr(named, "__module__", "")).startswith("fairtrial.models.methods.")
        self.classes = classes = len(codes.seen) if codes else None
        self.loss = rmse if classes is None else cross_entropy
        self.score_factor: float | None = None  # set for a classifier that has no probabilities of its own
        self._staged = "staged_predict" if classes is None else "staged_predict_proba"

    @property
    def takes_missing(self) -> bool:
        return asks_for(self.model, "takes_missing", lambda tags: tags.input_tags.allow_nan)

    @property
    def takes_raw_inputs(self) -> bool:
        """Standardising would make negative values, which it refuses."""
        return asks_for(self.model, "takes_raw_inputs", lambda tags: tags.input_tags.positive_only)

    @property
    def takes_raw_target(self) -> bool:
        return asks_for(self.model, "takes_raw_target", lambda tags: tags.target_tags.positive_only)

    @property
    def is_linear(self) -> bool:
        """It can carry a trend on beyond the training rows."""
        return getattr(self.model, "is_linear", type(self.model).__module__.startswith("sklearn.linear_model."))

    @property
    def has_own_loss(self) -> bool:
        """Its history is of the loss that it is trained for, and not of the RMSE."""
        return getattr(self.model, "has_own_loss", False)

    def fit(
        self, training: Part, validation: Part, names: Mapping[str, Any], stop: Callable[[Any], bool]
    ) -> np.ndarray | None:
        """Returns the validation loss after each iteration; None if the model is not iterative.

        Each of `names` goes to a fit that has a parameter of that name.
        """
        fit = getattr(self.model, "fit_history", None) or self.model.fit
        extras: dict[str, Any] = {key: names[key] for key in parameters(fit) & names.keys()}
        if training.weights is not None:
            if (argument := weight_argument(self.model)) is None:
                raise UserError("The rows have weights, but this method takes no `sample_weight`.")
            extras[argument] = training.weights.copy()
        x, y = training.x.copy(), training.y.copy()
        if hasattr(self.model, "fit_history"):
            if validation.weights is not None:
                extras["validation_weight"] = validation.weights.copy()
            history = np.array(fit(x, y, validation.x.copy(), validation.y.copy(), stop, **extras), dtype=float)
            if history.ndim != 1 or len(history) == 0:
                raise ValueError(f"fit_history must return one loss an iteration, but gave the shape {history.shape}.")
            return history
        with nullcontext() if training.weights is None else routing_weights(self.model):
            fit(x, y, **extras)
        if hasattr(self.model, self._staged):
            return self._staged_history(validation, stop)
        if self.classes is not None and not hasattr(self.model, "predict_proba"):
            self.score_factor = self._best_score_factor(validation)
        return None

    def predict(self, x: Any, iteration: int | None) -> np.ndarray:
        """Values, or rows x classes probabilities; of an iterative model, as it stood after `iteration`."""
        if self.score_factor is not None:
            return _softmax(self.score_factor * self._scores(x))
        if iteration is None:
            method = "predict" if self.classes is None else "predict_proba"
            answer = getattr(self.model, method)(x.copy())
        elif hasattr(self.model, "fit_history"):
            method, answer = "predict_at", self.model.predict_at(x.copy(), iteration)
        else:
            method = self._staged
            answer = next(islice(getattr(self.model, method)(x.copy()), iteration - 1, None))
        return self._checked(answer, method, x.shape[0])

    def predict_stages(self, x: Any, stages: Sequence[int]) -> list[np.ndarray]:
        """After each of these iterations; or, of a classifier without probabilities, with each of `score_factors`."""
        if self.score_factor is not None:
            scores = self._scores(x)
            return [_softmax(factor * scores) for factor in _factors_for(scores)]
        if not hasattr(self.model, "fit_history"):
            method, each_stage = self._staged, islice(getattr(self.model, self._staged)(x.copy()), stages[-1])
            answers = (answer for stage, answer in enumerate(each_stage, 1) if stage in stages)
            return [self._checked(answer, method, x.shape[0]) for answer in answers]
        if self.is_built_in and hasattr(self.model, "predict_stages"):
            return [self._checked(each, "predict_at", x.shape[0]) for each in self.model.predict_stages(x, stages)]
        return [self.predict(x, stage) for stage in stages]

    def score_factors(self, x: Any) -> np.ndarray:
        return _factors_for(self._scores(x))

    def keep_only(self, iterations: Sequence[int]) -> None:
        """The model may forget what it needs only at others."""
        if iterations and hasattr(self.model, "keep_only"):
            self.model.keep_only(*iterations)

    def details(self) -> dict[str, Any]:
        """The model's own `details_`, as plain JSON values."""
        details = json.loads(json.dumps(dict(getattr(self.model, "details_", {})), default=_plain))
        return details if self.score_factor is None else details | {"score_factor": self.score_factor}

    def _staged_history(self, validation: Part, stop: Callable[[Any], bool]) -> np.ndarray:
        (x, y, weights), history = validation, []
        for stage in getattr(self.model, self._staged)(x.copy()):
            try:
                history.append(self.loss(y, self._checked(stage, self._staged, x.shape[0]), weights))
            except DivergedError:
                history.append(np.nan)
            if stop(history):
                break
        if not history:
            raise ValueError(f"{self._staged} gave no stage.")
        return np.array(history)

    def _checked(self, answer: Any, method: str, rows: int) -> np.ndarray:
        if self.classes is None:
            return _numbers(answer, method, (rows,))
        probabilities = _numbers(answer, method, (rows, self.classes))
        off_by = max(-probabilities.min(), np.abs(probabilities.sum(axis=1) - 1).max())
        if off_by > PROBABILITY_TOLERANCE:
            raise ValueError(f"{method} must give probabilities: none below 0, and each row's adding up to 1.")
        return self._in_label_order(probabilities)

    def _scores(self, x: np.ndarray) -> np.ndarray:
        """Rows x classes, higher for a likelier class: the decision function, or else 1 for the predicted class."""
        assert self.classes is not None
        if not hasattr(self.model, "decision_function"):
            votes = _numbers(self.model.predict(x.copy()), "predict", (x.shape[0],))[:, None] == np.arange(self.classes)
            if not votes.any(axis=1).all():
                raise ValueError("A classifier's predict must give class labels. Is this class a regressor?")
            return votes.astype(float)
        answer = self.model.decision_function(x.copy())
        if self.classes == 2 and np.size(answer) == x.shape[0]:
            answer = np.column_stack([-np.ravel(answer), np.ravel(answer)])
        return self._in_label_order(_numbers(answer, "decision_function", (x.shape[0], self.classes)))

    def _best_score_factor(self, validation: Part) -> float:
        """Temperature scaling. Without it, the choice among settings would go by the size of their scores."""
        scores = self._scores(validation.x)
        losses = {
            factor: cross_entropy(validation.y, _softmax(factor * scores), validation.weights)
            for factor in _factors_for(scores).tolist()
        }
        return min(losses, key=losses.__getitem__)

    def _in_label_order(self, columns: np.ndarray) -> np.ndarray:
        labels = np.asarray(getattr(self.model, "classes_", ()))
        return columns[:, np.argsort(labels)] if labels.shape == (self.classes,) else columns


def _factors_for(scores: np.ndarray) -> np.ndarray:
    return SCORE_FACTORS / (np.std(scores - scores.mean(axis=1, keepdims=True)) or 1)


def _numbers(answer: Any, method: str, shape: tuple[int, ...]) -> np.ndarray:
    numbers = np.array(answer, dtype=float)
    if numbers.shape not in (shape, (*shape, 1)):
        raise ValueError(f"{method} gave the shape {numbers.shape}, where {shape} is needed.")
    if not np.isfinite(numbers).all():
        raise DivergedError(f"{method} gave NaN or infinite values.")
    return numbers.reshape(shape)


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"details_ may hold JSON and NumPy values, but no {type(value).__name__}.")
    return value.tolist()


def _softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
