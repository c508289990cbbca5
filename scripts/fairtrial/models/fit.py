"""One run of a model study: fit on training rows, choose the iteration on validation rows, and predict."""

import copy
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairtrial.config.data_settings import SmoothingSettings
from fairtrial.errors import UserError
from fairtrial.models.building import boosts_to_the_end
from fairtrial.models.estimator import DivergedError, Estimator, Part
from fairtrial.models.labels import ClassCodes
from fairtrial.models.prepared import ArrayInputs, FrameInputs, Prepared
from fairtrial.models.stopping import Stop, best_iteration, rmse, smooth
from fairtrial.models.weights import weight_argument, without_unit
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.features import mean_and_deviation
from fairtrial.training import Outcome
from fairtrial.wording import listed

LAST_STRETCH = 0.8  # A model that is best beyond this share of its rounds had not finished learning.


class _Response:
    """A regression response. The model sees it standardised, unless `raw`; all that is recorded is in its own unit."""

    classes = None

    def __init__(self, training: np.ndarray, raw: bool) -> None:
        self.mean, self.loss_unit = (0.0, 1.0) if raw else mean_and_deviation(training)
        self.class_names: list[str] = []

    def for_model(self, target: np.ndarray) -> np.ndarray:
        return (target - self.mean) / self.loss_unit

    def learnable(self, target: np.ndarray) -> np.ndarray:
        return np.ones(len(target), dtype=bool)

    def restore(self, prediction: np.ndarray) -> np.ndarray:
        return prediction * self.loss_unit + self.mean

    def can_score(self, truth: np.ndarray, prediction: np.ndarray) -> bool:
        errors = rmse(truth, prediction) / mean_and_deviation(truth)[1]
        return math.isfinite(errors * errors)


class _Labels:
    """Class labels. The model sees those of the training rows, renumbered; any other class gets probability 0."""

    loss_unit = 1.0

    def __init__(self, training: np.ndarray, classes: list[str]) -> None:
        self.all_classes = len(classes)
        self.seen = np.unique(training).astype(int)
        self.classes = len(self.seen)
        self.class_names = [classes[label] for label in self.seen]

    def for_model(self, target: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.seen, target)

    def learnable(self, target: np.ndarray) -> np.ndarray:
        return np.isin(target, self.seen)

    def restore(self, prediction: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(prediction), self.all_classes))
        probabilities[:, self.seen] = prediction
        return probabilities

    def can_score(self, truth: np.ndarray, prediction: np.ndarray) -> bool:
        return True


class Fitting:
    """A model with the transformers of its inputs and its target, learned from training rows. A refit keeps one."""

    def __init__(
        self, named: Any, params: Mapping[str, Any], dataset: Dataset, prepared: Prepared, coding: str, seed: int
    ) -> None:
        target = dataset.target[prepared.train]
        labels = _Labels(target, dataset.classes) if dataset.task == "classification" else None
        codes = ClassCodes(dataset.classes, labels.class_names) if labels else None
        self.estimator = estimator = Estimator(named, copy.deepcopy(params), codes, seed)
        self.target = labels or _Response(target, raw=coding == "frame" or estimator.takes_raw_target)
        self.seconds = 0.0
        self.inputs: ArrayInputs | FrameInputs
        if coding == "frame":
            self.inputs = FrameInputs(prepared.names, dataset.frame_types)
        else:
            form = "linear" if coding == "one-hot" and estimator.is_linear else coding
            self.inputs = ArrayInputs.fit(dataset, prepared, form, estimator.takes_missing, estimator.takes_raw_inputs)

    def part(self, dataset: Dataset, prepared: Prepared, rows: np.ndarray) -> Part:
        x = self.inputs.transform(dataset.table.take(rows), prepared.derived_at(rows))
        y = self.target.for_model(dataset.target[rows])
        weights = None if dataset.weights is None else without_unit(dataset.weights[rows])
        # A sample's weights keep their size, so that penalties act as they will on the whole table.
        return Part(x, y, weights if self._must_correct(prepared) else prepared.weighed(dataset, rows, weights))

    def predict_in(self, prepared: Prepared, x: Any, iteration: int | None) -> np.ndarray:
        """A model that could not weigh a sample takes its shares of the classes for the table's. This undoes that."""
        prediction = self.estimator.predict(x, iteration)
        if not (self._must_correct(prepared) and isinstance(self.target, _Labels)):
            return prediction
        prediction = prediction * np.asarray(prepared.stands_for)[self.target.seen]
        return prediction / prediction.sum(axis=1, keepdims=True)

    def _must_correct(self, prepared: Prepared) -> bool:
        return prepared.stands_for is not None and weight_argument(self.estimator.model) is None

    def fit(self, dataset: Dataset, prepared: Prepared, stop: Callable[[Any], bool]) -> np.ndarray | None:
        """Returns the validation loss after each iteration; None if the model is not iterative."""
        # A class that training never saw costs every setting the same, so its validation rows have no say.
        if not (judged := self.target.learnable(dataset.target[prepared.validation])).any():
            raise UserError("No validation row has a class that occurs in training. Turn `split.shuffle` on.")
        training, validation = (
            self.part(dataset, prepared, rows) for rows in (prepared.train, prepared.validation[judged])
        )
        absent, present = dict.fromkeys(dataset.feature_names, "it was dropped") | dataset.left_out, set(prepared.names)
        absent = {name: reason for name, reason in absent.items() if name not in present}
        names: dict[str, Any] = {"class_names": self.target.class_names, "absent_names": list(absent)}
        names["feature_names"] = list(prepared.names)
        if isinstance(self.inputs, ArrayInputs):
            names |= {"feature_names": self.inputs.coding.names, "category_counts": self.inputs.coding.category_counts}
        start = time.process_time()
        try:
            return self.estimator.fit(training, validation, names, stop)
        except Exception as error:
            for hint in _hints(f"{error}", training.x, absent):
                error.add_note(hint)
            raise
        finally:
            self.seconds = time.process_time() - start

    def fit_as_chosen(
        self, dataset: Dataset, prepared: Prepared, length: int | None, score_factor: float | None
    ) -> int | None:
        """With what an earlier fit chose. Returns the iteration to predict from; None if the model is not iterative."""
        # The params keep their planned length, as a schedule of learning rates follows from it.
        history = self.fit(dataset, prepared, lambda losses: len(losses) >= (length or math.inf))
        if score_factor is not None:
            self.estimator.score_factor = score_factor
        return None if history is None else min(len(history), length or len(history))

    def predict(self, table: pd.DataFrame, iteration: int | None) -> np.ndarray:
        """Values in their own unit, or the probabilities of all classes."""
        return self.target.restore(self.estimator.predict(self.inputs.transform(table), iteration))


