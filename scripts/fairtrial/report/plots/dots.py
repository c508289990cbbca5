"""Values by dataset, in panels side by side that share their rows and their scale."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fairtrial.report.plots.axes import finite, fit_scale
from fairtrial.report.plots.rows import BELOW, ROW, draw_key, key_height, left_margin, name_rows, note_rows, row_axes
from fairtrial.report.plots.sheet import MARGIN, Sheet
from fairtrial.report.plots.text import inches
from fairtrial.report.style import MUTED, MethodStyle

# Scores and their differences are drawn within ±1: one R² of −1000 must not flatten all the rest.
SCORE_LIMIT = 1.0
HEADING = 0.26


@dataclass(frozen=True)
class Series:
    name: str  # in the key; "" for none
    style: MethodStyle
    values: np.ndarray  # one a row; NaN for none
    interval: tuple[np.ndarray, np.ndarray] | None = None


@dataclass(frozen=True)
class Panel:
    heading: str
    axis: str
    series: list[Series]
    notes: list[str] = field(default_factory=list)  # one a row


def dots_sheet(
    rows: list[str], panels: list[Panel], faults: list[str], scale: str, title: str, subtitle: str, warning: str = ""
) -> Sheet:
    """`scale` is "score" (within ±1), "difference" (which marks zero), "any" or "log". `faults` are by row."""
    limit = np.inf if scale in ("log", "any") else SCORE_LIMIT
    series = [one for panel in panels for one in panel.series]
    if any((np.abs(one.values) > limit).any() for one in series):
        subtitle += f" A hollow marker stands for a value beyond ±{limit:g}."
    values = finite(np.concatenate([one.values for one in series]))
    ends = finite(np.concatenate([[], *(end for one in series for end in one.interval or ())]))
    # With few splits some intervals are vast, and would hide the values.
    reach = min(limit, max(3 * np.abs(values).max(initial=0), np.median(np.abs(ends)) if ends.size else 0))
    if (np.abs(ends) > reach).any():
        subtitle += " A bar that touches the edge goes on beyond it."
    spanned = np.concatenate([values.clip(-limit, limit), ends.clip(-reach, reach), [0] * (scale == "difference")])

    key = {one.name: one.style for one in series if one.name}
    left, plot_width = left_margin(rows), 3.0 if len(panels) > 1 else 4.6
    widths = [plot_width + inches(panel.notes, 8) + 0.25 for panel in panels]
    width = left + sum(widths) + inches(faults, 8) + MARGIN
    row = max(ROW, 0.06 * max(len(panel.series) for panel in panels) + 0.1)
    top = key_height(list(key), width) + HEADING
    sheet = Sheet(width, top + row * len(rows) + BELOW, title, subtitle, warning)
    if key:
        draw_key(sheet, key)
    for turn, panel in enumerate(panels):
        axes = row_axes(sheet, left + sum(widths[:turn]), top, plot_width, len(rows), panel.axis, row)
        axes.set_title(panel.heading)
        fit_scale(axes, "x", spanned, scale == "log", ticks=6)
        if scale == "difference":
            axes.axvline(0, color=MUTED, linewidth=0.8)
        _draw_series(axes, panel.series, limit)
        note_rows(axes, panel.notes)
        if turn == 0:
            name_rows(axes, rows)
    note_rows(axes, faults, inches(panels[-1].notes, 8) + 0.1, warning=True)
    return sheet


def _draw_series(axes: Axes, series: list[Series], limit: float) -> None:
    for turn, one in enumerate(series):
        # Each series has its own height within the row, so that equal values do not hide each other.
        y = np.arange(len(one.values)) + 0.6 * ((turn + 0.5) / len(series) - 0.5)
        marks: dict[str, Any] = {
            "marker": one.style.marker,
            "color": one.style.colour,
            "markersize": 4.5,
            "linestyle": "",
        }
        beyond = np.abs(one.values) > limit
        if one.interval is not None:
            axes.hlines(y, *one.interval, color=one.style.colour, linewidth=1.1, gid="intervals")
        axes.plot(np.where(beyond, np.nan, one.values), y, gid="values", **marks)
        if beyond.any():
            axes.plot(one.values[beyond].clip(-limit, limit), y[beyond], markerfacecolor="white", gid="beyond", **marks)
