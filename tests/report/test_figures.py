"""The figures of real studies: which there are, what they show, and what they survive."""

from collections import Counter
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_hex
from PIL import Image

from analysis_support import analyse, made_up
from fairtrial.kinds import presenter_of
from fairtrial.report.latex import write_latex
from fairtrial.report.page.document import draw_dataset, sections_of
from fairtrial.report.plots.plate import STATUS_WORDS, save_plates
from fairtrial.report.style import method_colours
from figures_support import altered, artists, cut_off, lost, pick, plates_of, texts, words

WINE, PRICES, KINDS = "<b>wine</b> $x$", "<b>prices</b> a_b&c%", "../kinds"


@pytest.fixture(scope="module")
def wine(optimiser_results):
    return plates_of(optimiser_results, WINE)


@pytest.fixture(scope="module")
def prices(model_results):
    return plates_of(model_results, PRICES)


@pytest.fixture(scope="module")
def optimiser_overview(optimiser_results):
    return plates_of(optimiser_results)


@pytest.fixture(scope="module")
def model_overview(model_results):
    return plates_of(model_results)


def kinds(plates):
    return Counter(plate.kind for plate in plates)


def cell(results, method):
    return results.runs.query("dataset == @WINE and architecture == '3' and method == @method")


def test_an_optimiser_study_has_every_figure(wine, optimiser_overview):
    assert kinds(wine) == {"box": 2 * 6, "curves-mean": 2 * 4, "curves-median": 2 * 4, "medians": 2 * 2}
    once = dict.fromkeys(["leaderboard", "differences", "cost", "stopping", "targets"], 1)
    assert kinds(optimiser_overview) == once | {"critical-difference": 2, "wins": 2, "profile": 2}


def test_a_model_study_has_every_figure(prices, model_overview):
    assert kinds(prices) == {"features": 1, "residuals": 2, "estimates": 2, "history": 4}
    assert kinds(model_overview) == {"leaderboard": 1, "differences": 1, "cost": 1, "tuning": 4} | dict.fromkeys(
        ["scores", "gain", "times", "preprocessing", "h1", "h2"], 2
    )


@pytest.mark.slow
def test_every_kind_names_its_axes_and_keeps_its_text_on_the_paper(wine, prices, optimiser_overview, model_overview):
    for plate in {
        plate.kind: plate for plate in [*model_overview, *prices, *optimiser_overview, *wine[:10], wine[-1]]
    }.values():
        assert cut_off(plate.sheet) == [], plate.kind
        framed = [axes for axes in plate.sheet.figure.axes if axes.axison]
        assert all(axes.get_xlabel() for axes in framed), plate.kind
        assert not framed or not framed[0].yaxis.get_visible() or framed[0].get_ylabel(), plate.kind


def test_a_box_shows_the_five_numbers_in_the_methods_colour(wine, optimiser_results):
    sheet = pick(wine, "box", variant="3", part="test_error").sheet
    (lower, upper), (medians,) = artists(sheet, "whiskers"), artists(sheet, "medians")
    for method in ("backprop", "ga1", "irprop-plus"):
        (row,) = [label.get_position()[1] for label in sheet.axes[0].texts if label.get_text() == method]
        (low, q1), (high, q3), (median, _) = (each.get_segments()[row][:, 0] for each in (lower, upper, medians))
        five = np.quantile(cell(optimiser_results, method)["test_error"], [0, 0.25, 0.5, 0.75, 1])
        np.testing.assert_allclose([low, q1, median, q3, high], five)
        body = artists(sheet, "box")[row]
        np.testing.assert_allclose(body.get_bbox().intervalx, [q1, q3])
        assert to_hex(body.get_edgecolor()).upper() == method_colours(optimiser_results.methods)[method]


