"""The box plots of an optimiser study as PGFPlots `boxplot prepared` blocks, for papers."""

from pathlib import Path

import pandas as pd

from fairtrial.files import slug, write_text
from fairtrial.report.latex.text import PREAMBLE, escape, short_names
from fairtrial.report.plots.text import cell_name
from fairtrial.report.style import method_colours
from fairtrial.studies.optimisers.report.boxes import MEASURES, Box, axis_of, boxes_of, engine_groups, scale_of
from fairtrial.studies.optimisers.results import OptimiserResults
from fairtrial.wording import capital

NEEDS = r"% Needs \usepackage{pgfplots} and \usepgfplotslibrary{statistics}." + "\n"
FIVE = ("lower whisker", "lower quartile", "median", "upper quartile", "upper whisker")


def block_path(dataset: str, architecture: str, measure: str) -> Path:
    """From the study's `tables` folder."""
    return Path(slug(dataset), f"box_{measure}_{slug(architecture)}.tex")


def write_blocks(results: OptimiserResults, dataset: str, runs: pd.DataFrame) -> list[Path]:
    colours = method_colours(results.methods)
    files = []
    for architecture, own in runs[runs["selected"]].groupby("architecture"):
        for measure in MEASURES:
            axis = axis_of(measure, results.study)
            groups = engine_groups(boxes_of(own, measure))
            pictures = [_picture(boxes, colours, axis, heading) for heading, boxes in groups.items()]
            path = results.folder / "tables" / block_path(dataset, str(architecture), measure)
            files.append(write_text(path, NEEDS + PREAMBLE + "\n".join(pictures)))
    return files


def _picture(boxes: list[Box], colours: dict[str, str], axis: str, heading: str) -> str:
    names = short_names(colours)
    ticks = ", ".join(f"{{{names[box.method]}{f' ({box.note})' if box.note else ''}}}" for box in boxes)
    options = [
        "scale only axis, width=0.5\\linewidth",
        f"height={min(0.5 * len(boxes) + 0.3, 16):.1f}cm",
        f"ymin=0.4, ymax={len(boxes)}.6, y dir=reverse",
        f"ytick={{{','.join(str(row + 1) for row in range(len(boxes)))}}}",
        f"yticklabels={{{ticks}}}",
        "yticklabel style={font=\\footnotesize}, ytick style={draw=none}, xmajorgrids",
        f"xlabel={{{escape(axis)}}}",
        *([f"title={{{escape(heading)}}}"] if heading else []),
        _x_range(boxes),
    ]
    lines = ["\\begin{tikzpicture}", "\\begin{axis}[", *(f"  {option}," for option in options), "]"]
    for row, box in enumerate(boxes, 1):
        if box.five:
            red, green, blue = bytes.fromhex(colours[box.method][1:])
            colour = f"{{rgb,255:red,{red};green,{green};blue,{blue}}}"
            numbers = ", ".join(f"{name}={value:.6g}" for name, value in zip(FIVE, box.five, strict=True))
            lines += [
                f"% {names[box.method]}",
                f"\\addplot[draw={colour}, fill={colour}, fill opacity=0.3,",
                f"  boxplot prepared={{draw position={row}, box extend=0.6,",
                f"    {numbers}}}] coordinates {{}};",
            ]
    return "\n".join([*lines, "\\end{axis}", "\\end{tikzpicture}", ""])


def _x_range(boxes: list[Box]) -> str:
    """Always given: PGFPlots warns of a range of no width, and with no plot at all it would discard the names."""
    span, log = scale_of(boxes)
    if not span:
        return "xmin=0, xmax=1, xtick=\\empty"
    low, high = span
    if log:
        return f"xmode=log, xmin={low / 1.2:.3g}, xmax={high * 1.2:.3g}"
    room = 0.05 * max(high - low, high / 20) or 1
    return f"xmin={low - room:.6g}, xmax={high + room:.6g}"


def appendix(summary: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The lines that all.tex needs to show every block: in its preamble, and at its end."""
    names, lines = short_names(sorted(set(summary["dataset"]))), []
    for dataset, architecture in summary.groupby(["dataset", "architecture"]).groups:
        lines.append(rf"\section*{{Box plots: {cell_name(names[dataset], architecture)}}}")
        for measure, (title, _) in MEASURES.items():
            path = block_path(dataset, architecture, measure).as_posix()
            lines += [rf"\subsection*{{{escape(capital(title))}}}", rf"\input{{{path}}}"]
    return [r"\usepackage{pgfplots}", r"\usepgfplotslibrary{statistics}", r"\pgfplotsset{compat=1.16}"], lines
