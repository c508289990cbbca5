"""What effort buys: epochs saved against error lost, and the score against the settings tried."""

import numpy as np
import pandas as pd

from fairtrial.report.plots.axes import CurveEnd, fit_scale, label_ends, room_for_labels
from fairtrial.report.plots.sheet import Sheet
from fairtrial.report.plots.text import labels
from fairtrial.report.style import MUTED, MethodStyle

FAMILIES = {
    "GL": MethodStyle("#004488", "-", "o"),
    "PQ": MethodStyle("#BB5566", "-", "s"),
    "UP": MethodStyle("#997700", "-", "^"),
}


def stopping_sheet(rules: pd.DataFrame, *headings: str) -> Sheet:
    """A point for each row of `Analysis.stopping_rules`, joined within its family."""
    ends = [
        CurveEnd(
            f"{rule.rule}: never fired in {rule.never_fired:,} of {rule.runs - rule.unscored:,}",
            100 * rule.epochs_share,
            100 * rule.error_lost_share,
            FAMILIES[rule.family],
        )
        for rule in rules.itertuples()
    ]
    sheet = Sheet(5.3 + room_for_labels([end.text for end in ends]), 3.9, *headings)
    axes = sheet.axes(0.7, 0.1, 4.6, 3.3, "Epochs spent (% of the whole run)", "Test error lost (% of the whole run's)")
    fit_scale(axes, "x", [0, 100], pad=0.01)
    fit_scale(axes, "y", [0, *(end.y for end in ends)], pad=0.06)
    axes.axhline(0, color=MUTED, linewidth=0.8)
    for family, style in FAMILIES.items():
        own = [end for end in ends if end.style == style]
        x, y = [end.x for end in own], [end.y for end in own]
        axes.plot(x, y, color=style.colour, marker=style.marker, markersize=5, linewidth=1, gid=family)
    label_ends(axes, ends)
    return sheet


def tuning_sheet(curves: dict[str, np.ndarray], styles: dict[str, MethodStyle], axis: str, *headings: str) -> Sheet:
    """Each method's value after trying 1, 2, … settings."""
    names = labels(styles)
    height, most = max(2.6, 0.18 * len(curves)), max(map(len, curves.values()))
    sheet = Sheet(5.2 + room_for_labels([names[method] for method in curves]), height + 0.6, *headings)
    axes = sheet.axes(0.8, 0.1, 4.4, height, "Settings tried", axis)
    axes.yaxis.set_label_coords(-0.58 / 4.4, 0.5)
    fit_scale(axes, "x", [1, most], pad=0.03)
    axes.set_xticks(range(1, most + 1, -(-most // 12)))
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
