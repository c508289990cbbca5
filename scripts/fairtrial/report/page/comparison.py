"""The page's first section: the charts behind the recommendations, and their figures as a table."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.report.figure import Figure
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Cell, Section, Table, Text
from fairtrial.report.standings import cost_of, standings
from fairtrial.wording import number

CURVES = ("precision-recall", "calibration")  # the kinds of a dataset's figures that stand here


def comparison(results: StudyResults, charts: list[Block], figures: list[Figure]) -> Iterator[Block]:
    if charts:
        yield Text("Tap a figure to enlarge it, and again to shrink it. Wide tables scroll sideways.", "note tap")
        yield from charts
        yield Section("These figures as a table", [_table(results)], folded=True)
    elif any(len(each.methods) > 1 for each in standings(results)):
        yield _table(results)
    curves = show.by_dataset([figure for figure in figures if figure.kind in CURVES])
    yield Section("How good are the predicted classes and chances?", curves)


def _table(results: StudyResults) -> Table:
    rows = pd.concat(
        each.methods.assign(dataset=each.dataset, title=each.title, measure=each.measure.short)
        for each in standings(results)
        if len(each.methods)
    )

    def as_gap(gap: float) -> str:
        return number(gap, 2, signed=True)

    columns = {
        "Dataset": lambda row: replace(show.words("title", "name")(row), dataset=row.dataset),
        "Method": show.method(),
        "Measure": show.words("measure"),
        "Score": show.figure("score"),
        "From the best": show.figure("difference", as_gap),
        "Interval": show.interval(as_gap),
        "May be best": lambda row: Cell("yes" if row.may_be_best else "no"),
        cost_of(results)[1]: show.figure("cost"),
    }
    note = (
        "The intervals are those by which the recommendation rules a method out; they allow for the number of methods."
    )
    return show.table("Differences from the best, and costs", rows, columns, note)
