"""Error curves of an optimiser study, summarised over trials."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fairtrial.optimisers.matching import spent_by_look
from fairtrial.optimisers.report.units import WORK_AXIS
from fairtrial.report.plots.axes import (
    CurveEnd,
    band,
    calm,
    finite,
    fit_scale,
    label_ends,
    room_for_labels,
    spans_decades,
    thin,
)
from fairtrial.report.plots.sheet import Sheet
from fairtrial.report.plots.text import labels, number
from fairtrial.report.style import MethodStyle
from fairtrial.store.layout import Run

Clock = Literal["epoch", "work"]
Average = Literal["mean", "median"]

CLOCK_AXES = {"epoch": "Epochs", "work": WORK_AXIS}
ERRORS = {
    "training": MethodStyle("#777777", "-", "s"),
    "validation": MethodStyle("#004488", "-", "o"),
    "test": MethodStyle("#CC6600", "-", "^"),
}


@dataclass(frozen=True)
class Summary:
    x: np.ndarray
    centre: np.ndarray
    low: np.ndarray
    high: np.ndarray


def has_curves(run: Run) -> bool:
    return bool(finite(run.arrays.get("validation_error", [])).size)


def aligned(runs: list[Run], error: str, clock: Clock, until: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
    """The looks of the longest trial, and each trial's latest error at those (trials x looks).

    A trial that has ended keeps its last error. Were it dropped, the average would jump as the worst trials left.
    """
    curves = []
    for run in runs:
        errors = run.arrays[f"{error}_error"].astype(float)
        known = np.isfinite(errors)
        if known.any():
            curves.append((spent_by_look(run, clock)[known], errors[known]))
    if not curves:
        return np.empty(0), np.empty((1, 0))
    looks = max((x for x, _ in curves), key=lambda x: x[-1])
    looks = looks[looks >= max(x[0] for x, _ in curves)]
    looks = looks[: max(1, np.searchsorted(looks, until, side="right"))]
    return looks, np.array([y[np.searchsorted(x, looks, side="right") - 1] for x, y in curves])


def summarise(x: np.ndarray, errors: np.ndarray, average: Average) -> Summary:
    """The mean with one standard deviation either side, or the median with the quartiles."""
    if average == "median":
        # Quantiles of sorted rows, by the usual linear rule; np.quantile is several times slower on this shape.
        ordered, places = np.sort(errors, axis=0), np.array([0.5, 0.25, 0.75]) * (len(errors) - 1)
        below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
        return Summary(x, *(below + (places % 1)[:, None] * (above - below)))
    mean = errors.mean(axis=0)
    deviation = errors.std(axis=0, ddof=1 if len(errors) > 1 else 0)
    return Summary(x, mean, mean - deviation, mean + deviation)


def stopping_cut(runs: list[Run], clock: Clock) -> float:
    """The upper quartile of the trials' stops. One whose rule never fired counts as its cap."""
    stops = []
    for run in runs:
        stop, cap = run.figures.get("stop_epoch"), run.figures.get("epoch_cap")
        if clock == "epoch":
            stops.append(stop if stop is not None else cap or run.arrays["epoch"][-1])
        else:
            stops.append(np.interp(np.inf if stop is None else stop, run.arrays["epoch"], spent_by_look(run)))
    return float(np.quantile(stops, 0.75))


