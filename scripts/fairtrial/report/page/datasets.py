"""The page's sections on each dataset, and on what tuning bought."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from fairtrial.analysis.audit import OF_TUNING
from fairtrial.analysis.results import StudyResults, best_setting, rows_like
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Bullets, Cell, Figure, Section, Text
from fairtrial.report.page.leaderboard import cell_blocks
from fairtrial.report.presenter import Presenter
from fairtrial.report.sentences import is_small, with_dataset
from fairtrial.wording import capital, count, listing

UNITS = {"draws": "draw", "seconds": "CPU second"}
MOST_OPEN = 8  # rows or sentences


def dataset_sections(presenter: Presenter, figures: list[Figure]) -> list[Block]:
    results = presenter.results
    analysis = results.analysis
    sections: list[Block] = []
    for _, facts in analysis.audit.iterrows():
        name = facts["dataset"]
        own = [figure for figure in figures if figure.dataset == name]
        blocks = list(_description(presenter, facts))
        for _, summary in rows_like(analysis.summary, facts, ["dataset"]).groupby(results.cell):
            first = summary.iloc[0]
            scores = [] if is_small(results) else cell_blocks(presenter, summary)  # else the leaderboard has them
            drawn = show.galleries(figure for figure in own if figure.variant == first[results.cell[-1]])
            content = [*scores, *drawn, *presenter.variant_blocks(summary)]
            blocks.append(Section(capital(results.variant_title(first)), content))
        blocks.append(Section("The data", show.galleries(figure for figure in own if figure.variant is None)))
        size = f"{facts['task']}, {count(facts['rows'], 'row')}, {count(facts['features'], 'feature')}"
        folded = len(analysis.audit) > show.MOST_OPEN_DATASETS
        sections.append(Section(name, blocks, folded, aside=size, style="dataset", dataset=name))
    return sections


def _description(presenter: Presenter, facts: pd.Series) -> Iterator[Block]:
    name, results = facts["dataset"], presenter.results
    parts = ["training", *["validation"] * results.has_validation_rows(name), "test"]
    sizes = [f"{facts[f'{part}_rows']:,.0f} {part}" for part in parts]
    splits = "All trials share one split, with" if facts["fixed_split"] else "A split has about"
    yield Text(f"{presenter.describe_target(results.dataset(name))} {splits} {listing(sizes)} rows.")
    notes = [found.finding for found in results.analysis.findings if (found.dataset, found.kind) == (name, "reading")]
    yield Section("How the data was read", [Bullets(notes)], folded=len(notes) > 6)


def settings_section(results: StudyResults, first: pd.Series, own: dict[str, show.Column], note: str = "") -> Section:
    """Of the dataset and variant of a row of the summary, with a kind's `own` columns and its note on them."""
    measure = results.measures[first["measure"]]
    settings = rows_like(results.analysis.settings, first, results.cell)
    if "draw" in settings:
        settings = settings.sort_values(["method", "draw"])
    methods = rows_like(results.runs, first, results.cell).groupby("method")
    best = {name: best_setting(runs, ["setting"]) for name, runs in methods if runs["setting"].nunique() > 1}
    winners = {name: runs["setting"].iloc[0] for name, runs in best.items() if runs is not None}

    def wins(row: Any) -> bool:
        return winners.get(row.method) == row.setting

    columns: dict[str, show.Column] = {
        **show.usual("method"),
        "Draw": lambda row: Cell("" if pd.isna(draw := getattr(row, "draw", None)) else str(draw), "number"),
        "Setting": lambda row: Cell(setting_words(row.setting), "setting" + " best" * wins(row)),
        "Best": lambda row: Cell("★" * wins(row), "best"),
    }
    columns |= {"Chosen": lambda row: Cell(f"{row.selected} of {row.trials}", "number")} | own
    columns |= {capital(measure.label): show.figure("score", measure.text), **show.usual("not_ok")}
    rows = "its validation rows" if results.has_validation_rows(first["dataset"]) else "the other folds"
    star = " ★ is each method's best setting there, averaged over the trials." * bool(winners)
    note = f"Each trial chooses on {rows} alone.{star} {note}"
    table = show.table("Each setting's means over trials", settings, columns, note.strip())
    return show.folded_table("Settings tried", table)


def setting_words(setting: str) -> str:
    """With room for a line to break between the params."""
    return re.sub(r",(?=\S)", ", ", setting)


def tuning(results: StudyResults, of_grids: list[Figure], figures: list[Figure]) -> Iterator[Block]:
    analysis = results.analysis
    if any(method.settings for method in results.study.trained.values()):
        sizes = analysis.settings.groupby("method")["setting"].nunique()
        tried = listing(f"{sizes[name]} of {name}" for name in sorted(results.study.trained) if name in sizes)
        yield Text(
            f"Settings came from a list that was fixed beforehand. The study tried {tried}. So a verdict compares the "
            "methods with these settings, and not at equal tuning. The preset models-strong tunes all alike."
            if sizes[sizes.index.isin(results.study.trained)].nunique() > 1
            else f"The study tried as many settings of each method: {tried}."
        )
    if (analysis.search_curves["draws"] > 1).any():
        changes = verdict_changes(analysis.search_verdicts, results.cell)
        yield Text(_lead(results, changes))
        yield from show.by_dataset([figure for figure in figures if figure.kind == "search"])
        columns = {
            "Dataset": lambda row: Cell(results.cell_title(row._asdict()), "name", dataset=row.dataset),
            **show.usual("a", "b"),
            "At equal": show.words("by"),
            "A is": show.words("history", "setting"),
        }
        note = "Each budget is tested by itself, so a verdict that comes and goes may be chance."
        table = show.table("Verdicts that change with the budget", changes, columns, note)
        yield show.folded_table("Each verdict that changes", table)
    yield show.folded_gallery("The score against the number of settings that were tried", of_grids)
    sentences = [with_dataset(found) for found in analysis.findings if found.kind in OF_TUNING]
    folded = len(sentences) > MOST_OPEN
    yield Section("Where could the tuning be better?", [Bullets(sentences)], folded, str(len(sentences)) * folded)


def verdict_changes(verdicts: pd.DataFrame, cell: list[str]) -> pd.DataFrame:
    """A row for each pair and kind of budget whose verdict is not the same throughout."""
    keys, rows = [*cell, "a", "b", "by"], []
    for names, own in verdicts.sort_values("budget").groupby(keys):
        if len(turns := own[own["verdict"] != own["verdict"].shift()]) > 1:
            steps = (
                f"{row.verdict} from {row.budget:,g} {UNITS[row.by]}{'s' * (row.budget != 1)}"
                for row in turns.itertuples()
            )
            rows.append((*names, "; ".join(steps), {"better", "worse"} <= set(turns["verdict"])))
    return pd.DataFrame(rows, columns=[*keys, "history", "reverses"])


def _lead(results: StudyResults, changes: pd.DataFrame) -> str:
    pair = [*results.cell, "a", "b"]
    opening = "Each method with a search space tried its default or its listed settings, and then random settings."
    if not (pairs := len(results.analysis.search_verdicts.drop_duplicates(pair))):
        return opening
    if changes.empty:
        return f"{opening} No verdict would have been different at any of the smaller budgets that were tested."
    changed, reversed_ = (len(rows.drop_duplicates(pair)) for rows in (changes, changes[changes["reverses"]]))
    turned = f"{reversed_} of them" if reversed_ else "none of them"
    return (
        f"{opening} Of {count(pairs, 'verdict')}, {changed} would have been different with a smaller budget; "
        f"{turned} would have named the other method as the better."
    )
