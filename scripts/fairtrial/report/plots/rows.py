"""Charts with a named row for each method, dataset or term."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fairtrial.report.plots.sheet import MARGIN, Sheet
from fairtrial.report.plots.text import inches
from fairtrial.report.style import GRID, MUTED, WARNING, MethodStyle

ROW = 0.24
BELOW = 0.5  # the x-axis, its ticks and its name
KEY_ROW = 0.2


def left_margin(names: Sequence[str]) -> float:
    return inches(names) + MARGIN + 0.1


def row_axes(sheet: Sheet, left: float, down: float, width: float, rows: int, x: str, row: float = ROW) -> Axes:
    """Axes in which row i, from the top, lies at y = i."""
    axes = sheet.axes(left, down, width, row * rows, x)
    axes.set_ylim(rows - 0.5, -0.5)
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    axes.hlines(range(rows), 0, 1, transform=axes.get_yaxis_transform(), color=GRID, linewidth=0.6, zorder=0)
    return axes


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    gap = 0.08 * axes.figure.dpi / axes.bbox.width
    for row, name in enumerate(names):
        axes.text(-gap, row, name, transform=axes.get_yaxis_transform(), ha="right", va="center_baseline")


def note_rows(axes: Axes, notes: Sequence[str], offset: float = 0.0, warning: bool = False) -> None:
    """A column of remarks, `offset` inches further right than the first."""
    left = 1 + (0.1 + offset) * axes.figure.dpi / axes.bbox.width
    style: dict[str, Any] = {"va": "center_baseline", "size": 8, "color": WARNING if warning else MUTED}
    for row, note in enumerate(notes):
        if note:
            axes.text(left, row, note, transform=axes.get_yaxis_transform(), **style)


def _key_places(names: Sequence[str], width: float) -> list[tuple[float, int]]:
    places, left, line = [], MARGIN, 0
    for name in names:
        needed = inches([name], 8.5) + 0.36
        if left > MARGIN and left + needed > width:
            left, line = MARGIN, line + 1
        places.append((left, line))
        left += needed
    return places


def key_height(names: Sequence[str], width: float) -> float:
    return 0.08 + KEY_ROW * (_key_places(names, width)[-1][1] + 1 if names else 0)


def draw_key(sheet: Sheet, entries: dict[str, MethodStyle]) -> None:
    """A legend across the top of the body. Unlike Matplotlib's, it keeps names that start with an underscore."""
    for (name, style), (left, line) in zip(entries.items(), _key_places(list(entries), sheet.width), strict=True):
        down = 0.14 + KEY_ROW * line
        x, y = left + 0.05, sheet.height - down
        mark = Line2D([x], [y], marker=style.marker, color=style.colour, markersize=5.5)
        sheet.figure.add_artist(mark).set_transform(sheet.figure.dpi_scale_trans)
        sheet.text(left + 0.16, down, name, va="center_baseline", size=8.5)
