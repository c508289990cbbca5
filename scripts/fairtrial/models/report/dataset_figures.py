"""The figures of one dataset in a model study."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairtrial.models.report import features, fits, predictions
from fairtrial.models.report.chances import chance_plates
from fairtrial.models.results import ModelResults
from fairtrial.report.plots.plate import Plate, not_ok_warning
from fairtrial.report.plots.sheet import empty_sheet
from fairtrial.report.plots.text import label, labels
from fairtrial.report.style import CLASS_COLOURS, method_styles
from fairtrial.store.layout import Run
from fairtrial.tables.dataset import Dataset
from fairtrial.wording import count

FEATURES_A_PAGE = features.COLUMNS * features.ROWS
WIDE = 120  # features; of a table with more, only the strongest are drawn
OF_A_WIDE_TABLE = 60
MOST_HISTORIES = 20


@dataclass(frozen=True)
class Subject:
    results: ModelResults
    name: str
    data: Dataset
    preprocessing: str

    def title(self, what: str) -> str:
        return f"{self.name}, preprocessing {self.preprocessing}: {what}"


def model_plates(results: ModelResults, dataset: str, runs: pd.DataFrame) -> Iterator[Plate]:
    data = results.dataset(dataset)
    yield from feature_plates(dataset, data, results.split(dataset, 0).train)
    if data.task == "classification":
        yield from chance_plates(results, dataset, runs)
    for preprocessing, own in runs.groupby("preprocessing"):
        subject = Subject(results, dataset, data, str(preprocessing))
        yield _prediction_plate(subject, own)
        for method, of_method in own.groupby("method"):
            yield from _fit_plates(subject, str(method), of_method)


def feature_plates(name: str, data: Dataset, rows: np.ndarray) -> Iterator[Plate]:
    order = features.by_association(data, rows)
    shown = order if len(order) <= WIDE else order[:OF_A_WIDE_TABLE]
    reading = f"The {len(rows):,} training rows of split 0, before preprocessing; the strongest association first. "
    if data.task == "regression":
        reading += "Darker cells hold more rows, and the line is the mean response."
    else:
        reading += "A line is one class's histogram." + _colours_repeat(data)
    if len(shown) < len(order):
        reading += f" The weakest {len(order) - len(shown):,} features are not drawn."
    for page, start in enumerate(range(0, len(shown), FEATURES_A_PAGE), 1):
        columns = shown[start : start + FEATURES_A_PAGE]
        which = (
            f"features {start + 1}–{start + len(columns)} of {len(order)}"
            if len(columns) < len(order)
            else "each feature"
        )
        title = f"{name}: {which} against {data.target_name}"
        sheet = features.features_sheet(data, rows, columns, title, reading)
        yield Plate(sheet, "features", prominent=page == 1, part=str(page))


def _colours_repeat(data: Dataset) -> str:
    colours, classes = len(CLASS_COLOURS), len(data.classes)
    return f" Colours repeat after {colours} of the {classes} classes." if classes > colours else ""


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
            measure = results.measure_of(shown)
            scores = {row.method: f"{label(measure.short, 12)} {measure.text(row.score)}" for row in shown.itertuples()}
            sheet = predictions.residuals_sheet(
                fitted, truth, data.target_name, styles, title, reading, warning, scores=scores
            )
        elif len(data.classes) == 2:
            positive = results.judge_of(subject.name).positive or 0
            reading += f" The positive class is {label(data.classes[positive])}."
            sheet = predictions.binary_roc_sheet(fitted, truth, styles, title, reading, warning, positive=positive)
        else:
            reading += " Each class in the test rows against the rest." + _colours_repeat(data)
            classes, names = features.class_styles(data), labels(styles, 20)
            sheet = predictions.multiclass_roc_sheet(fitted, truth, classes, names, title, reading, warning)
    return Plate(sheet, kind, subject.preprocessing, prominent=True)


def _fit_plates(subject: Subject, method: str, runs: pd.DataFrame) -> Iterator[Plate]:
    shown = _shown_runs(runs)
    if shown.empty:
        return  # the figure of predictions counts these runs
    run = subject.results.run(shown["path"].iloc[0])
    if fits.terms_of(run):
        yield _estimates_plate(subject, method, run, not_ok_warning(runs))
    if len(run.arrays.get("history", [])):
        yield _history_plate(subject, method, shown.iloc[0], runs)


def _estimates_plate(subject: Subject, method: str, run: Run, warning: str) -> Plate:
    every = fits.terms_of(run)
    terms, style = fits.clearest_terms(every), method_styles(subject.results.methods)[method]
    has_errors = any(term["standard_error"] is not None for term in terms)
    reading = f"Split {run.labels['trial']}, standardised features."
    if run.details.get("separable"):
        reading += " The classes can be separated perfectly, so the estimates' size means little."
    reading += " Bars are ± 1.96 standard errors." if has_errors else " They have no standard errors."
    if len(terms) < len(every):
        reading += f" The {len(terms)} {'clearest' if has_errors else 'largest'} of {count(len(every), 'term')}."
    unit = "standard deviations of the response" if subject.data.task == "regression" else "log odds"
    title = subject.title(f"estimates of {method}")
    sheet = fits.estimates_sheet(terms, style, f"Estimate ({unit})", title, reading, warning)
    return Plate(sheet, "estimates", subject.preprocessing, method)


def _history_plate(subject: Subject, method: str, chosen: pd.Series, runs: pd.DataFrame) -> Plate:
    results, data = subject.results, subject.data
    same_split = runs[(runs["trial"] == chosen["trial"]) & (runs["status"] == "ok")]
    # A draw's label is too long to read here; the page's table of settings has it.
    best = same_split.sort_values(["selected", "cost"], ascending=[False, True])[:MOST_HISTORIES].sort_index()
    if drawn := bool(results.study.methods[method].ranges):
        best = best.sort_values("draw")
    names = {row.setting: f"draw {row.draw:.0f}" if drawn else row.setting for row in best.itertuples()}
    settings = {names[row.setting]: results.run(row.path) for row in best.itertuples()}
    settings = {name: run for name, run in settings.items() if len(run.arrays.get("history", []))}
    reading = f"Split {chosen['trial']}. A marker shows the smooth's minimum; the scale is cut to the losses near it."
    reading += f" The best {len(best)} of {len(same_split):,} settings are drawn." * (len(best) < len(same_split))
    loss = f"RMSE ({label(data.target_name, 18)})" if data.task == "regression" else "cross-entropy (nats)"
    headings = subject.title(f"loss history of {method}"), reading, not_ok_warning(runs)
    style = method_styles(results.methods)[method]
    sheet = fits.history_sheet(settings, names[chosen["setting"]], style, f"Validation {loss}", *headings)
    return Plate(sheet, "history", subject.preprocessing, method)
