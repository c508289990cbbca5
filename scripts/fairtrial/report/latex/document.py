"""Writes a study's tables, and one document that shows them all."""

from pathlib import Path

from fairtrial.analysis.results import StudyResults
from fairtrial.analysis.study import Analysis
from fairtrial.files import write_text
from fairtrial.report.latex.tables import PaperTable, tables_of, typeset
from fairtrial.report.latex.text import PREAMBLE, escape, short_names


def write_latex(results: StudyResults, analysis: Analysis) -> list[Path]:
    """The tables, and all.tex, which also inputs what was written for each dataset."""
    folder = results.folder / "tables"
    tables = [table for table in tables_of(results, analysis) if len(table.rows)]
    files = [write_text(folder / f"{table.name}.tex", typeset(table, results.measures.values())) for table in tables]
    files += results.presenter().write_study_latex()
    return [*files, write_text(folder / "all.tex", _document(results, tables))]


def _document(results: StudyResults, tables: list[PaperTable]) -> str:
    packages, appendix = results.presenter().latex_appendix()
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
