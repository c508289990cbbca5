"""Wins, ties and losses over datasets, beside what chance alone gives."""

import numpy as np
import pandas as pd

from fairtrial.report.plots.rows import BELOW, draw_key, key_height, left_margin, name_rows, note_rows, row_axes
from fairtrial.report.plots.sheet import MARGIN, Sheet
from fairtrial.report.plots.text import inches, labels
from fairtrial.report.style import INK, MethodStyle
from fairtrial.stats.rank_tests import chance_range

ROW, PLOT_WIDTH = 0.36, 3.6
OUTCOMES = {"wins": "#4393C3", "ties": "#D9D9D9", "losses": "#F4A582"}
CELL_WIDTH, CELL_HEIGHT = 0.6, 0.27


def pairs_sheet(pairs: pd.DataFrame, methods: list[str], *headings: str) -> Sheet:
    """A bar for each row of `Analysis.two_digit_wins`."""
    names = labels(methods, 22)
    rows = [f"{names[a]} against {names[b]}" for a, b in zip(pairs["a"], pairs["b"], strict=True)]
    notes = [f"{pair.wins}–{pair.ties}–{pair.losses}, p = {pair.p:.2g}" for pair in pairs.itertuples()]
    faults = [f"{count} without a score" if count else "" for count in pairs["unscored"]]
    key = {name: MethodStyle(colour, "-", "s") for name, colour in OUTCOMES.items()}
    key["wins that chance gives"] = MethodStyle(INK, "-", "_")
    left = left_margin(rows)
    width = left + PLOT_WIDTH + inches(notes, 8) + inches(faults, 8) + 0.2 + MARGIN
    top = key_height(list(key), width)
    sheet = Sheet(width, top + ROW * len(rows) + BELOW, *headings)
    draw_key(sheet, key)
    axes = row_axes(sheet, left, top, PLOT_WIDTH, len(rows), "Datasets", ROW)
    y, start = np.arange(len(rows)), np.zeros(len(rows))
    for outcome, colour in OUTCOMES.items():
        axes.barh(y - 0.06, pairs[outcome], 0.46, start, color=colour, gid=outcome)
        start = start + pairs[outcome].to_numpy()
    for row, pair in enumerate(pairs.itertuples()):
        chance = [pair.chance_low, pair.chance_high]
        axes.plot(chance, [row + 0.3] * 2, color=INK, lw=1, marker="|", ms=5, clip_on=False, gid="chance")
    datasets = int((start + pairs["unscored"]).max())
    axes.set(xlim=(0, datasets), xticks=range(0, datasets + 1, -(-datasets // 10)))
    name_rows(axes, rows)
    note_rows(axes, notes)
    note_rows(axes, faults, inches(notes, 8) + 0.1, warning=True)
    return sheet


def matrix_sheet(wins: pd.DataFrame, order: list[str], *headings: str) -> Sheet:
    """A cell for each row of `Analysis.wins`; bold where the wins lie outside the range of chance."""
    names = [labels(order, 24)[method] for method in order]
    left, top, slant = left_margin(names), 0.25 + 0.58 * inches(names), 0.82 * inches(names[-2:])
    width, height = CELL_WIDTH * len(order), CELL_HEIGHT * len(order)
    sheet = Sheet(max(left + width + slant, 5), top + height + MARGIN, *headings)
    axes = sheet.axes(left, top, width, height)
    axes.set(xlim=(-0.5, len(order) - 0.5), ylim=(len(order) - 0.5, -0.5))
    axes.set_axis_off()
    lead = np.zeros((len(order), len(order)))
    for pair in wins.itertuples():
        row, column = order.index(pair.a), order.index(pair.b)
        lead[row, column] = (pair.wins - pair.losses) / (pair.wins + pair.ties + pair.losses)
        low, high = chance_range(pair.wins + pair.losses)
        weight = "normal" if low <= pair.wins <= high else "bold"
        record = f"{pair.wins}–{pair.ties}–{pair.losses}"
        axes.text(column, row, record, ha="center", va="center_baseline", size=7.5, weight=weight, gid="record")
    edges = np.arange(len(order) + 1) - 0.5
    axes.pcolormesh(edges, edges, lead, cmap="RdBu", vmin=-3, vmax=3, edgecolors="white", linewidth=1)
    name_rows(axes, names)
    for column, name in enumerate(names):
        axes.text(column - 0.15, -0.7, name, rotation=35, rotation_mode="anchor")
    return sheet
