"""Writes a study's tables, and one document that shows them all."""

from pathlib import Path
from typing import TYPE_CHECKING

from fairtrial.analysis.wording import capital
from fairtrial.files import write_text
from fairtrial.report.latex.pgfplots import block_path
from fairtrial.report.latex.tables import Table, tables_of, typeset
from fairtrial.report.latex.text import PREAMBLE, escape, short_names
from fairtrial.report.plots.boxes import MEASURES
from fairtrial.report.plots.text import cell_name
from fairtrial.runs.results import StudyResults

if TYPE_CHECKING:
    from fairtrial.analysis.study import Analysis


def write_latex(results: StudyResults, analysis: "Analysis") -> list[Path]:
    """The tables, and all.tex, which also inputs the blocks that `draw_dataset` wrote."""
    folder = results.folder / "tables"
    tables = [table for table in tables_of(results, analysis) if len(table.rows)]
    files = [write_text(folder / f"{table.name}.tex", typeset(table)) for table in tables]
    return [*files, write_text(folder / "all.tex", _document(results, analysis, tables))]


def _document(results: StudyResults, analysis: "Analysis", tables: list[Table]) -> str:
    has_blocks = results.study.kind == "optimisers"
    lines = [
        "% Compile in this folder: pdflatex all.tex",
        r"\documentclass{article}",
        r"\usepackage[a4paper,margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        *([r"\usepackage{pgfplots}", r"\usepgfplotslibrary{statistics}", r"\pgfplotsset{compat=1.16}"] * has_blocks),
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
    if has_blocks:
        names = short_names(results.datasets)
        for dataset, architecture in analysis.summary.groupby(["dataset", "architecture"]).groups:
            lines.append(rf"\section*{{Box plots: {cell_name(names[dataset], architecture)}}}")
            for measure, (title, _) in MEASURES.items():
                path = block_path(dataset, architecture, measure).as_posix()
                lines += [rf"\subsection*{{{escape(capital(title))}}}", rf"\input{{{path}}}"]
    return "\n".join([*lines, r"\end{document}", ""])
