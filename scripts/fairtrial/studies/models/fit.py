"""One run of a model study: fit on training rows, choose the iteration on validation rows, and predict."""

import copy
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from fairtrial.data.features import ModelInputs, mean_and_deviation
from fairtrial.data.wording import listed
from fairtrial.errors import UserError
from fairtrial.studies.models.building import boosts_to_the_end
from fairtrial.studies.models.estimator import DivergedError, Estimator, Part
from fairtrial.studies.models.losses import rmse
from fairtrial.studies.models.prepared import Prepared
from fairtrial.studies.models.settings import SmoothingSettings
from fairtrial.studies.models.smoothing import Stop, best_iteration, smooth
from fairtrial.studies.training import Outcome


class _Response:
    """A regression response. The model sees it standardised, unless `raw`; all that is recorded is in its own unit."""

    classes = None

    def __init__(self, prepared: Prepared, raw: bool) -> None:
        self.mean, self.loss_unit = (0.0, 1.0) if raw else mean_and_deviation(prepared.target[prepared.train])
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
    named: Any,
    params: Mapping[str, Any],
    prepared: Prepared,
    smoothing: SmoothingSettings,
    coding: str,
    seed: int,
) -> Outcome:
    """Whatever the model raises is passed on. A run that diverged has no figure but `seconds`."""
    labels = _Labels(prepared) if prepared.task == "classification" else None
    estimator = Estimator(named, copy.deepcopy(params), labels.classes if labels else None, seed)
    target = labels or _Response(prepared, raw=coding == "frame" or estimator.takes_raw_target)
    take, columns = _inputs(prepared, coding, estimator)
    # A class that training never saw costs every setting the same, so its rows have no say in the validation loss.
    judged = target.learnable[prepared.validation]
    if not judged.any():
        raise UserError("No validation row has a class that occurs in training. Turn `split.shuffle` on.")
    training, validation = (
        Part(take(rows), target.for_model[rows], None if prepared.weights is None else prepared.weights[rows])
        for rows in (prepared.train, prepared.validation.start + np.flatnonzero(judged))
    )
    names = columns | {"class_names": target.class_names, "absent_names": list(prepared.absent)}

    outcome = Outcome()
    start = time.process_time()
    try:
        try:
            history = estimator.fit(training, validation, names, Stop(smoothing))
        except Exception as error:
            for hint in _hints(f"{error}", prepared, coding):
                error.add_note(hint)
            raise
        finally:
            outcome.figures["seconds"] = time.process_time() - start
        iteration = None if history is None else _choose_iteration(history, target.loss_unit, smoothing, outcome)
        validation_prediction = estimator.predict(take(prepared.validation), iteration)
        if iteration is None:
            loss = estimator.loss(validation.y, validation_prediction[judged], validation.weights) * target.loss_unit
        else:
            loss = float(outcome.arrays["smooth"][iteration - 1])
        test_prediction = target.restore(estimator.predict(take(prepared.test), iteration))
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
        if prepared.weights is not None:
            outcome.arrays[f"{name}_weights"] = prepared.weights[part]
    outcome.details = estimator.details()
    if history is None and boosts_to_the_end(estimator.model):
        outcome.details["no_early_stopping"] = True
    return outcome


def _inputs(prepared: Prepared, coding: str, estimator: Estimator) -> tuple[Callable[[Any], Any], dict[str, Any]]:
    """A function that gives the model's inputs for some of the rows, and what its fit may ask of the columns."""
    if coding == "frame":
        frame = prepared.frame()
        return lambda rows: frame.iloc[rows].reset_index(drop=True), {"feature_names": list(frame.columns)}
    inputs = ModelInputs(coding, estimator.takes_missing, estimator.takes_raw_inputs)
    x = inputs.fit(prepared.inputs.take(prepared.train)).transform(prepared.inputs)
    return x.__getitem__, {"feature_names": inputs.names_, "category_counts": inputs.category_counts_}


def _hints(message: str, prepared: Prepared, coding: str) -> Iterator[str]:
    """Where what fairtrial did to the data may be the cause of a model's error."""
    if coding == "frame":
        for name, reason in prepared.absent.items():
            if f"'{name}'" in message:
                yield f"The frame has no column '{name}', as {reason}. The dataset's `keep` brings a column back."
        if re.search(r"datetime|timestamp", message, re.IGNORECASE) and (
            dates := [name for name in prepared.date_names if name in prepared.feature_names]
        ):
            yield f"The frame has dates. If this method takes none, add {listed(dates, 10)} to its `drop`."
    elif re.search(r"negative|positive|valid range|must be (>|greater)", message, re.IGNORECASE):
        yield (
            "fairtrial standardises the features and a numeric target, which makes negative values. "
            "Give this method `input: frame` to get them as they are."
        )
    elif re.search(
        r"dataframe|columns using strings|'numpy.ndarray' object|only integers, slices", message, re.IGNORECASE
    ):
        yield "This method got an array. Give it `input: frame` to get a DataFrame with the file's column names."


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
