"""The page's section on each dataset."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.analysis.study import Analysis
from fairtrial.report.figure import Figure
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Bullets, Cell, Section, Text
from fairtrial.report.page.cells import is_small, rows_like, setting_words
from fairtrial.report.page.verdicts import cell_blocks
from fairtrial.report.standings import winning_settings
from fairtrial.stats.metrics import Measure
from fairtrial.wording import capital, count, listing

MOST_SIZES = 10  # columns of the table of what tuning buys


def dataset_sections(results: StudyResults, analysis: Analysis, figures: list[Figure]) -> list[Block]:
    sections: list[Block] = []
    for _, facts in analysis.audit.iterrows():
        name = facts["dataset"]
        own = [figure for figure in figures if figure.dataset == name]
        blocks = list(_description(results, facts))
        for _, summary in rows_like(analysis.summary, facts, ["dataset"]).groupby(results.cell):
            title = capital(results.variant_title(summary.iloc[0]))
            blocks.append(Section(title, list(_variant(results, analysis, summary, own))))
        blocks.append(Section("The data", show.galleries(figure for figure in own if figure.variant is None)))
        size = f"{facts['task']}, {count(facts['rows'], 'row')}, {count(facts['features'], 'feature')}"
        folded = len(analysis.audit) > show.MOST_OPEN_DATASETS
        sections.append(Section(name, blocks, folded, aside=size, style="dataset", dataset=name))
    return sections


def _description(results: StudyResults, facts: pd.Series) -> Iterator[Block]:
    dataset = results.dataset(facts["dataset"])
    sizes = [f"{facts[f'{part}_rows']:,.0f} {part}" for part in ("training", "validation", "test")]
    splits = "All trials share one split, with" if facts["fixed_split"] else "A split has about"
    yield Text(f"{results.presenter().describe_target(dataset)} {splits} {listing(sizes)} rows.")
    left_out = [f"Column '{column}' is left out: {reason.rstrip('.')}." for column, reason in dataset.left_out.items()]
    left_out = [sentence for sentence in left_out if not any(note.startswith(sentence) for note in dataset.notes)]
    framed = any(method.input == "frame" for method in results.study.methods.values())
    dates = ["Methods with “input: frame” get the dates all the same."] * (framed and bool(dataset.date_names))
    if notes := [*dataset.notes, *left_out, *dates]:
        yield Section("How the data was read", [Bullets(notes)], folded=len(notes) > 6)


def _variant(
    results: StudyResults, analysis: Analysis, summary: pd.DataFrame, figures: list[Figure]
) -> Iterator[Block]:
    first, cell = summary.iloc[0], results.cell
    if not is_small(results, analysis):  # else the leaderboard has them
        yield from cell_blocks(results, analysis, summary)
    yield from show.galleries(figure for figure in figures if figure.variant == first[cell[-1]])
    yield from results.presenter().variant_blocks(summary)


def settings_section(results: StudyResults, first: pd.Series, own: dict[str, show.Column], note: str = "") -> Section:
    """Of the dataset and variant of a row of the summary, with a kind's `own` columns and its note on them."""
    measure = results.measures[first["measure"]]
    settings, tuning = (
        rows_like(table, first, results.cell) for table in (results.analysis.settings, results.analysis.tuning)
    )
    if "draw" in settings:
        settings = settings.sort_values(["method", "draw"])
        tuning = tuning[~tuning["method"].isin(settings.dropna(subset="draw")["method"])]
    winners = winning_settings(rows_like(results.runs, first, results.cell))

    def wins(row: Any) -> bool:
        return winners.get(row.method) == row.setting

    columns: dict[str, show.Column] = {
        "Method": show.method(),
        "Draw": lambda row: Cell("" if pd.isna(draw := getattr(row, "draw", None)) else str(draw), "number"),
        "Setting": lambda row: Cell(setting_words(row.setting), "setting" + " best" * wins(row)),
        "Best": lambda row: Cell("★" * wins(row), "best"),
    }
    columns |= {"Chosen": lambda row: Cell(f"{row.selected} of {row.trials}", "number")} | own
    columns |= {capital(measure.label): show.figure("score", measure.text), "Not ok": show.faults()}
    star = " ★ is each method's best setting on validation data, averaged over the trials." * bool(winners)
    note = f"Each trial chooses on validation data alone.{star} {note}"
    table = show.table("Each setting's means over trials", settings, columns, note.strip())
    return Section("Settings tried", [table, *_tuning(tuning, measure)], folded=True, aside=str(len(settings)))


def _tuning(tuning: pd.DataFrame, measure: Measure) -> Iterator[Block]:
    if not len(tuning) or tuning["settings_tried"].max() == 1:
        return
    tried = sorted({round(size) for size in np.linspace(1, tuning["settings_tried"].max(), MOST_SIZES)})
    rows = []
    for method, own in tuning[tuning["settings_tried"].isin(tried)].groupby("method"):
        cells = [Cell(measure.text(value), "number", value=value) for value in own["score"]]
        rows.append([show.method_cell(method), *cells, *[Cell("")] * (len(tried) - len(cells))])
    caption = f"Expected {measure.label}, by the number of settings tried"
    note = "Validation data picks among that many settings, drawn at random from the grid."
    yield show.Table(caption, [Cell("Method"), *(Cell(str(size), "number") for size in tried)], rows, note)
