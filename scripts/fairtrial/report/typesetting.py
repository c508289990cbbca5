"""Users' text, numbers and tables as LaTeX that pdflatex compiles with no font package."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

import pandas as pd

from fairtrial.files import value_digest
from fairtrial.report.plots.text import shortened
from fairtrial.stats.metrics import Measure

# Any file that holds escaped text starts with this. A document with the fonts for it can define the macro as #1.
PREAMBLE = r"\providecommand{\fairtrialtext}[2]{#2}% #1 is text as it was, #2 its code points" + "\n"

SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    # After a row's end, [ and * would be read as arguments of \\.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "…": r"\dots{}",
    "−": "$-$",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "∞": r"$\infty$",
    "★": r"$\star$",
    "▲": r"$\bigtriangleup$",
    "▼": r"$\bigtriangledown$",
    "†": r"\dag{}",
    "⚠": "(!)",
    "²": "$^2$",
    "α": r"$\alpha$",
    **{letter: f"\\{name}{{}}" for letter, name in zip("ßøØłŁ", ["ss", "o", "O", "l", "L"], strict=True)},
    **{letter: f"\\{name}{{}}" for letter, name in zip("æÆœŒı", ["ae", "AE", "oe", "OE", "i"], strict=True)},
}
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
NEEDS = r"% Needs \usepackage{booktabs,graphicx}." + "\n"
FIT = (
    r"\providecommand{\fairtrialfit}[1]{\par\noindent{\sbox0{#1}%" + "\n"
    r"  \ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi}\par}" + "\n"
)
# A longtable could not shrink to the line, nor stand in a float or in two columns. So a long table is several.
ROWS_A_PAGE = 36
SCORE, DIFFERENCE, P, COUNT, RANK, NAME = "#.4g", "+#.3g", "#.3g", ".0f", ".2f", "name"

# By column of the analysis: its heading in LaTeX, and its format.
COLUMNS = {
    "dataset": ("Dataset", NAME),
    "task": ("Task", NAME),
    "preprocessing": ("Prep.", NAME),
    "architecture": ("Network", NAME),
    "ranking": ("Ranking", NAME),
    "measure": ("Test", NAME),
    "method": ("Method", NAME),
    "a": ("A", NAME),
    "b": ("B", NAME),
    "verdict": ("Verdict", NAME),
    "prechelt_architecture": ("His network", NAME),
    "rule": ("Rule", NAME),
    "mean": ("Mean", SCORE),
    "sd": ("SD", P),
    "median": ("Median", SCORE),
    "q25": ("Q1", SCORE),
    "q75": ("Q3", SCORE),
    "test_error": ("Test error", SCORE),
    "mean_predictor": ("Mean predictor", SCORE),
    "prechelt_linear": ("Prechelt, linear", RANK),
    "prechelt_multilayer": ("Prechelt, multilayer", RANK),
    "difference": ("Difference", DIFFERENCE),
    "p": ("$p$", P),
    "p_holm": ("Holm $p$", P),
    "mean_rank": ("Mean rank", RANK),
    "epochs_share": ("Epochs spent", ".3f"),
    "error_lost_share": ("Error lost", "+.3f"),
    "p_better": ("Better", RANK),
    "p_equivalent": ("Equivalent", RANK),
    "p_worse": ("Worse", RANK),
    "work": ("Work", ".2e"),
    "times_baseline": ("Times the baseline's", "#.3g"),
    "reached": ("Reached", COUNT),
    "wins": ("Wins", COUNT),
    "ties": ("Ties", COUNT),
    "losses": ("Losses", COUNT),
    "datasets": ("Datasets", COUNT),
    "trials": ("Trials", COUNT),
    "runs": ("Runs", COUNT),
    "never_fired": ("Never fired", COUNT),
    "not_ok": ("Not ok", COUNT),
}


def _typeset(character: str) -> str | None:
    if character in SYMBOLS:
        return SYMBOLS[character]
    if character.isascii() and character.isprintable():
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{letter}}}"
    return None


def _code_points(run: str) -> str:
    """A long run is cut short, and a digest keeps it distinct."""
    points = [f"{ord(character):04X}" for character in run]
    return "{[}U+" + (" ".join(points) if len(run) <= 3 else rf"{points[0]}\dots{{}}{value_digest(run)[:4]}") + "{]}"


def escape(text: str) -> str:
    """`text` as it reads. A script that pdflatex cannot set comes out as code points, and is kept in the source."""
    parts = []
    plain = " ".join(unicodedata.normalize("NFC", text).split())
    for is_foreign, group in groupby(plain, key=lambda character: _typeset(character) is None):
        run = "".join(group)
        if is_foreign:
            parts.append(rf"\fairtrialtext{{{''.join(filter(str.isprintable, run))}}}{{{_code_points(run)}}}")
        else:
            # Two hyphens would fuse into a dash, and two apostrophes into a quotation mark.
            parts.append(re.sub(r"([-'])(?=\1)", r"\1{}", "".join(_typeset(character) or "" for character in run)))
    return "".join(parts)


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each name escaped, and short enough for a table's cell."""
    return {name: escape(text) for name, text in shortened(names, 36).items()}


