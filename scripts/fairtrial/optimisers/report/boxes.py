"""Box plots of an optimiser study: the five numbers, and their picture."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba

from fairtrial.optimisers.report.units import WORK_AXIS, epoch_axis, error_axis
from fairtrial.optimisers.results import OptimiserResults
from fairtrial.report.plots.axes import finite, fit_scale, spans_decades
from fairtrial.report.plots.plate import not_ok
from fairtrial.report.plots.rows import BELOW, ROW, left_margin, name_rows, note_rows, row_axes
from fairtrial.report.plots.sheet import MARGIN, Sheet
from fairtrial.report.plots.text import inches, labels, number
from fairtrial.report.style import MethodStyle

# By column of runs.csv: the figure's title.
MEASURES = {
    "test_error": "test error at the lowest validation error",
    "validation_error": "lowest validation error",
    "best_epoch": "epoch of the lowest validation error",
    "stop_epoch": "epoch at which the stopping rule fired",
    "seconds": "time to the lowest validation error",
    "work": "work to the lowest validation error",
}
ENGINES = {"compiled": "Compiled", "python": "Plain Python: not comparable with compiled seconds", "": "No result"}
OFF_SCALE = "A box or whisker with no end runs off the scale."
PLOT_WIDTH = 4.2
GROUP_HEADING = 0.26


@dataclass(frozen=True)
class Box:
    method: str
    engine: str  # set only for seconds, which cannot be compared across engines
    five: tuple[float, ...]  # minimum, quartiles and maximum; empty where no trial has the measure
    note: str  # the trials that are not ok, or that have no value


def axis_of(measure: str, results: OptimiserResults, dataset: str) -> str:
    if measure.endswith("_error"):
        return error_axis(results.measure_on(dataset), measure.removesuffix("_error"))
    return {"seconds": "Seconds", "work": WORK_AXIS}.get(measure, epoch_axis(results.study))


def boxes_of(chosen: pd.DataFrame, measure: str) -> list[Box]:
    """A box for each method's selected runs, lowest median first; for seconds, within each engine."""
    table = chosen.reindex(columns=["method", "status", "engine", "validation_error"])
    values = chosen.reindex(columns=[measure])[measure].to_numpy(float)
    # A failed run has seconds too, but they are the time until it broke.
    has_score = table["validation_error"].notna().to_numpy()
    engines = table["engine"].to_numpy() if measure == "seconds" else np.full(len(table), "")
    faults = {method: not_ok(own) for method, own in table[table["status"] != "ok"].groupby("method")}
    boxes = []
    for method, rows in sorted(table.groupby("method").indices.items()):
        scored, notes = rows[has_score[rows]], [faults.get(method, "")]
        if measure == "stop_epoch" and (unfired := np.isnan(values[scored]).sum()):
            notes.append(f"{unfired} never fired")
        for engine in sorted(set(engines[scored])) or [""]:
            own = finite(values[scored[engines[scored] == engine]])
            five = tuple(np.quantile(own, [0, 0.25, 0.5, 0.75, 1]).tolist()) if own.size else ()
            boxes.append(Box(str(method), str(engine), five, ", ".join(filter(None, notes))))
    return sorted(boxes, key=lambda box: (list(ENGINES).index(box.engine), box.five[2] if box.five else np.inf))


def engine_groups(boxes: list[Box]) -> dict[str, list[Box]]:
    """The boxes that may share an axis, under their heading. With one engine there is one group, unheaded."""
    if len({box.engine for box in boxes} - {""}) < 2:
        return {"": boxes}
    return {ENGINES[engine]: list(group) for engine, group in groupby(boxes, key=lambda box: box.engine)}


def scale_of(boxes: list[Box]) -> tuple[list[float], bool]:
    """The range to show, and whether it is logarithmic. A lone minimum near zero must not squeeze the boxes."""
    fives = np.array([box.five for box in boxes if box.five])
    if not fives.size:
        return [], False
    low, high = float(fives.min()), float(fives.max())
    if low > 0 and spans_decades(fives[:, 2:], 12):
        return [max(low, fives[:, 2].min() / 30), high], True
    return [low, high], False


def off_scale(boxes: list[Box]) -> list[Box]:
    """Those of one axis whose minimum lies beyond its left end."""
    return [box for box in boxes if box.five and box.five[0] < scale_of(boxes)[0][0]]


def box_sheet(boxes: list[Box], styles: dict[str, MethodStyle], axis: str, title: str, subtitle: str) -> Sheet:
    names = labels(styles)
    groups = engine_groups(boxes)
    if any(map(off_scale, groups.values())):
        subtitle += f" {OFF_SCALE}"
    left = left_margin([names[box.method] for box in boxes])
    medians = {box: number(box.five[2]) if box.five else "none" for box in boxes}
    median_width = inches(medians.values(), 8) + 0.12
    width = left + PLOT_WIDTH + 0.1 + median_width + inches((box.note for box in boxes), 8) + MARGIN
    heading = GROUP_HEADING if len(groups) > 1 else 0.08
    sheet = Sheet(width, ROW * len(boxes) + (heading + BELOW) * len(groups), title, subtitle)
    down = 0.0
    for name, group in groups.items():
        span, log = scale_of(group)
        axes = row_axes(sheet, left, down + heading, PLOT_WIDTH, len(group), axis + ", log scale" * log)
        sheet.text(MARGIN, down + heading - 0.06, name, weight="bold", size=8.5)
        fit_scale(axes, "x", span, log)
        if not any(box.five for box in group):
            axes.xaxis.set_visible(False)
        _draw_boxes(axes, group, styles)
        name_rows(axes, [names[box.method] for box in group])
        note_rows(axes, [medians[box] for box in group])
        note_rows(axes, [box.note for box in group], median_width, warning=True)
        down += heading + ROW * len(group) + BELOW
    return sheet


def _draw_boxes(axes: Axes, boxes: list[Box], styles: dict[str, MethodStyle]) -> None:
    bodies, whiskers, medians, colours = [], [], [], []
    for row, box in enumerate(boxes):
        if box.five:
            low, q1, median, q3, high = box.five
            bodies.append([(q1, row - 0.3), (q3, row - 0.3), (q3, row + 0.3), (q1, row + 0.3)])
            for end, edge in ((low, q1), (high, q3)):
                whiskers.append([(end, row - 0.15), (end, row + 0.15), (end, row), (edge, row)])
            medians.append([(median, row - 0.34), (median, row + 0.34)])
            colours.append(styles[box.method].colour)
    faces = [to_rgba(colour, 0.3) for colour in colours]
    axes.add_collection(PolyCollection(bodies, facecolors=faces, edgecolors=colours, linewidths=0.9), autolim=False)
    axes.add_collection(LineCollection(whiskers, colors=np.repeat(colours, 2).tolist(), linewidths=0.9), autolim=False)
    axes.add_collection(LineCollection(medians, colors=colours, linewidths=2.2), autolim=False)
