"""What effort buys: epochs saved against error lost, and the score against the settings tried."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fairtrial.report.plots.axes import CurveEnd, finite, fit_scale, label_ends, label_points, room_for_labels
from fairtrial.report.plots.sheet import Sheet
from fairtrial.report.plots.text import labels, number
from fairtrial.report.style import MUTED, MethodStyle

FAMILIES = {
    "GL": MethodStyle("#004488", "-", "o"),
    "PQ": MethodStyle("#BB5566", "-", "s"),
    "UP": MethodStyle("#997700", "-", "^"),
}


def _fit_percentages(axes: Axes, values: np.ndarray) -> None:
    """A y-axis that holds 0, on which one large loss does not flatten the small ones."""
    known = np.append(finite(values), 0)
    if known.max() <= 4:
        fit_scale(axes, "y", known, pad=0.08)
        return
    ticks = [step * 10.0**power for power in range(int(np.log10(known.max())) + 2) for step in (1, 3)]
    ticks = ticks[:: 1 if len(ticks) <= 10 else 2 * -(-len(ticks) // 16)]
    ticks = [*(-tick for tick in ticks), 0, *ticks]
    axes.set_yscale("symlog", linthresh=1, linscale=0.8)
    axes.set_yticks(ticks, map(number, ticks))
    axes.set(ylim=(1.5 * known.min() - 0.25, 1.6 * known.max()), ylabel=f"{axes.get_ylabel()}, log beyond 1")
    axes.minorticks_off()


def stopping_sheet(rules: pd.DataFrame, *headings: str) -> Sheet:
    """A point for each row of `Analysis.stopping_rules`, joined within its family."""
    sheet = Sheet(7.9, 3.9, *headings)
    spent, lost = 100 * rules["epochs_share"].to_numpy(), 100 * rules["error_lost_share"].to_numpy()
    axes = sheet.axes(0.7, 0.1, 4.9, 3.3, "Epochs spent (% of the whole run)", "Test error lost (%)")
    fit_scale(axes, "x", [0, 100], pad=0.04)
    _fit_percentages(axes, lost)
    axes.grid(axis="y")
    axes.axhline(0, color=MUTED, linewidth=0.8)
    for family, style in FAMILIES.items():
        own = (rules["family"] == family).to_numpy()
        axes.plot(spent[own], lost[own], color=style.colour, marker=style.marker, markersize=5, lw=0.8, gid=family)
    colours = [FAMILIES[family].colour for family in rules["family"]]
    label_points(axes, np.column_stack([spent, lost]), rules["rule"].tolist(), colours)

    sheet.text(5.9, 0.22, "Rule", size=8.5, weight="bold")
    sheet.text(7.75, 0.22, "Never fired in", size=8.5, weight="bold", ha="right")
    for row, (rule, colour) in enumerate(zip(rules.itertuples(), colours, strict=True)):
        down = 0.45 + 0.21 * row
        sheet.text(5.9, down, rule.rule, size=8.5, color=colour)
        sheet.text(7.75, down, f"{rule.never_fired:,} of {rule.runs - rule.unscored:,}", size=8.5, ha="right")
    return sheet


def tuning_sheet(
    curves: dict[str, np.ndarray], styles: dict[str, MethodStyle], axis: str, is_percent: bool, *headings: str
) -> Sheet:
    """Each method's value after trying 1, 2, … settings."""
    names = labels(styles)
    height, most = max(3.0, 0.24 * len(curves)), max(map(len, curves.values()))
    sheet = Sheet(5.2 + room_for_labels([names[method] for method in curves]), height + 0.6, *headings)
    axes = sheet.axes(0.8, 0.1, 4.4, height, "Settings tried", axis)
    axes.yaxis.set_label_coords(-0.58 / 4.4, 0.5)
    fit_scale(axes, "x", [1, most], pad=0.03)
    axes.set_xticks(range(1, most + 1, -(-most // 12)))
    if is_percent:
        _fit_percentages(axes, np.concatenate(list(curves.values())))
    else:
        fit_scale(axes, "y", np.concatenate(list(curves.values())), pad=0.06)
    axes.grid(axis="y")
    ends = []
    for method, curve in curves.items():
        style, tried = styles[method], np.arange(1, len(curve) + 1)
        axes.plot(tried, curve, color=style.colour, ls=style.line, marker=style.marker, ms=4.5, lw=1.2, gid="method")
        last = np.flatnonzero(np.isfinite(curve))[-1]
        ends.append(CurveEnd(names[method], tried[last], curve[last], style))
    label_ends(axes, ends)
    return sheet
