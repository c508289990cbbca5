"""One run of a model study: fit on training rows, choose the iteration on validation rows, and predict."""

import copy
import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from fairtrial.data.features import ModelInputs, mean_and_deviation
from fairtrial.errors import UserError
from fairtrial.studies.models.estimator import DivergedError, Estimator
from fairtrial.studies.models.losses import rmse
from fairtrial.studies.models.prepared import Prepared
from fairtrial.studies.models.settings import SmoothingSettings
from fairtrial.studies.models.smoothing import Stop, best_iteration, smooth
from fairtrial.studies.training import Outcome


class _Response:
    """A regression response. The model sees it standardised; all that is recorded is in its own unit."""

    classes = None

    def __init__(self, prepared: Prepared) -> None:
        self.mean, self.loss_unit = mean_and_deviation(prepared.target[prepared.train])
        self.for_model = (prepared.target - self.mean) / self.loss_unit
        self.learnable = np.ones(len(prepared.target), dtype=bool)
        self.class_names: list[str] = []

    def restore(self, prediction: np.ndarray) -> np.ndarray:
        return prediction * self.loss_unit + self.mean

    def can_score(self, truth: np.ndarray, prediction: np.ndarray) -> bool:
        errors = rmse(truth, prediction) / mean_and_deviation(truth)[1]
        return math.isfinite(errors * errors)


class _Labels:
    """Class labels. The model sees those of the training rows, renumbered; any other class gets probability 0."""

    loss_unit = 1.0

    def __init__(self, prepared: Prepared) -> None:
        self.all_classes = len(prepared.classes)
        self.seen = np.unique(prepared.target[prepared.train]).astype(int)
        self.classes = len(self.seen)
        self.class_names = [prepared.classes[label] for label in self.seen]
        self.for_model = np.searchsorted(self.seen, prepared.target)
        self.learnable = np.isin(prepared.target, self.seen)

    def restore(self, prediction: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(prediction), self.all_classes))
        probabilities[:, self.seen] = prediction
        return probabilities

    def can_score(self, truth: np.ndarray, prediction: np.ndarray) -> bool:
        return True


def run_fit(
    model_class: type,
    params: Mapping[str, Any],
    prepared: Prepared,
    smoothing: SmoothingSettings,
    coding: str,
    seed: int,
) -> Outcome:
    """Whatever the model raises is passed on. A run that diverged has no figure but `seconds`."""
    target = _Response(prepared) if prepared.task == "regression" else _Labels(prepared)
    estimator = Estimator(model_class, copy.deepcopy(params), target.classes, seed)
    inputs = ModelInputs(coding, estimator.takes_missing).fit(prepared.inputs.take(prepared.train))
    x = inputs.transform(prepared.inputs)
    # A class that training never saw costs every setting the same, so its rows have no say in the validation loss.
    judged = target.learnable[prepared.validation]
    if not judged.any():
        raise UserError("No validation row has a class that occurs in training. Turn `split.shuffle` on.")
    training = x[prepared.train], target.for_model[prepared.train]
    validation = x[prepared.validation][judged], target.for_model[prepared.validation][judged]
    names = {"feature_names": inputs.names_, "class_names": target.class_names}

    outcome = Outcome()
    start = time.process_time()
    try:
        try:
            history = estimator.fit(training, validation, names, Stop(smoothing))
        finally:
            outcome.figures["seconds"] = time.process_time() - start
        iteration = None if history is None else _choose_iteration(history, target.loss_unit, smoothing, outcome)
        validation_prediction = estimator.predict(x[prepared.validation], iteration)
        if iteration is None:
            loss = estimator.loss(validation[1], validation_prediction[judged]) * target.loss_unit
        else:
            loss = float(outcome.arrays["smooth"][iteration - 1])
        test_prediction = target.restore(estimator.predict(x[prepared.test], iteration))
        if not (math.isfinite(loss) and target.can_score(prepared.target[prepared.test], test_prediction)):
            raise DivergedError("The predictions are too large to score.")
    except DivergedError as error:
        outcome.status, outcome.message = "diverged", str(error)
        return outcome

    outcome.figures |= {"best_iteration": iteration, "validation_loss": loss}
    for name, part, prediction in (
        ("validation", prepared.validation, target.restore(validation_prediction)),
        ("test", prepared.test, test_prediction),
    ):
        truth = prepared.target[part].astype(float if target.classes is None else int)
        outcome.arrays |= {
            f"{name}_rows": prepared.rows[part],
            f"{name}_truth": truth,
            f"{name}_prediction": prediction,
        }
    outcome.details = estimator.details()
    return outcome


def _choose_iteration(history: np.ndarray, unit: float, smoothing: SmoothingSettings, outcome: Outcome) -> int:
    """Also records the history, cut where the stop fires however late the model asked, and its smooth."""
    stop = Stop(smoothing)
    stop(history)
    history = history[: stop.fired_at]
    outcome.arrays = {"history": history * unit, "smooth": np.full(len(history), np.nan)}
    if not math.isfinite(history[-1]):
        raise DivergedError(f"The validation loss became {history[-1]} at iteration {len(history)}.")
    averages = smooth(history, smoothing)
    outcome.arrays["smooth"] = averages * unit
    return best_iteration(averages)
