"""The critical-difference diagram (J. Demšar, 2006)."""

from fairtrial.report.plots.sheet import MARGIN, Sheet
from fairtrial.report.plots.text import inches, labels
from fairtrial.report.style import INK, MUTED, MethodStyle

AXIS_WIDTH, AXIS_DOWN = 4.2, 0.85
BAR_ROW, NAME_ROW = 0.09, 0.22


def cliques(ranks: list[float], critical: float) -> list[tuple[int, int]]:
    """The first and last index of each longest stretch of rising `ranks` that spans no more than `critical`."""
    found: list[tuple[int, int]] = []
    for first, rank in enumerate(ranks):
        last = max(index for index, other in enumerate(ranks) if other - rank <= critical)
        if last > first and (not found or last > found[-1][1]):
            found.append((first, last))
    return found


def critical_difference_sheet(
    mean_ranks: dict[str, float], critical: float, styles: dict[str, MethodStyle], *headings: str
) -> Sheet:
    methods = sorted(mean_ranks, key=mean_ranks.__getitem__)
    ranks, count = [mean_ranks[method] for method in methods], len(methods)
    names = labels(styles)
    texts = [f"{names[method]} ({rank:.2f})" for method, rank in zip(methods, ranks, strict=True)]
    on_left = (count + 1) // 2
    start = MARGIN + inches(texts[:on_left]) + 0.35
    bars = cliques(ranks, critical)
    names_down = AXIS_DOWN + 0.3 + BAR_ROW * len(bars)
    width, height = start + AXIS_WIDTH + inches(texts[on_left:]) + 0.35 + MARGIN, names_down + NAME_ROW * on_left
    sheet = Sheet(width, height, *headings)
    axes = sheet.axes(0, 0, width, height)
    unit = (count - 1) / AXIS_WIDTH  # ranks an inch
    axes.set(xlim=(1 - start * unit, 1 + (width - start) * unit), ylim=(height, 0))
    axes.set_axis_off()

    axes.plot([1, count], [AXIS_DOWN] * 2, color=MUTED, linewidth=0.9)
    axes.vlines(range(1, count + 1), AXIS_DOWN - 0.06, AXIS_DOWN, color=MUTED, linewidth=0.9)
    for tick in range(1, count + 1, -(-count // 20)):
        axes.text(tick, AXIS_DOWN - 0.1, str(tick), ha="center", size=8, color=MUTED)
    axes.text(1 - 0.15 * unit, AXIS_DOWN - 0.1, "Mean rank", ha="right", size=8, color=MUTED)
    axes.plot([1, min(1 + critical, count)], [0.42] * 2, color=INK, linewidth=1, marker="|", gid="critical")
    too_long = ", longer than the scale" if critical > count - 1 else ""
    axes.text(1, 0.32, f"Critical difference {critical:.2f}{too_long}", size=8)

    for index, (method, rank, text) in enumerate(zip(methods, ranks, texts, strict=True)):
        side, row, edge = (-1, index, 1) if index < on_left else (1, count - 1 - index, count)
        down, style = names_down + NAME_ROW * row, styles[method]
        corners = [rank, rank, edge + side * 0.2 * unit], [AXIS_DOWN, down, down]
        axes.plot(*corners, color=style.colour, lw=1.1, marker=style.marker, markevery=[0, 2], ms=5, gid="method")
        axes.text(edge + side * 0.32 * unit, down, text, ha="right" if side < 0 else "left", va="center_baseline")
    for row, (first, last) in enumerate(bars):
        down = AXIS_DOWN + 0.16 + BAR_ROW * row
        axes.plot([ranks[first], ranks[last]], [down] * 2, color=INK, lw=3, solid_capstyle="projecting", gid="clique")
    return sheet
