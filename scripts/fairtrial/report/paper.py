"""A study's tables for papers, and one document that shows them all."""

from collections.abc import Iterator
from pathlib import Path

from fairtrial.analysis.decision import with_adjusted_interval
from fairtrial.analysis.results import StudyResults
from fairtrial.files import write_text
from fairtrial.report.presenter import Presenter
from fairtrial.report.typesetting import PREAMBLE, PaperTable, escape, short_names, typeset


def write_latex(presenter: Presenter) -> list[Path]:
    """The tables, and all.tex, which also inputs what was written for each dataset."""
    results = presenter.results
    folder = results.folder / "tables"
    tables = [table for table in [*tables_of(results), *presenter.paper_tables()] if len(table.rows)]
    files = [write_text(folder / f"{table.name}.tex", typeset(table, results.measures.values())) for table in tables]
    files += presenter.write_study_latex()
    return [*files, write_text(folder / "all.tex", _document(presenter, tables))]


def _document(presenter: Presenter, tables: list[PaperTable]) -> str:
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
    for table in tables:
        lines += [
            rf"\section*{{{escape(table.title)}}}",
            escape(table.explanation) + r"\par\nopagebreak\medskip",
            rf"\input{{{table.name}.tex}}",
        ]
    return "\n".join([*lines, *appendix, r"\end{document}", ""])


def tables_of(results: StudyResults) -> Iterator[PaperTable]:
    analysis = results.analysis
    cell = ["dataset", results.cell[-1]]
    titles = {"ranking": {ranked.name: ranked.title for ranked in analysis.rankings}}
    yield PaperTable(
        "summary",
        "Test scores",
        "Over the trials, with each trial's chosen setting. A dash: some trial has no score.",
        analysis.summary,
        [*cell, "measure"],
        ["method", "mean", "sd", "median", "q25", "q75", "trials", "not_ok"],
    )
    yield PaperTable(
        "verdicts",
        "Verdicts",
        "The difference is A − B, and the verdict is on A. The interval is widened for the number of pairs, as p is. "
        "Undecided does not mean equal.",
        with_adjusted_interval(analysis.verdicts),
        [*cell, "measure"],
        ["a", "b", "difference", "interval", "p_holm", "verdict", "not_ok"],
        interval="Adjusted interval",
    )
    yield PaperTable(
        "ranks",
        "Ranks across datasets",
        "Rank 1 is best. The interval comes from resampling the datasets, and means little where they are few.",
        analysis.ranks[analysis.ranks["datasets"] > 1].replace(titles),
        ["ranking"],
        ["method", "mean_rank", "interval", "datasets", "not_ok"],
    )
    pairs = analysis.rank_pairs
    yield PaperTable(
        "rank_pairs",
        "Pairs across datasets",
        "Wilcoxon's signed-rank test of A against B, and the Bayesian signed-rank probabilities that A is so.",
        pairs[pairs["wins"] + pairs["ties"] + pairs["losses"] > 1].replace(titles),
        ["ranking"],
        ["a", "b", "wins", "ties", "losses", "p_holm", "verdict", "p_better", "p_equivalent", "p_worse", "not_ok"],
    )
