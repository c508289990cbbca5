"""Test predictions against the truth: residual plots and ROC curves."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba

from fairtrial.models.scoring import figures_on_test
from fairtrial.report.plots.axes import fit_scale, thin
from fairtrial.report.plots.rows import draw_key, key_height
from fairtrial.report.plots.sheet import Sheet
from fairtrial.report.plots.text import decimals, inches, label, labels
from fairtrial.report.style import CLASS_COLOURS, MUTED, WARNING, MethodStyle
from fairtrial.store.layout import Run

COLUMNS = 3
PANEL, PITCH_X, PITCH_Y = 2.2, 2.85, 3.0
MOST_DOTS = 1500
FALSE_POSITIVES, TRUE_POSITIVES = "False positive rate", "True positive rate"


def _width(panels: int) -> float:
    return max(0.2 + PITCH_X * min(panels, COLUMNS), 4.5)


def _panels(count: int, top: float, x: str, y: str, headings: tuple[str, ...]) -> tuple[Sheet, list[Axes]]:
    sheet = Sheet(_width(count), top + PITCH_Y * -(-count // COLUMNS), *headings)
    places = [(0.72 + PITCH_X * (turn % COLUMNS), top + 0.3 + PITCH_Y * (turn // COLUMNS)) for turn in range(count)]
    return sheet, [sheet.axes(*place, PANEL, PANEL, x, y * (place[0] < 1)) for place in places]


def residuals_sheet(
    runs: dict[str, Run],
    truth: np.ndarray,
    response: str,
    styles: dict[str, MethodStyle],
    *headings: str,
    scores: dict[str, str],
) -> Sheet:
    """A panel for each method, all on the same scales. `scores` are by the study's metric, with its name."""
    predicted = {method: run.arrays["test_prediction"].astype(float) for method, run in runs.items()}
    every = np.array(list(predicted.values()))
    # One wild prediction must not squeeze all the others into a dot.
    low, high = truth.min() - np.ptp(truth), truth.max() + np.ptp(truth)
    on_scale = (every >= low) & (every <= high)
    sheet, panels = _panels(len(runs), 0, f"Predicted {label(response, 22)}", "Observed − predicted", headings)
    for axes, (method, prediction), shown in zip(panels, predicted.items(), on_scale, strict=True):
        axes.set_title(f"{labels(styles, 20)[method]}, {scores[method]}")
        if not shown.all():
            note = f"{(~shown).sum():,} off the scale"
            axes.text(1, 0.98, note, transform=axes.transAxes, ha="right", va="top", size=8, color=WARNING)
        fit_scale(axes, "x", every[on_scale], ticks=4)
        fit_scale(axes, "y", np.append((truth - every)[on_scale], 0))
        colour = styles[method].colour
        if len(truth) <= MOST_DOTS:
            axes.plot(prediction, truth - prediction, "o", color=colour, ms=2.6, mew=0, alpha=0.55, gid="residuals")
        else:
            limits = [axes.get_xlim(), axes.get_ylim()]
            counts, x, y = np.histogram2d(prediction, truth - prediction, bins=60, range=limits)
            shades = LinearSegmentedColormap.from_list("", [to_rgba(colour, 0.3), to_rgba(colour, 1)], 6)
            norm = LogNorm(1, max(counts.max(), 2))
            axes.pcolormesh(x, y, np.ma.masked_equal(counts.T, 0), cmap=shades, norm=norm, gid="residuals")
        axes.axhline(0, color="black", linewidth=0.7)
    return sheet


def roc_points(is_positive: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates at each distinct threshold. Here to spare a plotting job scikit-learn's import."""
    order = np.argsort(-score, kind="stable")
    last_of_ties = np.append(np.diff(score[order]) != 0, True)
    false, true = (np.append(0, np.cumsum(hit[order])[last_of_ties]) for hit in (~is_positive, is_positive))
    return false / false[-1], true / true[-1]


def _draw_roc(axes: Axes, is_positive: np.ndarray, score: np.ndarray, style: MethodStyle) -> None:
    if 0 < is_positive.sum() < len(is_positive):
        axes.plot(*thin(*roc_points(is_positive, score)), color=style.colour, linestyle=style.line, lw=1.3, gid="roc")


def _frame_roc(axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.5, zorder=1)
    fit_scale(axes, "x", [0, 1], pad=0.015)
    fit_scale(axes, "y", [0, 1], pad=0.015)


def binary_roc_sheet(
    runs: dict[str, Run], truth: np.ndarray, styles: dict[str, MethodStyle], *headings: str, positive: int = 1
) -> Sheet:
    """All methods in one panel."""
    names = [f"{labels(styles)[method]}, AUC {_score(run)}" for method, run in runs.items()]
    sheet = Sheet(4.6 + inches(names, 8), max(3.6, 0.18 * len(runs) + 0.2), *headings)
    axes = sheet.axes(0.7, 0.1, 3.0, 3.0, FALSE_POSITIVES, TRUE_POSITIVES)
    for method, run in runs.items():
        _draw_roc(axes, truth == positive, run.arrays["test_prediction"][:, positive], styles[method])
    if axes.lines:
        axes.legend(list(axes.lines), names, loc="upper left", bbox_to_anchor=(1.02, 1), handlelength=3)
    _frame_roc(axes)
    return sheet


def multiclass_roc_sheet(
    runs: dict[str, Run], truth: np.ndarray, classes: dict[str, MethodStyle], names: dict[str, str], *headings: str
) -> Sheet:
    """A panel for each method, with a curve for each class against the rest."""
    key = dict(list(classes.items())[: len(CLASS_COLOURS)])
    top = key_height(list(key), _width(len(runs)))
    sheet, panels = _panels(len(runs), top, FALSE_POSITIVES, TRUE_POSITIVES, headings)
    draw_key(sheet, key)
    for axes, (method, run) in zip(panels, runs.items(), strict=True):
        axes.set_title(f"{names[method]}, AUC {_score(run)}")
        for index, style in enumerate(classes.values()):
            _draw_roc(axes, truth == index, run.arrays["test_prediction"][:, index], style)
        _frame_roc(axes)
    return sheet


def _score(run: Run) -> str:
    score = (run.figures | figures_on_test(run.arrays)).get("test_score")
    return "undefined" if score is None or not np.isfinite(score) else decimals(score)
