"""A study's tables for papers, and one document that shows them all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from fairtrial.analysis.results import StudyResults
from fairtrial.files import write_text
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Cell, Section, Table
from fairtrial.report.presenter import Presenter
from fairtrial.report.tables import verdicts_table
from fairtrial.report.typesetting import PREAMBLE, escape, short_names, table_latex
from fairtrial.wording import capital, number


def write_latex(presenter: Presenter, sections: list[Section]) -> list[Path]:
    """The tables, with those of the page's `sections` that have a name; and all.tex, which inputs everything."""
    folder, named = presenter.results.folder / "tables", defaultdict(list)
    for table in _named([*_of_the_study(presenter.results), *sections]):
        named[table.name].append(table)
    files = [write_text(folder / f"{name}.tex", _together(tables)) for name, tables in named.items()]
    document = _document(presenter, named)
    return [*files, *presenter.write_study_latex(), write_text(folder / "all.tex", document)]


def _named(blocks: Iterable[Block]) -> Iterator[Table]:
    for block in blocks:
        if isinstance(block, Section):
            yield from _named(block.blocks)
        elif isinstance(block, Table) and block.name and block.rows:
            yield block


def _of_the_study(results: StudyResults) -> Iterator[Table]:
    """The scores and the verdicts, which the page gives for each dataset and variant apart."""
    analysis, labels = results.analysis, show.usual("dataset", results.cell[-1])
    units = {name: each.short + f" ({each.unit})" * bool(each.unit) for name, each in results.measures.items()}
    labels["Measure"] = lambda row: Cell(units[row.measure])
    titles = {"mean": "Mean", "sd": "SD", "median": "Median", "q25": "Q1", "q75": "Q3"}
    figures = {title: show.figure(field, partial(number, digits=4)) for field, title in titles.items()}
    columns = labels | show.usual("method") | figures | {"Trials": show.whole("trials")} | show.usual("not_ok")
    note = "Over the trials, with each trial's chosen setting. A dash: some trial has no score."
    yield show.table("Test scores", analysis.summary, columns, note, "summary")
    yield replace(verdicts_table(analysis.verdicts, partial(number, signed=True), labels, {}), name="verdicts")


def _document(presenter: Presenter, named: dict[str, list[Table]]) -> str:
    results = presenter.results
    packages, appendix = presenter.latex_appendix()
    lines = [
        "% Compile in this folder: pdflatex all.tex",
        r"\documentclass{article}",
        r"\usepackage[a4paper,margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        *packages,
        PREAMBLE + r"\setlength{\parindent}{0pt}\raggedright",
        r"\begin{document}",
        rf"{{\LARGE {short_names([results.name])[results.name]}\par}}",
    ]
    for name, (first, *others) in named.items():
        lines += [
            rf"\section*{{{escape(capital(name.replace('_', ' ')) if others else first.caption)}}}",
            escape(first.note) + r"\par\nopagebreak\medskip",
            rf"\input{{{name}.tex}}",
        ]
    return "\n".join([*lines, *appendix, r"\end{document}", ""])


def _together(tables: list[Table]) -> str:
    """Several, such as one for each ranking, are told apart by their captions."""
    if len(tables) == 1:
        return table_latex(tables[0])
    return "".join(
        rf"{PREAMBLE}\medskip\noindent {escape(own.caption)}\par\nopagebreak" f"\n{table_latex(own)}" for own in tables
    )
