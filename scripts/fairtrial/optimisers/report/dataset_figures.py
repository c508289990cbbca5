"""The figures of one dataset in an optimiser study."""

from collections.abc import Iterator

import pandas as pd

from fairtrial.optimisers.report.boxes import MEASURES, axis_of, box_sheet, boxes_of
from fairtrial.optimisers.report.curves import (
    ERRORS,
    Average,
    Clock,
    aligned,
    errors_sheet,
    has_curves,
    medians_sheet,
    stopping_cut,
    summarise,
)
from fairtrial.optimisers.report.units import counts_work, error_axis
from fairtrial.optimisers.results import OptimiserResults
from fairtrial.report.plots.plate import Plate, not_ok_warning
from fairtrial.report.plots.sheet import empty_sheet
from fairtrial.report.plots.text import cell_name, number
from fairtrial.report.style import method_styles
from fairtrial.store.layout import Run
from fairtrial.wording import count

AVERAGES: dict[Average, str] = {"mean": "Mean and standard deviation", "median": "Median and quartiles"}
NO_CURVES = "No trial left a curve to draw."


def optimiser_plates(results: OptimiserResults, dataset: str, runs: pd.DataFrame) -> Iterator[Plate]:
    for architecture, own in runs.groupby("architecture"):
        yield from _box_plates(results, dataset, str(architecture), own)
        yield from _curve_plates(results, dataset, str(architecture), own)


def _box_plates(results: OptimiserResults, dataset: str, architecture: str, runs: pd.DataFrame) -> Iterator[Plate]:
    chosen = runs[runs["selected"]]
    trials = count(chosen["trial"].nunique(), "trial")
    for measure, title in MEASURES.items():
        axis = axis_of(measure, results, dataset)
        among = f"{trials}, less those where it never did" if measure == "stop_epoch" else trials
        reading = f"Minimum, quartiles and maximum of {among}; the median on the right."
        heading = f"{cell_name(dataset, architecture)}: {title}"
        sheet = box_sheet(boxes_of(chosen, measure), method_styles(results.methods), axis, heading, reading)
        yield Plate(sheet, "box", architecture, prominent=measure == "test_error", part=measure)


def _curve_plates(results: OptimiserResults, dataset: str, architecture: str, runs: pd.DataFrame) -> Iterator[Plate]:
    clock: Clock = "work" if counts_work(results.study) else "epoch"
    # An epoch costs a population far more than a gradient method, so a study by epochs is shown by work as well.
    medians: dict[Clock, dict] = {clock: {}, "work": {}}
    measure = results.measure_on(dataset)
    for name, own in runs.groupby("method"):
        method = str(name)
        trials = [run for run in map(results.run, own.loc[own["selected"], "path"]) if has_curves(run)]
        for against, by_method in medians.items():
            if trials:
                by_method[method] = summarise(*aligned(trials, "validation", against), "median")
        yield from _method_plates(
            dataset, architecture, method, trials, clock, error_axis(measure), not_ok_warning(own)
        )
    for against, by_method in medians.items():
        title = f"{cell_name(dataset, architecture)}: all algorithms, by {against}"
        reading = "The median over trials, averaged over short stretches. A trial that has ended keeps its last error."
        warning = not_ok_warning(runs)
        if by_method:
            axis = error_axis(measure, "median validation")
            sheet = medians_sheet(by_method, method_styles(results.methods), against, axis, title, reading, warning)
        else:
            sheet = empty_sheet(title, NO_CURVES, warning)
        yield Plate(sheet, "medians", architecture, prominent=against == clock, part=against)


def _method_plates(
    dataset: str, architecture: str, method: str, trials: list[Run], clock: Clock, axis: str, warning: str
) -> Iterator[Plate]:
    title = f"{cell_name(dataset, architecture)}: {method}"
    if not trials:
        for average in AVERAGES:
            sheet = empty_sheet(title, NO_CURVES, warning)
            yield Plate(sheet, f"curves-{average}", architecture, method)
        return
    cut = stopping_cut(trials, clock)
    errors = {error: aligned(trials, error, clock, cut) for error in ERRORS}
    unfired = sum(run.figures.get("stop_epoch") is None for run in trials)
    ending = f"up to {clock} {number(cut)}, the upper quartile of the stops"
    ending += f" ({unfired} never fired, counted at the cap)." if unfired else "."
    if any(run.arrays[clock][-1] < errors["validation"][0][-1] for run in trials):
        ending += " A trial that has ended keeps its last error."
    for average, words in AVERAGES.items():
        reading = f"{words} of {count(len(trials), 'trial')}, {ending}"
        summaries = {error: summarise(x, values, average) for error, (x, values) in errors.items()}
        sheet = errors_sheet(summaries, clock, cut, axis, title, reading, warning)
        yield Plate(sheet, f"curves-{average}", architecture, method)
