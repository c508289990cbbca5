"""The pages that the workflow wrote, in real Chromium. Each is a copy, alone in its folder as if it had been mailed."""

import re
import shutil
import subprocess

import pandas as pd
import pytest

from browser_support import browser, needs_chromium
from fairtrial.report.style import method_colours
from figures_support import compiled, needs_pdflatex

pytestmark = needs_chromium

DESKTOP, PHONE = {"width": 1200, "height": 800}, {"width": 360, "height": 740}
UNFOLD = "open => document.querySelectorAll('details').forEach(fold => { fold.open = open; })"
SCORES = ".table:has(th:text-is('SD'), th :text-is('SD'))"


@pytest.fixture(scope="module", params=["model_results", "optimiser_results"])
def results(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def opened(results, tmp_path_factory):
    with browser(shutil.copyfile(results.folder / "report.html", tmp_path_factory.mktemp("mail") / "r.html")) as visit:
        yield visit


@pytest.fixture
def page(opened):
    opened.page.set_viewport_size(DESKTOP)
    opened.page.evaluate(UNFOLD, True)
    opened.page.evaluate("scrollTo(0, 0)")
    yield opened.page
    assert (opened.errors, opened.requests) == ([], [])


def saved(page, link, folder):
    with page.expect_download() as download:
        link.click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def first_scores(results):
    summary = results.analysis.summary
    return summary[(summary[results.cell] == summary[results.cell].iloc[0]).all(axis="columns")].set_index("method")


@pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_first_screen_names_the_method_for_each_dataset(page, results, screen):
    page.set_viewport_size(screen)
    in_view = page.eval_on_selector_all(
        "#answer :is(.picks p, .card .advice)",
        """lines => lines.filter(line => line.offsetHeight && line.getBoundingClientRect().bottom < innerHeight)
            .map(line => [line.querySelector("strong").innerText, (line.closest(".card") ?? line).innerText])""",
    )
    for row in results.analysis.decisions:
        assert any(method == row.method and row.dataset in text for method, text in in_view)


@pytest.mark.slow
def test_the_navigation_stays_in_view_and_leads_to_every_section(page):
    links = page.locator("nav a")
    assert links.count() == page.locator("main > section").count() + 1
    for link in links.all()[1:]:
        link.click()
        bar, heading = page.locator(".bar").bounding_box(), page.locator(":target > h2").bounding_box()
        assert bar["y"] == 0 and bar["height"] <= heading["y"] < DESKTOP["height"]


def test_every_figure_is_shown_once_and_each_figure_and_table_has_its_downloads(page, results):
    drawn = [path.relative_to(results.folder).as_posix() for path in results.folder.glob("figures/**/*.png")]
    assert sorted(page.locator("figure:has([download$='.png']) .path").all_inner_texts()) == sorted(drawn)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    tables = page.locator(".table:has([download$='.csv']):has([download$='.tex']) table")
    assert tables.count() == page.locator("table:not(.interactive *)").count()


def test_downloads_are_the_figures_file_and_the_unrounded_table(page, results, tmp_path):
    figure = page.locator("figure").first
    png = saved(page, figure.get_by_text("PNG", exact=True), tmp_path)
    assert png.read_bytes() == (results.folder / figure.locator(".path").inner_text()).read_bytes()
    table = pd.read_csv(saved(page, page.locator(SCORES).first.get_by_text("CSV"), tmp_path))
    means = first_scores(results)["mean"].rename({"=1+1": "'=1+1"})
    assert dict(zip(table["Method"], table["Mean"], strict=True)) == pytest.approx(dict(means), rel=1e-12, nan_ok=True)


@needs_pdflatex
@pytest.mark.slow
def test_the_latex_of_every_table_compiles(page, tmp_path):
    # Chromium holds back more than ten downloads a second, as a page might force them on its reader.
    pieces = []
    for link in page.locator("[download$='.tex']").all():
        pieces.append(saved(page, link, tmp_path).read_text())
        page.wait_for_timeout(120)
    opening = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "all.tex").write_text("\n".join([opening, *pieces, r"\end{document}"]))
    assert "Missing character" not in compiled(tmp_path / "all.tex")


