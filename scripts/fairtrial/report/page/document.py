"""The page as a whole: the order of its sections, and the figures that it embeds."""

import base64
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from fairtrial.analysis.results import StudyResults
from fairtrial.analysis.study import Analysis
from fairtrial.files import write_text
from fairtrial.report.figure import Figure
from fairtrial.report.figures.overview import overview_plates
from fairtrial.report.latex.document import write_latex
from fairtrial.report.page import records
from fairtrial.report.page.blocks import Block, Section, Text, galleries
from fairtrial.report.page.datasets import dataset_sections
from fairtrial.report.page.headline import MOST_IN_FULL, advice, headline
from fairtrial.report.page.leaderboard import leaderboard
from fairtrial.report.page.methods import methods_paragraph
from fairtrial.report.page.verdicts import recommendations_table
from fairtrial.report.plots.plate import save_plates
from fairtrial.report.style import method_colours
from fairtrial.wording import count

MOST_BYTES = 24_000_000  # Figures that would take the page past this are linked, not embedded.
PIXELS_PER_INCH = 96  # so that text has one size in all figures


@dataclass(frozen=True)
class Embedded:
    data: str  # base64
    width: int  # CSS pixels
    height: int


def write_page(results: StudyResults, figures: list[Figure]) -> tuple[list[Path], list[str]]:
    """`figures` are the datasets'. Returns every file made, and the headline for the terminal."""
    analysis = results.analysis
    overview, files = save_plates(results, None, overview_plates(results, analysis))
    files += write_latex(results, analysis)
    page = write_text(results.folder / "report.html", page_html(results, analysis, [*overview, *figures]))
    findings, cautions = headline(results, analysis)
    return [page, *files], [*advice(results, analysis), *findings, *cautions]


def page_html(results: StudyResults, analysis: Analysis, figures: list[Figure]) -> str:
    environment = Environment(
        loader=PackageLoader("fairtrial.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    findings, cautions = headline(results, analysis)
    sizes = [
        (len(results.methods), results.study.noun),
        (len(results.datasets), "dataset"),
        (len(results.files.runs), "run"),
    ]
    render = partial(
        environment.get_template("page.html").render,
        name=results.name,
        size=" · ".join(count(*size) for size in sizes),
        advice=advice(results, analysis) if len(analysis.recommendations) <= MOST_IN_FULL else [],
        findings=findings,
        cautions=cautions,
        sections=[section for section in _sections(results, analysis, figures) if _has_content(section)],
        colours=method_colours(results.methods),
    )
    room = MOST_BYTES - len(render(images={}).encode())
    return render(images=_embedded(results.folder, figures, room))


def _sections(results: StudyResults, analysis: Analysis, figures: list[Figure]) -> list[Section]:
    overview = [figure for figure in figures if figure.dataset is None]

    def drawn(*kinds: str) -> list[Block]:
        """What is not taken here goes with the leaderboard."""
        taken = [figure for figure in overview if figure.kind in kinds]
        overview[:] = [figure for figure in overview if figure.kind not in kinds]
        return galleries(taken)

    of_kind = results.presenter().sections(drawn)
    return [
        Section("Recommendations", [recommendations_table(analysis)] * (len(analysis.recommendations) > MOST_IN_FULL)),
        Section("Leaderboard", leaderboard(results, analysis, overview)),
        Section("Datasets", dataset_sections(results, analysis, figures)),
        *of_kind,
        Section("Failures", records.failures(results, analysis)),
        Section("Audit", records.audit(results, analysis)),
        Section(
            "Methods", [Text("To paste into a paper:", "note"), Text(methods_paragraph(results, analysis), "quote")]
        ),
        Section("Provenance", records.provenance(results)),
    ]


def _has_content(block: Block) -> bool:
    return not isinstance(block, Section) or any(map(_has_content, block.blocks))


def _embedded(folder: Path, figures: list[Figure], room: int) -> dict[str, Embedded]:
    """By path, as many as fit in `room` bytes; the prominent ones come first."""
    images = {}
    for figure in sorted(figures, key=lambda figure: (not figure.prominent, figure.method is not None)):
        data = base64.b64encode((folder / figure.path).read_bytes()).decode()
        if len(data) <= room:
            room -= len(data)
            with Image.open(folder / figure.path) as image:
                scale = PIXELS_PER_INCH / image.info["dpi"][0]
                size = (round(scale * side) for side in image.size)
            images[figure.path] = Embedded(data, *size)
    return images
