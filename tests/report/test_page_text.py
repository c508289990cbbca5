"""What the page says, for studies with chosen scores."""

import html
import re

import numpy as np
import pytest
import yaml
from PIL import Image

from analysis_support import analyse, made_up, plain_dataset, trial
from fairtrial.report.figure import Figure
from fairtrial.report.page import document
from fairtrial.report.page.headline import headline
from fairtrial.report.page.methods import methods_paragraph
from fairtrial.workflow.studies import validate_config

NOISE = np.array([0.001, -0.002, 0.0, 0.003, -0.002])


def told(results):
    return " ".join(sentence for part in headline(results, analyse(results)) for sentence in part)


def page_text(results):
    page = document.page_html(results, analyse(results), [])
    page = re.sub(r"<(style|script).*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def test_the_answer_on_one_dataset(tmp_path):
    methods = {"linear": [0.5] * 5, "mlp": 0.7 + NOISE, "xgboost": 0.699 - NOISE / 2, "wild": 0.6 + 90 * NOISE}
    assert told(made_up(tmp_path, "models", {("d", "on"): methods})).startswith(
        "d, preprocessing on: mlp has the highest test R² (0.700). It is better than linear (0.500), "
        "equivalent to xgboost (0.699), and undecided against wild (0.600). Undecided does not mean equal"
    )


def test_a_lead_within_the_noise_is_not_called_a_win(tmp_path):
    text = told(made_up(tmp_path, "optimisers", {("d", "4"): {"a": 5 + 900 * NOISE, "b": [4.9] * 5}}))
    assert "b has the lowest test error (4.90), but its lead over a (5.00) is undecided." in text
    assert "better" not in text


def test_pairs_that_were_not_tested_get_no_verdict(tmp_path):
    methods = {"a": [0.5] * 5, "b": 0.7 + NOISE, "c": 0.3 + NOISE}
    text = told(made_up(tmp_path, "models", {("d", "on"): methods}, comparisons="baseline"))
    assert text.endswith("It is better than a (0.500). The others against a: 1 worse.")


@pytest.mark.parametrize(
    ("datasets", "sentence"),
    [
        (6, "Across datasets, b is better than a."),
        (5, "too few datasets for a verdict across them. Dataset by dataset, b is better in 5 of its 5 comparisons."),
    ],
)
def test_the_answer_across_datasets(tmp_path, datasets, sentence):
    cells = {(f"d{number}", "4"): {"a": [3.0, 3.0], "b": [1.0, 1.001]} for number in range(datasets)}
    results = made_up(tmp_path, "optimisers", cells)
    text = page_text(results)
    assert f"By test error on {datasets} datasets, b comes first (mean rank 1.0), then a (2.0)." in text
    assert sentence in text
    assert "By work to match a, b comes first" in text
    assert "speaks of these datasets only" in text


def test_h1_and_h2_of_a_large_study(tmp_path):
    cells = {
        (f"d{number}", variant): {"mlp": [mlp + number / 1000, mlp + number / 1000], "xgboost": [0.6, 0.6]}
        for number in range(5)
        for variant, mlp in (("off", 0.5), ("on", 0.6))
    }
    assert "xgboost?" not in told(made_up(tmp_path / "own", "models", cells, preset="models-strong"))
    text = told(made_up(tmp_path, "models", cells, preset="models-fair"))
    assert "mlp equals or beats xgboost on 0 of 5 regression datasets (5 with preprocessing)." in text
    assert "more than xgboost? Of 5 regression datasets, yes on 5; mlp's mean extra gain is +0.100" in text


def test_cautions(tmp_path):
    leaky = plain_dataset()
    leaky.features[:, 1] = leaky.target
    cells = {("d", "on"): {"a": [0.5, 0.6, 0.7], "b": [0.4, 0.5, 0.7], "c": [0.9, "failed", "timeout"]}}
    results = made_up(tmp_path, "models", cells, {"d": leaky}, split={"shuffle": False})
    results.files.skipped.append("gone")
    text = page_text(results)
    for caution in [
        "a has the highest test R² (0.600)",
        "No verdict on c, for want of a score in every trial.",
        "Of 9 runs, 1 failed and 1 timed out (c).",
        "c has no score in 2 of 3 trials (the rest average 0.900).",
        "Skipped, as the mirror lacks them: gone.",
        "d: 'z'",
        "speak of the models fitted to its training rows",
        "ValueError: <i>no luck</i>",
    ]:
        assert caution in text


@pytest.mark.parametrize(("lowest", "warned"), [(-0.9, False), (-69.6, True)])
def test_a_trial_that_swamps_the_mean_is_named(tmp_path, lowest, warned):
    text = told(made_up(tmp_path, "models", {("d", "on"): {"a": [0.8, lowest, 0.8], "b": [0.7] * 3}}))
    assert ("in single trials on d (a), which can swamp a mean" in text) == warned


def test_a_dataset_that_was_cut_is_named(tmp_path):
    rows, cells = plain_dataset().rows, {("d", "on"): {"a": [0.5, 0.6]}}
    assert "Only a random" not in told(made_up(tmp_path / "whole", "models", cells, split={"max_rows": rows}))
    cut = made_up(tmp_path / "cut", "models", cells, split={"max_rows": rows - 1})
    assert f"Only a random {rows - 1} rows of d were used" in told(cut)


def test_seconds_of_two_engines_come_with_a_warning(tmp_path):
    methods = {"a": [trial([5])] * 2, "b": [trial([4], engine="python")] * 2}
    assert "Seconds do not compare" in page_text(made_up(tmp_path, "optimisers", {("d", "4"): methods}))


@pytest.mark.parametrize(("kind", "variants"), [("models", ["off", "on"]), ("optimisers", ["4", "linear"])])
@pytest.mark.parametrize(
    ("datasets", "methods", "sentence"),
    [
        (1, {"mlp": [0.5], "xgboost": [0.6]}, "One trial gives no measure of uncertainty"),
        (3, {"mlp": [0.0, 0.0], "xgboost": [0.0, 0.0]}, "mlp and xgboost share first place"),
        (3, {"mlp": [0.5, 0.6]}, "mlp is the only method"),
        (3, {"mlp": ["failed", 0.5], "xgboost": [0.5, "diverged"]}, "no method has a score in every trial"),
        (1, {"mlp": ["failed"], "xgboost": ["timeout"]}, "No run gave a score"),
    ],
    ids=["one trial", "all equal", "one method", "each fails once", "all fail"],
)
def test_degenerate_studies_get_a_sentence_and_no_nan(tmp_path, kind, variants, datasets, methods, sentence):
    cells = {(f"d{number}", variant): methods for number in range(datasets) for variant in variants}
    text = page_text(made_up(tmp_path, kind, cells))
    assert sentence in text
    assert not re.search(r"\b(nan|inf|None|<NA>)\b(?!:)", text)


def test_the_methods_paragraph_follows_the_settings(tmp_path):
    settings = {"margin": 0.02, "comparisons": "baseline", "steps": {"clip_outliers": False, "skew_limit": 2}}
    results = made_up(tmp_path, "models", {("d", "on"): {"a": [0.5] * 3, "b": [0.6] * 3}}, **settings)
    text = methods_paragraph(results, analyse(results))
    for phrase in ["each of 3 trials", "60/20/20", "skewness beyond ±2", "compared with a by the corrected", "±0.02"]:
        assert phrase in text
    assert "clipped" not in text
    assert "Friedman" not in text


@pytest.mark.parametrize("fixture", ["model_results", "optimiser_results"])
def test_the_resolved_config_gives_the_same_study(request, fixture, monkeypatch):
    results = request.getfixturevalue(fixture)
    page = (results.folder / "report.html").read_text()
    shown = html.unescape(re.search(r"Resolved config.*?<pre>(.*?)</pre>", page, re.DOTALL)[1])
    monkeypatch.chdir(results.folder.parents[1])
    again = validate_config(yaml.safe_load(shown)).studies[results.name]
    assert again.model_dump(exclude={"preset", "only"}) == results.study.model_dump(exclude={"preset", "only"})


def test_figures_that_do_not_fit_are_linked_the_minor_ones_first(tmp_path, monkeypatch):
    results = made_up(tmp_path, "models", {("d", "on"): {"a": [0.5]}})
    figures = [Figure(f"{name}.png", name, "d", "on", "roc", None, name == "major") for name in ("minor #1", "major")]
    for figure in figures:
        Image.new("L", (300, 150)).save(tmp_path / figure.path, dpi=(150, 150), compress_level=0)
    monkeypatch.setattr(document, "MOST_BYTES", 100_000)
    page = document.page_html(results, analyse(results), figures)
    assert re.findall(r'alt="(.*?)"', page) == ["major"]
    assert len(page.encode()) < 100_000
    assert 'href="minor%20%231.png"' in page
