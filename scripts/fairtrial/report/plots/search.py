"""A random search: each method's score as its budget grows, and below it the verdicts at those budgets."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fairtrial.report.plots.axes import fit_scale, spans_decades
from fairtrial.report.plots.rows import BELOW, draw_key, key_height, left_margin, name_rows, row_axes
from fairtrial.report.plots.sheet import MARGIN, Sheet
from fairtrial.report.plots.text import label, labels
from fairtrial.report.style import MUTED, MethodStyle
from fairtrial.stats.metrics import Measure

BUDGETS = {"draws": "Draws", "seconds": "CPU seconds a trial"}
SYMBOLS = {"better": "▲", "worse": "▼", "equivalent": "=", "undecided": "?"}
COLOURS = {"better": "#06436F", "worse": "#B34A00", "equivalent": "#222222", "undecided": MUTED}
WIDTH, HEIGHT, GAP, ROW, ABOVE_STRIP = 3.3, 2.0, 0.3, 0.19, 0.5


def search_sheet(
    curves: pd.DataFrame,
    verdicts: pd.DataFrame,
    subject: str,
    measure: Measure,
    styles: dict[str, MethodStyle],
    *headings: str,
) -> Sheet:
    """`verdicts` are of `subject`, each against a `rival`. In `curves`, a method without draws has one row."""
    names, rivals = labels(styles, 20), sorted(set(verdicts["rival"]))
    left = max(left_margin([names[rival] for rival in rivals]), 0.8)
    width = left + 2 * WIDTH + GAP + MARGIN
    key = {names[method]: styles[method] for method in sorted(set(curves["method"]))}
    top = key_height(list(key), width) + 0.05
    strip = ABOVE_STRIP + ROW * len(rivals) + 0.15 if rivals else 0
    sheet = Sheet(width, top + HEIGHT + BELOW + strip - 0.2 * bool(rivals), *headings)
    draw_key(sheet, key)
    scores = curves["score"].to_numpy(float)
    for turn, (by, axis) in enumerate(BUDGETS.items()):
        x, own = left + turn * (WIDTH + GAP), verdicts[verdicts["by"] == by]
        budgets = np.concatenate([curves[by].to_numpy(float), own["budget"].to_numpy(float)])
        log = spans_decades(budgets[~np.isnan(budgets)], 12 if by == "draws" else 1)
        axes = sheet.axes(x, top, WIDTH, HEIGHT, axis + ", log scale" * log, label(measure.axis, 26) * (not turn))
        axes.yaxis.set_label_coords(-0.56 / WIDTH, 0.5)
        fit_scale(axes, "x", budgets, log, pad=0.05, ticks=5)
        if by == "draws" and not log:
            axes.set_xticks(range(1, int(np.nanmax(budgets)) + 1))
        fit_scale(axes, "y", scores, measure.relative and spans_decades(scores, 20), pad=0.08, ticks=5)
        axes.tick_params(labelleft=not turn)
        axes.grid(axis="y")
        _draw_curves(axes, curves, by, styles)
        if rivals:
            below = row_axes(sheet, x, top + HEIGHT + BELOW + 0.3, WIDTH, len(rivals), "", ROW)
            below.set(xscale=axes.get_xscale(), xlim=axes.get_xlim())
            below.set_axis_off()
            _draw_verdicts(below, own, rivals)
            name_rows(below, [] if turn else [names[rival] for rival in rivals])
            sheet.text(x, top + HEIGHT + BELOW + 0.22, f"{names[subject]} against each, at equal {by}", size=8.5)
    return sheet


def _draw_curves(axes: Axes, curves: pd.DataFrame, by: str, styles: dict[str, MethodStyle]) -> None:
    for method, own in curves.groupby("method"):
        style = styles[str(method)]
        look: dict[str, Any] = {"color": style.colour, "linestyle": style.line, "linewidth": 1.2, "gid": by}
        if own[by].isna().all():
            axes.axhline(own["score"].iloc[0], **look)
        else:
            marks: dict[str, Any] = {"marker": style.marker, "markersize": 4, "markevery": -(-len(own) // 20)}
            axes.plot(own[by], own["score"], drawstyle="steps-post", **marks, **look)


def _draw_verdicts(axes: Axes, verdicts: pd.DataFrame, rivals: list[str]) -> None:
    for row in verdicts.itertuples():
        look: dict[str, Any] = {
            "color": COLOURS[row.verdict],
            "ha": "center",
            "va": "center",
            "size": 8.5,
            "gid": "verdict",
        }
        axes.text(row.budget, rivals.index(row.rival), SYMBOLS[row.verdict], backgroundcolor="white", **look)
