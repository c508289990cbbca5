"""Curves of a share that rises: targets reached against work, and performance profiles."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fairtrial.optimisers.report.units import WORK_EPOCHS_AXIS
from fairtrial.optimisers.results import OptimiserResults
from fairtrial.optimisers.targets import LAST_RATIO, LEVELS, PROBLEM, PROFILED
from fairtrial.report.plots.axes import CurveEnd, fit_scale, label_ends, room_for_labels
from fairtrial.report.plots.plate import Plate
from fairtrial.report.plots.sheet import Sheet
from fairtrial.report.plots.text import labels
from fairtrial.report.style import MUTED, MethodStyle
from fairtrial.wording import count, listing

FINEST_STEP = 0.002  # Smaller steps are joined, or a large study would overflow TeX's memory.
LUCK = "The 100% target favours a method whose validation error jitters, as one lucky dip can reach it."
UNEQUAL = "Budgets were set in epochs, so some methods could spend more work than others."
ENDED_EARLY = 0.8  # of the axis's last value


@dataclass(frozen=True)
class ShareChart:
    """What the PNG and the PGFPlots picture both draw."""

    kind: str
    level: int | None
    title: str
    reading: str
    warning: str
    x_axis: str
    y_axis: str
    curves: dict[str, tuple[np.ndarray, np.ndarray]]  # by method: where it steps, and the percentage from there on
    ends: dict[str, float] = field(default_factory=dict)  # where half of a method's runs had ended

    @property
    def name(self) -> str:
        return self.kind if self.level is None else f"{self.kind}_{self.level}"

    @property
    def span(self) -> tuple[float, float]:
        along = next(iter(self.curves.values()))[0]
        return along[0], along[-1]


def share_charts(results: OptimiserResults) -> Iterator[ShareChart]:
    analysis, targets = results.analysis, results.analysis.targets
    if analysis.targets_reached.empty:
        return
    size = f"{count(targets.groupby(PROBLEM).ngroups, 'problem')} from {count(targets['dataset'].nunique(), 'dataset')}"
    yield ShareChart(
        "targets",
        None,
        "Targets reached, against work",
        f"Higher and further left is better. {len(LEVELS)} targets on each of {size}, each dataset weighing the same.",
        _warning(results, targets),
        WORK_EPOCHS_AXIS + ", log scale",
        "Targets reached (%)",
        _curves(analysis.targets_reached, "work_epochs"),
        targets.groupby("method")["spent_epochs"].median().to_dict(),
    )
    for level in PROFILED:
        yield ShareChart(
            "profile",
            level,
            f"Performance profile: the {level}% target",
            "Higher is better. A curve's height at 2 is the share of problems on which that method got to the target "
            f"with at most twice the work of the quickest. Over {size}, each dataset weighing the same."
            + f" {LUCK}"
            * (level == LEVELS[-1]),
            _warning(results, targets[targets["level"] == level]),
            "Work, as a multiple of the quickest method's, log scale",
            "Problems (%)",
            _curves(analysis.profiles[analysis.profiles["level"] == level], "ratio"),
        )


def _curves(table: pd.DataFrame, along: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    curves = {}
    for method, own in table.groupby("method"):
        steps = ((own["share"] // FINEST_STEP).diff() != 0) | (own[along] == own[along].max())
        curves[str(method)] = own.loc[steps, along].to_numpy(), 100 * own.loc[steps, "share"].to_numpy()
    return curves


def _warning(results: OptimiserResults, targets: pd.DataFrame) -> str:
    """Why a curve may be lower or further left than its method deserves."""
    runs = targets.drop_duplicates([*PROBLEM, "method", "outcome"])["outcome"].value_counts()
    causes = {"stopped": "that the stopping rule had ended", "not ok": "that failed, diverged or timed out"}
    missed = [f"{count(runs[outcome], 'run')} {cause}" for outcome, cause in causes.items() if outcome in runs]
    sentences = [f"Targets were missed by {listing(missed)}."] if missed else []
    if results.study.budget.rule != "work":
        sentences.append(UNEQUAL)
    if slow := sorted(set(results.slow_plug_ins["method"])):
        sentences.append(f"The work of {listing(labels(slow).values())} may be undercounted.")
    return " ".join(sentences)


def share_plate(chart: ShareChart, styles: dict[str, MethodStyle]) -> Plate:
    names, height, (low, high) = labels(styles), max(3.4, 0.19 * len(chart.curves)), chart.span
    ends = {method: max(end, low) for method, end in chart.ends.items() if end < ENDED_EARLY * high}
    reading = chart.reading + " A curve fades where half of its method's runs had ended." * bool(ends)
    reading += " The score is the mean height left of the upright line." * (chart.level is not None)
    width = 0.7 + 5.4 + room_for_labels([names[method] for method in chart.curves])
    sheet = Sheet(width, height + 0.6, chart.title, reading, chart.warning)
    axes = sheet.axes(0.7, 0.1, 5.4, height, chart.x_axis, chart.y_axis)
    fit_scale(axes, "x", [low, high], log=True, pad=0.01, ticks=9)
    fit_scale(axes, "y", [0, 100], pad=0.02)
    axes.grid(axis="y")
    if chart.level is not None:
        axes.axvline(LAST_RATIO, color=MUTED, linewidth=0.6)
    named = []
    for turn, (method, (along, percents)) in enumerate(chart.curves.items()):
        style, end = styles[method], ends.get(method, high)
        for start, stop, alpha in [(low, end, 1), (end, high, 0.3)]:
            x = np.array([start, *along[(along > start) & (along < stop)], stop])
            y = percents[np.searchsorted(along, x, side="right") - 1]
            axes.step(x, y, where="post", color=style.colour, linestyle=style.line, linewidth=1.4, alpha=alpha)
        # Markers are staggered between methods, so that curves that coincide can still be told apart.
        marked = low * (high / low) ** ((np.arange(4) + (turn + 0.5) / len(chart.curves)) / 4)
        marked = marked[marked <= end]
        heights = percents[np.searchsorted(along, marked, side="right") - 1]
        axes.plot(marked, heights, color=style.colour, linestyle="", marker=style.marker, markersize=4.5)
        named.append(CurveEnd(names[method], high, percents[-1], style))
    label_ends(axes, named)
    part = None if chart.level is None else str(chart.level)
    return Plate(sheet, chart.kind, prominent=chart.level != PROFILED[-1], part=part)
