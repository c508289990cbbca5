"""What a fitted model looks like: its estimates, and its loss history."""

from typing import Any

import numpy as np

from fairtrial.report.plots.axes import CurveEnd, finite, fit_scale, label_ends, room_for_labels, thin
from fairtrial.report.plots.rows import BELOW, left_margin, name_rows, note_rows, row_axes
from fairtrial.report.plots.sheet import Sheet
from fairtrial.report.plots.text import labels, number
from fairtrial.report.style import INK, LINES, MARKERS, MUTED, MethodStyle
from fairtrial.store.layout import Run

MOST_TERMS = 30
Z_95 = 1.959964
TERM_ROW = 0.19


def terms_of(run: Run) -> list[dict[str, Any]]:
    """The run's table of estimates. A plug-in may use the same key for something else."""
    terms, fields = run.details.get("coefficients"), {"term", "estimate", "standard_error", "p"}
    if not (isinstance(terms, list) and all(isinstance(term, dict) and fields <= set(term) for term in terms)):
        return []
    return [term for term in terms if term["estimate"] is not None]


def clearest_terms(terms: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those that lie most standard errors from zero, or furthest if they have none. The largest estimate first."""

    def clarity(term: dict[str, Any]) -> tuple[float, float]:
        return abs(term["estimate"]) / (term["standard_error"] or np.inf), abs(term["estimate"])

    return sorted(sorted(terms, key=clarity, reverse=True)[:MOST_TERMS], key=lambda term: -term["estimate"])


def estimates_sheet(terms: list[dict[str, Any]], style: MethodStyle, axis: str, *headings: str) -> Sheet:
    short = labels([str(term["term"]) for term in terms], 44)
    names = [short[str(term["term"])] for term in terms]
    left = left_margin(names)
    sheet = Sheet(left + 5.9, TERM_ROW * len(terms) + 0.25 + BELOW, *headings)
    axes = row_axes(sheet, left, 0.25, 3.6, len(terms), axis, TERM_ROW)
    estimates, errors, p = (
        np.array([term[key] for term in terms], float) for key in ("estimate", "standard_error", "p")
    )
    low, high = estimates - Z_95 * errors, estimates + Z_95 * errors
    reach = 3 * np.abs(estimates).max()  # the intervals of collinear or separating terms can be vast
    fit_scale(axes, "x", np.concatenate([[0], estimates, low, high]).clip(-reach, reach))
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.hlines(range(len(terms)), low, high, color=style.colour, linewidth=1.3, gid="intervals")
    axes.plot(estimates, range(len(terms)), style.marker, color=style.colour, markersize=4, gid="estimates")
    name_rows(axes, names)
    columns = {
        "estimate": [number(round(estimate, 10)) for estimate in estimates],
        "std. error": [number(error) if np.isfinite(error) else "none" for error in errors],
        "p": ["< 0.0001" if value < 1e-4 else number(value, 2) if np.isfinite(value) else "none" for value in p],
    }
    for turn, (heading, texts) in enumerate(columns.items()):
        sheet.text(left + 3.7 + 0.75 * turn, 0.2, heading, size=8)
        note_rows(axes, texts, 0.75 * turn)
    return sheet


def history_sheet(settings: dict[str, Run], chosen: str, style: MethodStyle, loss: str, *headings: str) -> Sheet:
    """The chosen setting's history with its smooth, and beside it every setting's smooth. A dot marks each choice."""
    names = labels(settings, 40)
    texts = {setting: _setting_text(names[setting], run, setting == chosen) for setting, run in settings.items()}
    several = len(settings) > 1
    height = max(2.5, 0.17 * len(settings))
    sheet = Sheet(7.4 + room_for_labels(list(texts.values())) if several else 5.6, height + 0.8, *headings)
    run = settings[chosen]
    history, best = run.arrays["history"], run.figures["best_iteration"]
    iterations = np.arange(1.0, len(history) + 1)
    log = best < len(history) / 10  # else an early minimum would lie against the axis
    clock = "Iteration" + ", log scale" * log

    axes = sheet.axes(0.75, 0.3, 3.0 if several else 4.6, height, clock, loss)
    axes.yaxis.set_label_coords(-0.54 * axes.figure.dpi / axes.bbox.width, 0.5)
    axes.set_title(f"Chosen: iteration {best}, loss {number(run.figures['validation_loss'], 4)}")
    axes.plot(*thin(iterations, history, log), color=style.colour, alpha=0.35, linewidth=0.8, gid="history")
    axes.plot(*thin(iterations, run.arrays["smooth"], log), color=style.colour, linewidth=1.5, gid="smooth")
    axes.plot([best], [run.figures["validation_loss"]], "o", color=INK, markersize=4.5, gid="choice")
    axes.legend(axes.lines[:2], ["each iteration", "smooth"], loc="best")
    fit_scale(axes, "x", [1, len(history)], log, pad=0.01, ticks=5)
    fit_scale(axes, "y", _near_minimum([history, run.arrays["smooth"]]))
    axes.grid(axis="y")
    if not several:
        return sheet

    axes = sheet.axes(4.4, 0.3, 3.0, height, clock)
    axes.set_title("The smooth of every setting")
    defined = np.concatenate([np.flatnonzero(np.isfinite(run.arrays["smooth"])) + 1 for run in settings.values()])
    fit_scale(axes, "x", defined, log, pad=0.02, ticks=5)
    fit_scale(axes, "y", _near_minimum([run.arrays["smooth"] for run in settings.values()]))
    axes.grid(axis="y")
    ends = []
    for turn, (setting, run) in enumerate(settings.items()):
        own = MethodStyle(INK if setting == chosen else style.colour, LINES[turn % 4], MARKERS[turn % len(MARKERS)])
        smooth = run.arrays["smooth"]
        x, y = thin(np.arange(1.0, len(smooth) + 1), smooth, log)
        axes.plot(
            x, y, color=own.colour, linestyle=own.line, linewidth=1.5 if setting == chosen else 0.9, gid="setting"
        )
        axes.plot(run.figures["best_iteration"], run.figures["validation_loss"], own.marker, color=own.colour, ms=5)
        ends.append(CurveEnd(texts[setting], x[-1], y[-1], own))
    label_ends(axes, ends)
    return sheet


def _setting_text(name: str, run: Run, is_chosen: bool) -> str:
    minimum = f"{number(run.figures['validation_loss'], 4)} at {run.figures['best_iteration']}"
    return f"{name.replace(',', ', ')}: {minimum}" + " (chosen)" * is_chosen


def _near_minimum(curves: list[np.ndarray]) -> list[float]:
    """A range that leaves out the steep start, which would flatten the part where the choice is made."""
    known = [finite(curve) for curve in curves if finite(curve).size]
    low = min(curve.min() for curve in known)
    late = max(curve[min(len(curve) // 20, curve.argmin()) :].max() for curve in known)
    worst_minimum = max(curve.min() for curve in known)
    top = min(late, worst_minimum + abs(low))  # nor may a curve that runs away
    return [low, min(top + 0.3 * (top - low), max(curve.max() for curve in known))]
