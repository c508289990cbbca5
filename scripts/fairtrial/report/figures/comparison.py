"""The two charts behind the recommendations."""

from collections.abc import Iterator

from fairtrial.analysis.results import StudyResults
from fairtrial.report.plots.panels import cost_sheet, differences_sheet, in_pages
from fairtrial.report.plots.plate import Plate
from fairtrial.report.standings import cost_of, standings
from fairtrial.report.style import method_styles
from fairtrial.stats.choice import MOST_NAMES
from fairtrial.wording import listing


def comparison_plates(results: StudyResults) -> Iterator[Plate]:
    contested = [each for each in standings(results) if len(each.methods) > 1]
    if not contested:
        return
    styles, left_out = method_styles(results.methods), sorted({name for each in contested for name in each.left_out})
    warning = f"Not drawn where a trial has no score: {listing(left_out, MOST_NAMES)}." * bool(left_out)
    title = "How far is each method from the best?"
    reading = (
        "A bar is the interval of the difference from the best score, cut off at the edge. A filled marker may be the "
        "best; a hollow one is ruled out, by any one rival. Within the grey band, the margin, a difference is too "
        "small to matter."
    )
    if results.analysis.summary.groupby(results.cell).ngroups > len(standings(results)):
        reading += f" Each trial chose {results.cell[-1]} for itself, so scores can differ from the tables below."
    pages = in_pages(contested)
    for part, page in pages.items():
        sheet = differences_sheet(page, styles, title, reading, warning)
        yield Plate(sheet, "differences", prominent=True, part=part)
    title = "What does a better score cost?"
    reading = (
        "Means over the trials. The ring marks the recommended method. "
        "The dotted line joins those that no cheaper method beats."
    )
    for part, page in pages.items():
        sheet = cost_sheet(page, styles, cost_of(results)[1], title, reading, warning)
        yield Plate(sheet, "cost", prominent=part is None, part=part)