def figure(value: float | None, form: str = ".3g") -> str:
    """A number in maths mode, or a dash where there is none."""
    if value is None or math.isnan(value):
        return "--"
    if math.isinf(value):
        return r"$\infty$" if value > 0 else r"$-\infty$"
    mantissa, _, exponent = format(value, form if abs(value) < 1e6 else ".2e").partition("e")
    mantissa = mantissa.rstrip(".")
    return rf"${mantissa}{{\times}}10^{{{int(exponent)}}}$" if exponent else f"${mantissa}$"


def booktabs(columns: dict[str, list[str]], alignment: str, leading: int) -> str:
    """Headings and cells are LaTeX. Rows that agree in the `leading` columns form a group, which names them once."""
    rows = list(zip(*columns.values(), strict=True))
    pieces = []
    for start in range(0, len(rows), ROWS_A_PAGE):
        lines = [
            rf"\fairtrialfit{{\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            " & ".join(columns) + r" \\",
            r"\midrule",
        ]
        for index, row in enumerate(rows[start : start + ROWS_A_PAGE], start):
            if index > start and row[:leading] == rows[index - 1][:leading]:
                row = ("",) * leading + row[leading:]
            elif index > start:
                lines.append(r"\addlinespace[3pt]")
            lines.append(" & ".join(row) + r" \\")
        pieces.append("\n".join([*lines, r"\bottomrule", r"\end{tabular}}", ""]))
    return NEEDS + PREAMBLE + FIT + "\\medskip\n".join(pieces)


@dataclass(frozen=True)
class PaperTable:
    name: str
    title: str
    explanation: str
    rows: pd.DataFrame
    groups: list[str]  # the leading columns, which are written once for the rows that share them
    columns: list[str]  # "interval" is `low` and `high`, in the format of the column before it
    headings: dict[str, tuple[str, str]] = field(default_factory=dict)  # beside or in place of those in COLUMNS
    interval: str = r"95\% interval"  # its heading


def typeset(table: PaperTable, measures: Iterable[Measure]) -> str:
    rows = table.rows.replace(
        {"measure": {each.name: each.short + f" ({each.unit})" * bool(each.unit) for each in measures}}
    )
    cells: dict[str, list[str]] = {}
    forms: list[str] = []
    for column in [*table.groups, *table.columns]:
        if column == "not_ok" and not rows[column].any():
            continue
        if column == "interval":
            form = forms[-1]
            cells[table.interval] = [
                "--" if pd.isna(low) else f"[{figure(low, form)}, {figure(high, form)}]"
                for low, high in zip(rows["low"], rows["high"], strict=True)
            ]
        else:
            heading, form = (COLUMNS | table.headings)[column]
            if form == NAME:
                names = short_names(rows[column].fillna(""))
                cells[heading] = [names[name] or "--" for name in rows[column].fillna("")]
            else:
                cells[heading] = [figure(value, form) for value in rows[column]]
        forms.append(form)
    alignment = "".join("l" if form == NAME else "r" for form in forms)
    return f"% {table.title}\n" + booktabs(cells, alignment, len(table.groups))