def test_a_table_sorts_by_number_both_ways_and_goes_back(page, results):
    table, sd = page.locator(SCORES).first, first_scores(results)["sd"]

    def order():
        return table.locator("td:first-child").all_inner_texts()

    before = order()
    for rising in (True, False):
        table.get_by_role("button", name="SD").click()
        shown = sd[order()].round(3)
        assert shown.equals(shown.sort_values(ascending=rising, kind="stable"))
    table.get_by_role("button", name="SD").press("Enter")
    assert order() == before


@pytest.mark.slow
def test_filters_leave_one_dataset_and_one_method_and_can_be_undone(page, results):
    whole, (kept, other), method = page.inner_text("main"), results.datasets, results.study.baseline
    page.select_option(".filters [name=dataset]", label=kept)
    page.select_option(".filters [name=method]", label=method)
    rows = page.locator("main .table tbody tr:visible").all_inner_texts()
    assert any(kept in row for row in rows) and not any(other in row for row in rows)
    assert all(method in row for row in rows if any(name in row for name in results.methods))
    assert all(kept in title for title in page.locator(".card h2:visible").all_inner_texts())
    captions = page.eval_on_selector_all("#datasets img:visible", "images => images.map(image => image.alt)")
    assert captions and all(kept in caption for caption in captions)
    for name in ("dataset", "method"):
        page.select_option(f".filters [name={name}]", "")
    assert page.inner_text("main") == whole


def test_users_names_and_messages_stay_text(page, results):
    text = page.inner_text("main")
    assert all(name in text for name in [*results.datasets, "=1+1"])
    assert results.runs["message"].max().splitlines()[-1] in text
    assert page.locator(":is(header, main) :is(b, script):not(.interactive *, #explorer *)").count() == 0


def test_a_method_has_the_colour_of_its_figures_everywhere(page, results):
    shown = page.eval_on_selector_all(
        ".table .swatch", "dots => dots.map(dot => [dot.parentNode.textContent, dot.getAttribute('style')])"
    )
    expected = {(method, f"background:{colour}") for method, colour in method_colours(results.methods).items()}
    assert set(map(tuple, shown)) == expected


def test_on_a_phone_nothing_sticks_out_the_first_column_stays_and_a_figure_shrinks_again(page):
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    frame = page.locator(".table:has(th :text-is('p (Holm)')) .scroll").first
    left = frame.locator("td").first.bounding_box()["x"]
    assert frame.evaluate("frame => { frame.scrollLeft = 200; return frame.scrollLeft; }") == 200
    assert frame.locator("td").first.bounding_box()["x"] == left
    figure, widths = page.locator(".zoom").first, []
    for _ in range(2):
        figure.click()
        widths.append(figure.locator("img").bounding_box()["width"])
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert widths[0] > PHONE["width"] > widths[1]


def test_each_diagram_stands_with_its_ranking(page, results):
    # Only the optimiser study has two datasets in a ranking.
    titles = page.eval_on_selector_all(
        "figure:has(.path:text('critical-difference'))",
        "figures => figures.map(figure => [figure.closest('details').firstChild.textContent, figure.innerText])",
    )
    assert len(titles) == (2 if results.study.kind == "optimisers" else 0)
    assert all(("work" in title.lower()) == ("_work" in path) for title, path in titles)


@pytest.mark.slow
@pytest.mark.skipif(shutil.which("pdftotext") is None, reason="needs pdftotext on PATH")
def test_a4_has_every_word_of_every_table_folded_or_not(page, tmp_path):
    cells = page.locator(".table :is(td, th):not(.tall th)").all_inner_texts()
    page.evaluate(UNFOLD, False)
    page.pdf(path=tmp_path / "a4.pdf", format="A4")
    assert page.locator("details[open]").count() == 0
    printed = subprocess.run(
        ["pdftotext", "-raw", tmp_path / "a4.pdf", "-"], capture_output=True, text=True, check=True
    )
    letters = re.sub(r"\s", "", printed.stdout)
    assert [cell for cell in set(cells) if re.sub(r"\s", "", cell) not in letters] == []
    # Chromium would shrink a page that is too wide, and so hide the fault above.
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 1000})  # 186 mm
    page.evaluate(UNFOLD, True)
    width = page.evaluate("document.documentElement.scrollWidth")
    page.emulate_media(media="screen")
    assert width == 703
