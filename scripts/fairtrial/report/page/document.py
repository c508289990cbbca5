"""The page as a whole: the order of its sections, and the figures that it embeds."""

import base64
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from fairtrial.analysis.study import Analysis, analyse
from fairtrial.analysis.wording import count
from fairtrial.files import write_text
from fairtrial.report.explorer import explorer_html
from fairtrial.report.figure import Figure
from fairtrial.report.figures import draw_overview
from fairtrial.report.latex import write_latex
from fairtrial.report.page import records, studies
from fairtrial.report.page.blocks import Block, Fragment, Section, Text, galleries
from fairtrial.report.page.datasets import dataset_sections
from fairtrial.report.page.headline import headline
from fairtrial.report.page.leaderboard import leaderboard
from fairtrial.report.page.methods import methods_paragraph
from fairtrial.report.style import method_colours
from fairtrial.runs.results import StudyResults

# Base64 adds a third, which leaves 3 MB for the rest of a page of 25 MB. Further figures are linked, not embedded.
MOST_IMAGE_BYTES = 16_500_000
PIXELS_PER_INCH = 96  # so that text has one size in all figures
# The section that shows an overview figure of each kind. Any other kind goes with the leaderboard.
SECTION_OF_KIND = {"stopping": "stopping", "h1": "hypotheses", "h2": "hypotheses"}


@dataclass(frozen=True)
class Embedded:
    data: str  # base64
    width: int  # CSS pixels
    height: int


def write_report(results: StudyResults, figures: list[Figure]) -> tuple[list[Path], list[str]]:
    """`figures` are the datasets'. Returns every file made, and the headline for the terminal."""
    analysis = analyse(results)
    overview, files = draw_overview(results, analysis)
    files += write_latex(results, analysis)
    page = write_text(results.folder / "report.html", page_html(results, analysis, [*overview, *figures]))
    findings, cautions = headline(results, analysis)
    return [page, *files], [*findings, *cautions]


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
    noun = "model" if results.study.kind == "models" else "optimiser"
    sizes = [(len(results.methods), noun), (len(results.datasets), "dataset"), (len(results.runs), "run")]
    return environment.get_template("page.html").render(
        name=results.name,
        size=" · ".join(count(*size) for size in sizes),
        findings=findings,
        cautions=cautions,
        sections=[section for section in _sections(results, analysis, figures) if _has_content(section)],
        colours=method_colours(results.methods),
        images=_embedded(results.folder, figures),
    )


def _sections(results: StudyResults, analysis: Analysis, figures: list[Figure]) -> list[Section]:
    def overview(section: str) -> list[Figure]:
        return [each for each in figures if each.dataset is None and SECTION_OF_KIND.get(each.kind, "") == section]

    study = results.study
    if study.kind == "models":
        of_kind = [
            Section("Hypotheses", [*studies.hypotheses(analysis), *galleries(overview("hypotheses"))]),
            Section("The two-digit rule", studies.two_digit_rule(analysis)),
        ]
    else:
        rules = studies.stopping_rules(analysis, study.stopping.ends_run)
        of_kind = [
            Section("Stopping rules", [*rules, *galleries(overview("stopping")), Fragment(explorer_html(results))]),
            Section("Sanity check", studies.sanity(analysis)),
        ]
    return [
        Section("Leaderboard", leaderboard(results, analysis, overview(""))),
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


def _embedded(folder: Path, figures: list[Figure]) -> dict[str, Embedded]:
    """By path, as many as fit; the prominent ones come first."""
    images, room = {}, MOST_IMAGE_BYTES
    for figure in sorted(figures, key=lambda figure: (not figure.prominent, figure.method is not None)):
        png = (folder / figure.path).read_bytes()
        if len(png) <= room:
            room -= len(png)
            with Image.open(folder / figure.path) as image:
                scale = PIXELS_PER_INCH / image.info["dpi"][0]
                size = (round(scale * side) for side in image.size)
            images[figure.path] = Embedded(base64.b64encode(png).decode(), *size)
    return images
