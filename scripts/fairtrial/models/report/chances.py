"""How good a classifier's chances are: its precision–recall and calibration curves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import precision_recall_curve

from fairtrial.models.advice import chosen_variants
from fairtrial.models.results import ModelResults
from fairtrial.models.scoring import scored
from fairtrial.report.plots.axes import fit_scale, thin
from fairtrial.report.plots.plate import Plate, not_ok_warning
from fairtrial.report.plots.sheet import Sheet
from fairtrial.report.plots.text import inches, label, labels
from fairtrial.report.style import MUTED, method_styles

MOST_BINS, ROWS_A_BIN = 10, 30


@dataclass(frozen=True)
class Chances:
    """One method's, for the test rows of all trials."""

    came_true: np.ndarray
    chance: np.ndarray
    weights: np.ndarray


def chance_plates(results: ModelResults, dataset: str, runs: pd.DataFrame) -> Iterator[Plate]:
    positive, classes = results.judge_of(dataset).positive, results.dataset(dataset).classes
    chosen = chosen_variants(runs[runs["selected"]])
    # A method that failed in some trial would be drawn on other rows than its rivals.
    whole = {str(method): own for method, own in chosen.groupby("method") if (own["status"] == "ok").all()}
    pooled = {method: _pooled(results, own["path"], positive) for method, own in whole.items()}
    if not (pooled := {method: own for method, own in pooled.items() if own is not None}):
        return
    rows = "The test rows of all trials together"
    rows += ", each class against the rest." if positive is None else f"; positive is '{label(classes[positive])}'."
    for kind, question, reading, draw in (
        (
            "precision-recall",
            "how many flagged rows are right?",
            "Precision against recall: higher is better, and the flat line is guessing.",
            _draw_precision,
        ),
        (
            "calibration",
            "can the chances be trusted?",
            "Calibration: the nearer the diagonal, the better. Above it, the chances are too low.",
            _draw_calibration,
        ),
    ):
        styles, names = method_styles(results.methods), [labels(results.methods, 20)[method] for method in pooled]
        headings = (
            f"{dataset}: {question}",
            f"{reading} {rows}",
            not_ok_warning(runs.drop_duplicates("path")),
        )
        sheet = Sheet(max(4.4 + inches(names, 8), 5.2), max(3.2, 0.18 * len(names) + 0.2), *headings)
        axes = sheet.axes(0.7, 0.1, 2.9, 2.6)
        draw(axes, pooled)
        for line, method in zip(axes.lines, pooled, strict=False):
            line.set(color=styles[method].colour, linestyle=styles[method].line, linewidth=1.3)
            line.set(marker=styles[method].marker if kind == "calibration" else "", markersize=3.5)
        axes.legend(axes.lines[: len(names)], names, loc="upper left", bbox_to_anchor=(1.02, 1), handlelength=3)
        yield Plate(sheet, kind, prominent=True)


def _pooled(results: ModelResults, paths: pd.Series, positive: int | None) -> Chances | None:
    parts = []
    for path in paths:
        if "test_truth" not in (arrays := results.run(path).arrays):  # Runs of format 1 may hold none.
            return None
        test = scored(arrays, "test")
        classes = np.arange(test.prediction.shape[1]) if positive is None else np.array([positive])
        weights = np.ones(len(test.truth)) if test.weights is None else test.weights
        came_true = test.truth[:, None] == classes
        parts.append((came_true.ravel(), test.prediction[:, classes].ravel(), np.repeat(weights, len(classes))))
    came_true, chance, weights = map(np.concatenate, zip(*parts, strict=True))
    counted = weights > 0
    return Chances(came_true[counted], chance[counted].astype(float), weights[counted]) if came_true.any() else None


def _draw_precision(axes: Axes, pooled: dict[str, Chances]) -> None:
    for own in pooled.values():
        precision, recall, _ = precision_recall_curve(own.came_true, own.chance, sample_weight=own.weights)
        # The last point is no cut-off's: it would credit any model with a precision of 1.
        precision[-1] = precision[-2]
        axes.plot(*thin(recall[::-1], precision[::-1]), drawstyle="steps-pre", gid="precision")
    axes.axhline(np.average(own.came_true, weights=own.weights), color=MUTED, linewidth=0.6, gid="guessing")
    axes.set(xlabel="Recall: share of positives found", ylabel="Precision: share of flagged that are right")
    fit_scale(axes, "x", [0, 1], pad=0.015)
    fit_scale(axes, "y", [0, 1], pad=0.015)


def calibration_points(own: Chances) -> tuple[np.ndarray, np.ndarray]:
    """The mean chance, and the share that came true, in bins of equally many rows. scikit-learn's takes no weights."""
    bins = int(np.clip(len(own.chance) // ROWS_A_BIN, 2, MOST_BINS))
    index = np.searchsorted(np.quantile(own.chance, np.arange(1, bins) / bins), own.chance)
    total, chance, came_true = (np.bincount(index, own.weights * each) for each in (1, own.chance, own.came_true))
    return chance[total > 0] / total[total > 0], came_true[total > 0] / total[total > 0]


def _draw_calibration(axes: Axes, pooled: dict[str, Chances]) -> None:
    curves = [calibration_points(own) for own in pooled.values()]
    for curve in curves:
        axes.plot(*curve, gid="calibration")
    top = max(np.max(curve) for curve in curves)  # With a rare class, all lies in one corner.
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.6, zorder=1)
    axes.set(xlabel="Predicted chance", ylabel="Share that came true")
    fit_scale(axes, "x", [0, top], pad=0.03)
    fit_scale(axes, "y", [0, top], pad=0.03)
