"""The pages that the workflow wrote, in real Chromium."""

import pytest

from browser_support import browser, needs_chromium
from fairtrial.report.style import method_colours

pytestmark = needs_chromium

OWN_SECTIONS = {"models": ["Hypotheses", "The two-digit rule"], "optimisers": ["Stopping rules", "Sanity check"]}
UNFOLD = """async () => {
    document.querySelectorAll("details").forEach(fold => { fold.open = true; });
    await Promise.all([...document.images].map(image => { image.loading = "eager"; return image.decode(); }));
}"""


@pytest.fixture(scope="module", params=["model_results", "optimiser_results"])
def results(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def visit(results):
    with browser(results.folder / "report.html") as opened:
        opened.page.evaluate(UNFOLD)
        yield opened


def test_no_errors_and_no_requests(visit):
    assert (visit.errors, visit.requests) == ([], [])


def test_the_answer_comes_first_and_is_what_the_terminal_printed(visit, results):
    printed = " ".join((results.folder.parents[1] / "printed.txt").read_text().split())
    sentences = visit.page.locator("header #answer :is(p, li)").all_inner_texts()
    assert len(sentences) > 2
    assert all(sentence in printed for sentence in sentences)


def test_sections_and_their_links(visit, results):
    own = OWN_SECTIONS[results.study.kind]
    titles = ["Leaderboard", "Datasets", *own, "Failures", "Audit", "Methods", "Provenance"]
    targets = visit.page.eval_on_selector_all(
        "nav a", "links => links.map(link => document.querySelector(link.hash + ' > h2').textContent)"
    )
    assert targets == titles


def test_every_figure_is_shown_once(visit, results):
    drawn = [path.relative_to(results.folder).as_posix() for path in results.folder.glob("figures/**/*.png")]
    assert sorted(visit.page.locator(".gallery figcaption").all_inner_texts()) == sorted(drawn)


def test_users_names_and_messages_stay_text(visit, results):
    text = visit.page.inner_text("main")
    assert all(name in text for name in [*results.datasets, "=1+1"])
    assert results.runs["message"].max().splitlines()[-1] in text
    assert visit.page.locator("main :is(b, script):not(#explorer *, #explorer ~ script)").count() == 0


def test_a_method_has_the_colour_of_its_figures_everywhere(visit, results):
    shown = visit.page.eval_on_selector_all(
        ".swatch", "dots => dots.map(dot => [dot.parentNode.textContent, dot.getAttribute('style')])"
    )
    expected = {(method, f"background:{colour}") for method, colour in method_colours(results.methods).items()}
    assert set(map(tuple, shown)) == expected


def test_nothing_sticks_out_on_a_phone(visit):
    visit.page.set_viewport_size({"width": 360, "height": 740})
    assert visit.page.evaluate("document.documentElement.scrollWidth") == 360


def test_each_diagram_stands_with_its_ranking(visit, results):
    # Only the optimiser study has two datasets in a ranking.
    titles = visit.page.eval_on_selector_all(
        "figure:has(figcaption:text('critical-difference'))",
        "figures => figures.map(figure => figure.closest('details').firstChild.textContent + figure.innerText)",
    )
    assert len(titles) == (2 if results.study.kind == "optimisers" else 0)
    assert all(("By work" in title) == ("_work" in title) for title in titles)
