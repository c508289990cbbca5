"""The figure of a random search, for each dataset and variant."""

from collections.abc import Iterator

import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.verdicts import verdicts_of
from fairtrial.report.page.cells import best_first, rows_like
from fairtrial.report.plots.axes import worst_shown
from fairtrial.report.plots.plate import Plate, not_ok_warning
from fairtrial.report.plots.search import SYMBOLS, search_sheet
from fairtrial.report.style import method_styles
from fairtrial.stats.choice import MOST_NAMES
from fairtrial.stats.metrics import Measure
from fairtrial.wording import listing


def search_plates(results: StudyResults, analysis: Analysis) -> Iterator[Plate]:
    cell, study = results.cell, results.study
    for _, curves in analysis.search_curves.groupby(cell):
        if curves["draws"].max() == 1 or curves["score"].isna().all():
            continue
        first = curves.iloc[0]
        summary = rows_like(analysis.summary, first, cell)
        leader = best_first(results, summary[summary["method"].isin(study.trained)])["method"].iloc[0]
        subject = str(study.baseline if study.comparisons == "baseline" else leader)
        verdicts = verdicts_of(subject, rows_like(analysis.search_verdicts, first, cell))
        scores = rows_like(analysis.scores, first, cell)
        # An ensemble has seen every draw, and so has no place at a smaller budget.
        others = scores[scores["method"].isin(set(study.trained) - set(curves["method"]))].groupby("method")
        whole = pd.DataFrame({"score": others["score"].mean(skipna=False), "seconds": others["tuning_seconds"].mean()})
        reading = "The score that the study would have given with fewer draws, or fewer CPU seconds."
        if len(whole := whole.dropna()):
            curves = pd.concat([curves, whole.reset_index()])
            reading += " A method that does not search is a flat line, or one point."
        if len(verdicts):
            key = ", ".join(f"{symbol} {verdict}" for verdict, symbol in SYMBOLS.items())
            reading += f" Below are the verdicts at each budget: {key}. A gap: one of the two has no result by then."
        if "engine" in summary and len(set(summary["engine"]) - {""}) > 1:
            reading += " Seconds do not compare between compiled and plain-Python methods."
        measure, styles = results.measure_of(summary), method_styles(results.methods)
        shown = _near_the_best(curves, measure, results.margin(measure))
        if hidden := sorted(set(curves.dropna(subset="score")["method"]) - set(shown["method"])):
            reading += f" Too far behind to be drawn: {listing(hidden, MOST_NAMES)}."
        where, question = results.cell_title(first), "what would a smaller search have found?"
        headings = f"{where}: {question}", reading, not_ok_warning(rows_like(results.runs, first, cell))
        sheet = search_sheet(shown, verdicts, subject, measure, styles, *headings)
        dataset = first["dataset"]
        yield Plate(sheet, "search", first[cell[-1]], prominent=True, part=dataset, dataset=dataset)


def _near_the_best(curves: pd.DataFrame, measure: Measure, margin: float) -> pd.DataFrame:
    """The curves of the methods that are not far behind at every budget."""
    best = (measure.sign * curves["score"]).groupby(curves["method"]).max()
    least = 3 * margin * (abs(best.max()) if measure.relative else 1)
    return curves[curves["method"].isin(best.index[best >= worst_shown(best, 1, least)])]