def run_fit(
    named: Any,
    params: Mapping[str, Any],
    dataset: Dataset,
    prepared: Prepared,
    smoothing: SmoothingSettings,
    coding: str,
    seed: int,
) -> Outcome:
    """Whatever the model raises is passed on. A run that diverged has no figure but `seconds`."""
    fitting, outcome = Fitting(named, params, dataset, prepared, coding, seed), Outcome()
    estimator, target, stop = fitting.estimator, fitting.target, Stop(smoothing)
    try:
        try:
            history = fitting.fit(dataset, prepared, stop)
        finally:
            outcome.figures["seconds"] = fitting.seconds
        iteration = None if history is None else _choose_iteration(history, target.loss_unit, smoothing, outcome)
        x, y, weights = fitting.part(dataset, prepared, prepared.validation)
        validation_prediction = fitting.predict_in(prepared, x, iteration)
        if iteration is None:
            judged = target.learnable(dataset.target[prepared.validation])
            weights = prepared.weighed(dataset, prepared.validation, None) if weights is None else weights
            weights = None if weights is None else weights[judged]
            loss = estimator.loss(y[judged], validation_prediction[judged], weights) * target.loss_unit
        else:
            loss = float(outcome.arrays["smooth"][iteration - 1])
        tested, last, length = fitting, prepared.again or prepared, iteration
        if prepared.again:
            tested = Fitting(named, params, dataset, last, coding, seed)
            length = tested.fit_as_chosen(dataset, last, iteration, estimator.score_factor)
            outcome.figures["seconds"] = fitting.seconds + tested.seconds
        x = tested.part(dataset, last, last.test).x
        test_prediction = tested.target.restore(tested.predict_in(last, x, length))
        if not (math.isfinite(loss) and target.can_score(dataset.target[prepared.test], test_prediction)):
            raise DivergedError("The predictions are too large to score.")
    except DivergedError as error:
        outcome.status, outcome.message = "diverged", str(error)
        return outcome

    outcome.figures |= {"best_iteration": iteration, "validation_loss": loss}
    for name, rows, prediction in (
        ("validation", prepared.validation, target.restore(validation_prediction)),
        ("test", prepared.test, test_prediction),
    ):
        truth = dataset.target[rows].astype(float if target.classes is None else int)
        outcome.arrays |= {f"{name}_rows": rows, f"{name}_truth": truth, f"{name}_prediction": prediction}
        weights = prepared.weighed(dataset, rows, None if dataset.weights is None else dataset.weights[rows])
        if weights is not None:
            outcome.arrays[f"{name}_weights"] = weights
    outcome.details = estimator.details()
    if boosts_to_the_end(estimator.model):
        if history is None or iteration is None:
            outcome.details["no_early_stopping"] = True
        elif not stop(history) and iteration > LAST_STRETCH * len(history):
            outcome.details["ended_at_cap"] = len(history)
    return outcome


def _hints(message: str, x: Any, absent: Mapping[str, str]) -> Iterator[str]:
    """Where what fairtrial did to the data may be the cause of a model's error."""
    if isinstance(x, pd.DataFrame):
        for name, reason in absent.items():
            if f"'{name}'" in message:
                yield f"The frame has no column '{name}', as {reason}. The dataset's `keep` brings a column back."
        dates = [str(name) for name, dtype in x.dtypes.items() if dtype.kind == "M"]
        if dates and re.search(r"datetime|timestamp", message, re.IGNORECASE):
            yield f"The frame has dates. If this method takes none, add {listed(dates, 10)} to its `drop`."
        if texts := [str(name) for name, dtype in x.dtypes.items() if dtype == "string"]:
            yield f"The frame has text. If this method takes none, add {listed(texts, 10)} to its `drop`."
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
