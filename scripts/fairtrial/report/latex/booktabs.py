"""A booktabs table that fits its page, however long or wide."""

from fairtrial.report.latex.text import PREAMBLE

NEEDS = r"% Needs \usepackage{booktabs,graphicx}." + "\n"
FIT = (
    r"\providecommand{\fairtrialfit}[1]{\par\noindent{\sbox0{#1}%" + "\n"
    r"  \ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi}\par}" + "\n"
)
# A longtable could not shrink to the line, nor stand in a float or in two columns. So a long table is several.
ROWS_A_PAGE = 36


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
