"""The page as a whole: the order of its sections, and its templates."""

import re
from dataclasses import replace
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fairtrial.files import write_text
from fairtrial.report.latex import write_latex
from fairtrial.report.overview import overview_plates
from fairtrial.report.page import records
from fairtrial.report.page.answer import CURVES, answer, comparison
from fairtrial.report.page.blocks import Block, Figure, Section, Table, Text, galleries, pruned
from fairtrial.report.page.datasets import dataset_sections, tuning
from fairtrial.report.page.downloads import embedded, table_files
from fairtrial.report.page.leaderboard import leaderboard
from fairtrial.report.page.records import methods_paragraph
from fairtrial.report.page.terms import Glossary
from fairtrial.report.plots.plate import save_plates
from fairtrial.report.presenter import Presenter
from fairtrial.report.style import MUTED, method_colours
from fairtrial.wording import count

MOST_BYTES = 24_000_000  # Figures that would take the page past this are linked, not embedded.
MARKUP_OF_A_FIGURE = 600  # bytes, beyond those of a link to it
PRINTED_NAME, PRINTED_PROSE, PADDING = 21, 15, 2  # letters of a column on paper, as print.css has them


def draw_dataset(presenter: Presenter, dataset: str) -> tuple[list[Figure], list[Path]]:
    """One dataset's figures, and every file made."""
    results = presenter.results
    figures, files = save_plates(results, dataset, presenter.dataset_plates(dataset) if results.study.figures else [])
    return figures, files + presenter.write_dataset_latex(dataset)


def write_page(presenter: Presenter, figures: list[Figure]) -> list[Path]:
    """`figures` are the datasets'. Returns every file made."""
    overview, files = save_plates(presenter.results, None, overview_plates(presenter))
    sections = sections_of(presenter, figures := [*overview, *figures])
    page = write_text(presenter.results.folder / "report.html", page_html(presenter, sections, figures))
    return [page, *files, *write_latex(presenter, sections)]


def page_html(presenter: Presenter, sections: list[Section], figures: list[Figure]) -> str:
    results = presenter.results
    glossary = Glossary(presenter)
    first_screen = answer(presenter, glossary)
    sections = [replace(each, blocks=glossary.explained(each.blocks)) for each in sections]
    sizes = {results.study.noun: results.methods, "dataset": results.datasets, "run": results.files.runs}
    names = {"dataset": results.datasets, "method": results.methods}
    vectors = sorted(set(results.study.figure_formats) - {"png"})
    context = {
        "name": results.name,
        "size": " · ".join(count(len(own), noun) for noun, own in sizes.items()),
        "answer": first_screen,
        "sections": [*sections, Section("Terms", [glossary.whole()])],
        "filters": {what: own for what, own in names.items() if len(own) > 1},
        "colours": dict.fromkeys(results.study.methods, MUTED) | method_colours(results.methods),
        "vectors": vectors,
    }
    template = _environment(names).get_template("page.html")
    page = template.render(context, images=embedded(results.folder, figures, vectors, MOST_BYTES))
    if len(page.encode()) <= MOST_BYTES:
        return page
    room = MOST_BYTES - len(template.render(context, images={}).encode()) - MARKUP_OF_A_FIGURE * len(figures)
    return template.render(context, images=embedded(results.folder, figures, vectors, room))


def _environment(names: dict[str, list[str]]) -> Environment:
    numbers = {what: {name: number for number, name in enumerate(own)} for what, own in names.items()}

    def about(**subjects: str | None) -> Markup:
        """The attributes by which page.js filters."""
        known = {what: numbers[what][name] for what, name in subjects.items() if name in numbers[what]}
        return Markup("".join(f' data-{what}="{number}"' for what, number in known.items()))

    environment = Environment(
        loader=PackageLoader("fairtrial.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["about"] = about
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "files": table_files,
        "stem": lambda caption: "-".join(re.findall(r"\w+", caption.split(";")[0].lower()))[:60],
        "letters": _letters,
    }
    return environment


def _letters(table: Table) -> int:
    """The table's least width on paper, where text breaks between words."""
    total = 0
    for title, *cells in zip(table.header, *table.rows, strict=True):
        widths = [2 if "tall" in table.style else max(map(len, title.text.split()), default=0)]
        for cell in cells:
            if cell.style.startswith(("name", "verdict")):
                widths.append(min(len(cell.text), PRINTED_NAME) + 2)
            elif cell.style.startswith(("prose", "setting", "digest")):
                widths.append(PRINTED_PROSE)
            elif "number" in cell.style and "grid" not in table.style:
                widths.append(len(cell.text))
            else:
                widths.append(max(map(len, cell.text.split()), default=0))
        total += max(widths) + PADDING
    return total


def sections_of(presenter: Presenter, figures: list[Figure]) -> list[Section]:
    results = presenter.results
    overview = [figure for figure in figures if figure.dataset is None]

    def take(*kinds: str) -> list[Figure]:
        """What is not taken goes with the leaderboard."""
        taken = [figure for figure in overview if figure.kind in kinds]
        overview[:] = [figure for figure in overview if figure.kind not in kinds]
        return taken

    of_kind = presenter.sections(lambda *kinds: galleries(take(*kinds)))
    charts, of_grids = take("differences", "cost"), take("tuning")
    others = [figure for figure in figures if figure.kind not in (*CURVES, "search")]
    paragraph: list[Block] = [Text("To paste into a paper:", "note"), Text(methods_paragraph(presenter), "quote")]
    sections = [
        Section("How do the methods compare?", list(comparison(results, charts, figures)), label="Comparison"),
        *(section for section in of_kind if section.leads),
        Section("What did tuning buy?", list(tuning(results, of_grids, figures)), label="Tuning"),
        Section("Leaderboard", leaderboard(presenter, overview)),
        Section("Datasets", dataset_sections(presenter, others)),
        *(section for section in of_kind if not section.leads),
        Section("Failures", [*records.failures(results), *presenter.silent_failures()]),
        Section("Audit", records.audit(results)),
        Section("Methods", paragraph),
        Section("Provenance", records.provenance(results)),
    ]
    return [each for each in pruned(sections) if isinstance(each, Section)]