def errors_sheet(summaries: dict[str, Summary], clock: Clock, cut: float, axis: str, *headings: str) -> Sheet:
    """Training, validation and test error of one algorithm."""
    summaries = {error: summary for error, summary in summaries.items() if summary.x.size}
    title, reading, warning = headings
    centres = np.concatenate([summary.centre for summary in summaries.values()])
    # A training error that vanishes must not flatten the other two.
    validation = summaries["validation"].centre
    if centres.min() < (least := max(np.median(validation) / 100, validation[0] / 1e5)):
        reading += f" Errors below {number(least, 2)} are off the scale."
        centres = centres.clip(min=least)
    sheet = Sheet(5.4, 2.85, title, reading, warning)
    log = spans_decades(centres, 4)
    axes = sheet.axes(0.7, 0.1, 3.6, 2.25, CLOCK_AXES[clock], axis + ", log scale" * log)
    edges = np.concatenate([edge for summary in summaries.values() for edge in (summary.low, summary.high)])
    # A band may reach below zero or far above its curve; it must not flatten the curves.
    reach = edges.clip(max(0.6 * centres.min(), least), 1.5 * centres.max())
    fit_scale(axes, "x", [0, max(cut, summaries["validation"].x[-1])], pad=0)
    fit_scale(axes, "y", np.concatenate([centres, reach]), log)
    axes.grid(axis="y")
    floor, ceiling = axes.get_ylim()
    ends = []
    for error, summary in summaries.items():
        style = ERRORS[error]
        band(axes, summary.x, summary.low.clip(floor, ceiling), summary.high.clip(floor, ceiling), style.colour)
        x, y = thin(summary.x, summary.centre.clip(min=floor))
        marks: dict[str, Any] = {"marker": style.marker, "markevery": [-1], "markersize": 3}
        axes.plot(x, y, color=style.colour, linewidth=1.0, gid=error, **marks)
        ends.append(CurveEnd(error, x[-1], y[-1], style))
    label_ends(axes, ends)
    return sheet


def medians_sheet(
    medians: dict[str, Summary], styles: dict[str, MethodStyle], clock: Clock, axis: str, *headings: str
) -> Sheet:
    """Every algorithm's median validation error. Both scales are logarithmic where the range calls for it."""
    names, (title, reading, warning) = labels(styles), headings
    height = max(3.6, 0.18 * len(medians))
    every_x = np.concatenate([summary.x for summary in medians.values()])
    every_y = np.concatenate([summary.centre for summary in medians.values()])
    # Neither the steep start nor a method that runs away or reaches zero may flatten the part where they differ.
    firsts, lowests = np.array([(summary.centre[0], summary.centre.min()) for summary in medians.values()]).T
    floor, ceiling = np.median(lowests) / 100, min(10 * np.median(firsts), 4 * lowests.max())
    if every_y.max() > ceiling > 0:
        reading += f" Errors above {number(ceiling)} are off the scale."
        every_y = every_y.clip(max=ceiling)
    if every_y.min() < floor < ceiling:
        reading += f" Errors below {number(floor)} are off the scale."
        every_y = every_y.clip(min=floor)
    width = 0.7 + 5.4 + room_for_labels([names[method] for method in medians])
    sheet = Sheet(width, height + 0.6, title, reading, warning)
    log_x, log_y = spans_decades(every_x, 30), spans_decades(every_y, 3)
    y_name = axis + ", log scale" * log_y
    axes = sheet.axes(0.7, 0.1, 5.4, height, CLOCK_AXES[clock] + ", log scale" * log_x, y_name)
    fit_scale(axes, "x", every_x, log_x, pad=0.01, ticks=8)
    fit_scale(axes, "y", every_y, log_y, ticks=8)
    axes.grid(axis="y")
    ends = []
    for turn, (method, summary) in enumerate(medians.items()):
        style = styles[method]
        x, y = calm(summary.x, summary.centre, log_x)
        # Markers are staggered between methods, so that curves that coincide can still be told apart.
        place = np.log(x) if log_x else x
        shares = (np.arange(4) + (turn + 0.5) / len(medians)) / 4
        marked = np.searchsorted(place, place[0] + shares * (place[-1] - place[0])).clip(max=len(x) - 1)
        marks: dict[str, Any] = {"marker": style.marker, "markevery": [*marked.tolist(), len(x) - 1], "markersize": 4.5}
        axes.plot(x, y, color=style.colour, linestyle=style.line, linewidth=1.3, gid=f"method-{turn}", **marks)
        ends.append(CurveEnd(names[method], x[-1], y[-1], style))
    label_ends(axes, ends)
    return sheet
