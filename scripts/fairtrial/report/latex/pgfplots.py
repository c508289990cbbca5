"""The box plots of an optimiser study as PGFPlots `boxplot prepared` blocks, for papers."""

from pathlib import Path

import pandas as pd

from fairtrial.files import slug, write_text
from fairtrial.report.latex.text import PREAMBLE, escape, short_names
from fairtrial.report.plots.boxes import MEASURES, Box, boxes_of, engine_groups, is_log
from fairtrial.report.style import method_colours
from fairtrial.runs.results import StudyResults

NEEDS = r"% Needs \usepackage{pgfplots} and \usepgfplotslibrary{statistics}." + "\n"
FIVE = ("lower whisker", "lower quartile", "median", "upper quartile", "upper whisker")


def block_path(dataset: str, architecture: str, measure: str) -> Path:
    """From the study's `tables` folder."""
    return Path(slug(dataset), f"box_{measure}_{slug(architecture)}.tex")


def write_blocks(results: StudyResults, dataset: str, runs: pd.DataFrame) -> list[Path]:
    colours = method_colours(results.methods)
    files = []
    for architecture, own in runs[runs["selected"]].groupby("architecture"):
        for measure, (_, axis) in MEASURES.items():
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
        *(["xmode=log"] if is_log(boxes) else []),
        # With no plot at all, PGFPlots would discard the limits and the names.
        *([] if any(box.five for box in boxes) else ["xmin=0, xmax=1, xtick=\\empty"]),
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