@pytest.mark.parametrize("average", [np.mean, np.median])
def test_a_curve_is_the_average_of_the_stored_ones_up_to_the_cut(wine, optimiser_results, average):
    runs = cell(optimiser_results, "irprop-plus")
    sheet = pick(wine, f"curves-{average.__name__}", variant="3", method="irprop-plus").sheet
    cut = runs["stop_epoch"].fillna(runs["epoch_cap"]).quantile(0.75)
    assert sheet.figure.axes[0].get_xlim() == pytest.approx((0, cut))
    stored = [optimiser_results.run(path).arrays for path in runs["path"]]
    for error in ("training", "validation", "test"):
        x, y = artists(sheet, error)[0].get_data()
        expected = average([arrays[f"{error}_error"] for arrays in stored], axis=0)
        np.testing.assert_allclose(y, expected[np.searchsorted(stored[0]["epoch"], x)], rtol=1e-5)


def test_a_budget_of_work_puts_curves_against_work(optimiser_results, tmp_path):
    budget = optimiser_results.study.budget.model_copy(update={"rule": "work"})
    results = altered(optimiser_results, tmp_path, keep=lambda labels: labels["method"] == "ga1", budget=budget)
    plots = [plate.sheet.figure.axes[0] for plate in plates_of(results, "iris") if plate.kind != "box"]
    assert len(plots) == 3 and all(axes.get_xlabel().startswith("Work") and axes.get_xlim()[1] > 1e4 for axes in plots)


def test_the_stopping_plot_shows_the_replay(optimiser_overview, optimiser_results):
    sheet, rules = pick(optimiser_overview, "stopping").sheet, analyse(optimiser_results).stopping_rules
    for family, own in rules.groupby("family"):
        np.testing.assert_allclose(
            artists(sheet, family)[0].get_xydata(), 100 * own[["epochs_share", "error_lost_share"]]
        )
    assert {f"{rule.never_fired} of {rule.runs - rule.unscored}" for rule in rules.itertuples()} <= set(texts(sheet))


def test_the_matrix_reads_row_against_column(optimiser_overview, optimiser_results):
    sheet, analysis = pick(optimiser_overview, "wins", part="test_error").sheet, analyse(optimiser_results)
    order = analysis.ranks.query("measure == 'test_error'")["method"].tolist()
    drawn = {text.get_position(): text.get_text() for text in artists(sheet, "record")}
    for pair in analysis.wins.query("measure == 'test_error'").itertuples():
        assert drawn[order.index(pair.b), order.index(pair.a)] == f"{pair.wins}–{pair.ties}–{pair.losses}"


def test_tuning_ends_at_the_score_of_the_chosen_setting(model_overview, model_results):
    lines = artists(pick(model_overview, "tuning", part="regression", variant="on").sheet, "method")
    chosen = model_results.runs.query("selected and dataset == @PRICES and preprocessing == 'on'")
    means, colours = chosen.groupby("method")["test_score"].mean(), method_colours(model_results.methods)
    ends = {line.get_color(): line.get_ydata()[-1] for line in lines}
    assert ends == pytest.approx({colours[method]: means[method] for method in ("mlp", "xgboost")})


def test_the_history_marks_the_choice_and_the_residuals_are_the_test_rows(prices, model_results):
    chosen = model_results.runs.query("selected and dataset == @PRICES and preprocessing == 'off' and method == 'mlp'")
    (mark,) = artists(pick(prices, "history", variant="off", method="mlp").sheet, "choice")
    assert mark.get_xydata().tolist() == chosen[["best_iteration", "validation_loss"]][:1].to_numpy().tolist()
    sheet = pick(prices, "residuals", variant="off").sheet
    (dots,) = [line for line in artists(sheet, "residuals") if line.axes.get_label().startswith("mlp")]
    split = int(words(sheet).split("of split ")[1].split(",")[0])
    truth = model_results.dataset(PRICES).target[model_results.split(PRICES, split).test]
    np.testing.assert_allclose(dots.get_xydata().sum(axis=1), truth)
    assert 1 - np.mean(dots.get_ydata() ** 2) / truth.var() == pytest.approx(chosen["test_score"].iloc[split], abs=1e-5)


def test_runs_that_are_not_ok_are_counted_on_the_figures(wine, prices, optimiser_results, model_results):
    diverged = (cell(optimiser_results, "=1+1")["status"] == "diverged").sum()
    failed = len(model_results.runs.query("status == 'failed' and dataset == @PRICES and preprocessing == 'on'"))
    assert f"=1+1: {diverged} diverged" in words(pick(wine, "medians", variant="3", part="epoch").sheet)
    assert f"{diverged} diverged" in texts(pick(wine, "box", variant="3", part="test_error").sheet)
    assert f"=1+1: {failed} failed" in words(pick(prices, "residuals", variant="on").sheet)


