"""The methods in order, in each of a study's rankings."""

from dataclasses import dataclass

import numpy as np

from fairtrial.report.plots.axes import fit_scale
from fairtrial.report.plots.rows import BELOW, left_margin, name_rows, note_rows, row_axes
from fairtrial.report.plots.sheet import MARGIN, Sheet
from fairtrial.report.plots.text import inches, labels
from fairtrial.report.style import MethodStyle

COLUMNS = 2
ROW, HEADING, PLOT_WIDTH = 0.27, 0.4, 2.3


@dataclass(frozen=True)
class Entry:
    method: str
    value: float
    interval: tuple[float, float] | None
    parts: list[float]  # the datasets' or trials' own values, where there is no interval
    text: str
    fault: str


@dataclass(frozen=True)
class Board:
    heading: str
    axis: str
    entries: list[Entry]  # best first
    reading: str
    is_rank: bool = False
    floor: float = -np.inf  # lower values are drawn there
    log: bool = False


def leaderboard_sheet(boards: list[Board], styles: dict[str, MethodStyle], *headings: str) -> Sheet:
    names = labels(styles, 24)
    entries = [entry for board in boards for entry in board.entries]
    left = left_margin([names[entry.method] for entry in entries])
    text_width = inches((entry.text for entry in entries), 8) + 0.1
    pitch_x = left + PLOT_WIDTH + text_width + inches((entry.fault for entry in entries), 8) + 0.15
    pitch_x = max(pitch_x, 1.15 * inches((board.heading for board in boards), 9.5) + 2 * MARGIN)
    pitch_y = HEADING + ROW * max(len(board.entries) for board in boards) + BELOW
    sheet = Sheet(pitch_x * min(len(boards), COLUMNS) + MARGIN, pitch_y * -(-len(boards) // COLUMNS), *headings)
    for turn, board in enumerate(boards):
        x, down = pitch_x * (turn % COLUMNS), pitch_y * (turn // COLUMNS) + HEADING
        sheet.text(x + MARGIN, down - 0.1, board.heading, weight="bold", size=9.5)
        axes = row_axes(sheet, x + left, down, PLOT_WIDTH, len(board.entries), board.axis, ROW)
        if board.is_rank:
            fit_scale(axes, "x", [1, len(board.entries)], pad=0.05)
            axes.set_xticks(range(1, len(board.entries) + 1, -(-len(board.entries) // 12)))
            axes.grid(not any(entry.parts for entry in board.entries), axis="x")  # it would hide the strokes
        else:
            alike = [entry for other in boards if other.axis == board.axis for entry in other.entries]
            values = np.maximum([value for entry in alike for value in (entry.value, *entry.parts)], board.floor)
            fit_scale(axes, "x", values, board.log, pad=0.06, ticks=4)
        for row, entry in enumerate(board.entries):
            style = styles[entry.method]
            if entry.interval is not None:
                axes.plot(entry.interval, [row, row], color=style.colour, linewidth=3.5, alpha=0.4, gid="interval")
            parts, value = np.maximum(entry.parts, board.floor), np.maximum(entry.value, board.floor)
            axes.plot(parts, np.full(len(parts), row), "|", color=style.colour, mew=1.3, alpha=0.6, gid="parts")
            axes.plot([value], [row], style.marker, color=style.colour, markersize=7, gid="value")
        name_rows(axes, [names[entry.method] for entry in board.entries])
        note_rows(axes, [entry.text for entry in board.entries])
        note_rows(axes, [entry.fault for entry in board.entries], text_width, warning=True)
    return sheet
