"""The figures of one dataset in a model study."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairtrial.data.dataset import Dataset
from fairtrial.report.plots import features, fits, predictions
from fairtrial.report.plots.plate import Plate, not_ok_warning
from fairtrial.report.plots.sheet import empty_sheet
from fairtrial.report.plots.text import counted, label, labels
from fairtrial.report.style import COLOURS, method_styles
from fairtrial.runs.results import StudyResults

FEATURES_A_PAGE = features.COLUMNS * features.ROWS
MOST_FEATURE_PAGES = 20


@dataclass(frozen=True)
class Subject:
    results: StudyResults
    name: str
    data: Dataset
    preprocessing: str

    def title(self, what: str) -> str:
        return f"{label(self.name)}, preprocessing {self.preprocessing}: {what}"

    def caption(self, what: str, reading: str) -> str:
        return f"{self.name}, preprocessing {self.preprocessing}: {what}. {reading}"


def model_plates(results: StudyResults, dataset: str, runs: pd.DataFrame) -> Iterator[Plate]:
    data = results.dataset(dataset)
    yield from feature_plates(dataset, data, results.split(dataset, 0).train)
    for preprocessing, own in runs.groupby("preprocessing"):
        subject = Subject(results, dataset, data, str(preprocessing))
        yield _prediction_plate(subject, own)
        for method, of_method in own.groupby("method"):
            yield from _fit_plates(subject, str(method), of_method)


def feature_plates(name: str, data: Dataset, rows: np.ndarray) -> Iterator[Plate]:
    order = features.by_association(data, rows)
    shown = order[: FEATURES_A_PAGE * MOST_FEATURE_PAGES]
    reading = f"The {len(rows):,} training rows of split 0, before preprocessing; the strongest association first. "
    if data.task == "regression":
        reading += "Darker cells hold more rows, and the line is the mean response."
    else:
        reading += "A line is one class's histogram." + _colours_repeat(data)
    if len(shown) < len(order):
        reading += f" The weakest {len(order) - len(shown):,} features are not drawn."
    for page, start in enumerate(range(0, len(shown), FEATURES_A_PAGE), 1):
        columns = shown[start : start + FEATURES_A_PAGE]
        which = f"features {start + 1}–{start + len(columns)} of {len(order)}" if columns != order else "each feature"
        title = f"{label(name)}: {which} against {label(data.target_name)}"
        sheet = features.features_sheet(data, rows, columns, title, reading)
        caption = f"{name}: {which} against {data.target_name}. {reading}"
        yield Plate(sheet, "features", caption, prominent=page == 1, part=str(page))


def _colours_repeat(data: Dataset) -> str:
    return f" Colours repeat after {len(COLOURS)} of the {len(data.classes)} classes." * (len(data.classes) > len(COLOURS))


def _shown_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The selected runs that are ok in the first split that has most of them."""
    good = runs[runs["selected"] & (runs["status"] == "ok")]
    return good if good.empty else good[good["trial"] == good.groupby("trial").size().idxmax()]


def _prediction_plate(subject: Subject, runs: pd.DataFrame) -> Plate:
    results, data = subject.results, subject.data
    kind, what = ("residuals", "residuals") if data.task == "regression" else ("roc", "ROC curves")
    title, warning, shown = subject.title(what), not_ok_warning(runs), _shown_runs(runs)
    if shown.empty:
        reading = "No run left predictions to draw."
        sheet = empty_sheet(title, reading, warning)
    else:
        trial = int(shown["trial"].iloc[0])
        truth = data.target[results.split(subject.name, trial).test]
        fitted = {method: results.run(path) for method, path in zip(shown["method"], shown["path"], strict=True)}
        styles = method_styles(results.methods)
        reading = f"The {len(truth):,} test rows of split {trial}, with each method's chosen setting."
        if data.task == "regression":
            reading += " Darker cells hold more rows." * (len(truth) > predictions.MOST_DOTS)
            sheet = predictions.residuals_sheet(fitted, truth, data.target_name, styles, title, reading, warning)
        elif len(data.classes) == 2:
            reading += f" The positive class is {label(data.classes[1])}."
            sheet = predictions.binary_roc_sheet(fitted, truth, styles, title, reading, warning)
        else:
            reading += " Each class in the test rows against the rest." + _colours_repeat(data)
            classes, names = features.class_styles(data), labels(styles, 20)
            sheet = predictions.multiclass_roc_sheet(fitted, truth, classes, names, title, reading, warning)
    return Plate(sheet, kind, subject.caption(what, reading), subject.preprocessing, prominent=True)


def _fit_plates(subject: Subject, method: str, runs: pd.DataFrame) -> Iterator[Plate]:
    shown = _shown_runs(runs)
    if shown.empty:
        return  # the figure of predictions counts these runs
    results, chosen, warning = subject.results, shown.iloc[0], not_ok_warning(runs)
    run, style = results.run(chosen["path"]), method_styles(results.methods)[method]
    regression = subject.data.task == "regression"

    coefficients = run.details.get("coefficients", [])
    if terms := fits.clearest_terms(coefficients):
        reading = f"Split {chosen['trial']}, standardised features. Bars are ± 1.96 standard errors."
        if len(terms) < len(coefficients):
            reading += f" The {len(terms)} clearest of {counted(len(coefficients), 'term')}."
        axis = "Estimate (standard deviations of the response)" if regression else "Estimate (log odds)"
        sheet = fits.estimates_sheet(terms, style, axis, subject.title(f"estimates of {label(method)}"), reading, warning)
        yield Plate(sheet, "estimates", subject.caption(f"estimates of {method}", reading), subject.preprocessing, method)

    if len(run.arrays.get("history", [])):
        same_split = runs[(runs["trial"] == chosen["trial"]) & (runs["status"] == "ok")]
        settings = {name: results.run(path) for name, path in zip(same_split["setting"], same_split["path"], strict=True)}
        reading = f"Split {chosen['trial']}. A marker shows the smooth's minimum; the scale is cut to the losses near it."
        loss = f"Validation RMSE ({label(subject.data.target_name, 18)})" if regression else "Validation cross-entropy (nats)"
        title = subject.title(f"loss history of {label(method)}")
        sheet = fits.history_sheet(settings, chosen["setting"], style, loss, title, reading, warning)
        yield Plate(sheet, "history", subject.caption(f"loss history of {method}", reading), subject.preprocessing, method)