@pytest.mark.slow
def test_files_stay_in_the_study_folder_and_come_in_the_formats_asked_for(model_results, tmp_path):
    def keep(labels):
        return labels["method"] == "linear" and labels["preprocessing"] == "on"

    results = altered(model_results, tmp_path / "study", keep=keep, figure_formats=["pdf", "svg"])
    figures, files = draw_dataset(presenter_of(results), KINDS)
    assert sorted(files) == sorted(path for path in tmp_path.rglob("*") if path.is_file())
    assert [figure.kind for figure in figures] == ["features", "precision-recall", "calibration", "roc", "estimates"]
    for figure in figures:
        png = results.folder / figure.path
        assert png.resolve().parents[1] == results.folder / "figures" and KINDS in figure.caption
        assert Image.open(png).width > 600
        assert (
            png.with_suffix(".pdf").read_bytes().startswith(b"%PDF") and "<svg" in png.with_suffix(".svg").read_text()
        )
    before = [path.read_bytes() for path in files]
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert [path.read_bytes() for path in draw_dataset(presenter_of(results), KINDS)[1]] == before


def _scaled(factor):
    def scale(values):
        losses = [name for name in values if name.endswith(("error", "loss", "history", "smooth"))]
        return values | {name: values[name] * factor for name in losses if not isinstance(values[name], str | None)}

    return lambda run: replace(run, arrays=scale(run.arrays), figures=scale(run.figures))


def _one_cell(labels):
    return labels["dataset"] in ("iris", PRICES) and labels.get("preprocessing") != "off"


AWKWARD = {
    "all runs lost": (lambda run: lost(run, "timeout" if run.labels["trial"] else "failed"), _one_cell),
    "one trial of one method": (
        lambda run: run,
        lambda labels: _one_cell(labels) and labels["trial"] == 0 and labels["method"] in ("ga1", "mlp"),
    ),
    "the baseline lost": (
        lambda run: lost(run, "timeout") if run.labels["method"] in ("backprop", "linear", "xgboost") else run,
        lambda labels: True,
    ),
    "errors of zero": (_scaled(0), _one_cell),
    "vast errors": (_scaled(1e30), _one_cell),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["model_results", "optimiser_results"])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_studies_are_drawn_and_explained(request, tmp_path, kind, case):
    results = altered(request.getfixturevalue(kind), tmp_path, *AWKWARD[case])
    plates = [*plates_of(results), *plates_of(results, results.datasets[-1])]
    said = " ".join(words(plate.sheet) for plate in plates)
    assert all(STATUS_WORDS[status] in said for status in set(results.runs["status"]) - {"ok"})
    assert "nan" not in said.replace(",", " ").split()
    assert [text for plate in {plate.kind: plate for plate in plates}.values() for text in cut_off(plate.sheet)] == []
    presenter = presenter_of(results)
    assert not any("nan" in path.read_text() for path in write_latex(presenter, sections_of(presenter, [])))


@pytest.mark.slow
def test_several_datasets_of_one_task_get_ranks_and_records_in_files_of_their_own(tmp_path):
    cells = {(f"d{n}", "on"): {"mlp": [0.9 - n / 10], "xgboost": [0.5]} for n in range(6)}
    results = made_up(tmp_path, "models", cells, preset="models-published")
    plates = plates_of(results)
    figures, files = save_plates(results, None, plates)
    assert figures[0].kind == "leaderboard" and len(set(files)) == len(figures)
    assert {"critical-difference", "wins"} <= {figure.kind for figure in figures}
    bars = [artists(pick(plates, "two-digit").sheet, outcome)[0] for outcome in ("wins", "ties", "losses")]
    assert "xgboost against mlp" in texts(pick(plates, "two-digit").sheet)
    assert [bar.get_width() for bar in bars] == [1, 1, 4]
