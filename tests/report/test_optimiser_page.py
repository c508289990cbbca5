"""What an optimiser study's page, figures and LaTeX say about its loss and its work."""

import re

import numpy as np
import pytest

from analysis_support import made_up, plain_dataset, trial
from fairtrial.kinds import presenter_of
from fairtrial.optimisers.report import dataset_figures, pgfplots
from fairtrial.optimisers.report.study_figures import share_charts
from fairtrial.optimisers.report.words import BUILT_IN
from fairtrial.optimisers.results import OWN_BEST
from fairtrial.optimisers.study import OPTIMISERS
from fairtrial.report.page.records import methods_paragraph
from fairtrial.report.plots.plate import house_style
from figures_support import plates_of, words
from workflow_support import fairtrial, load_results, write_config, write_table


def test_every_built_in_is_explained():
    assert set(BUILT_IN) == set(OPTIMISERS)


@pytest.mark.slow
def test_the_headline_names_the_winner_of_ranks_csv_where_it_is_another(tmp_path):
    methods = {"base": [trial([30, 20, 15, 10])], "idle": [trial([25, 26], work_per_look=1)], "quick": [trial([10, 5])]}
    results = made_up(tmp_path, "optimisers", {("d", "4"): methods})
    ranks = results.analysis.ranks.query("ranking == 'work' and measure == 'work'")
    to_match, own_best = presenter_of(results).answers()
    assert "quick" in to_match and "idle" not in to_match and OWN_BEST.label not in to_match
    assert ranks["method"].iloc[0] == "idle" and "idle" in own_best and OWN_BEST.label in own_best
    del methods["idle"]
    assert len(list(presenter_of(made_up(tmp_path, "optimisers", {("d", "4"): methods})).answers())) == 1


@pytest.mark.parametrize(("lowest", "leaves"), [(1e-9, True), (1.0, False)])
def test_a_pgfplots_box_that_leaves_the_frame_says_so(tmp_path, lowest, leaves):
    results = made_up(tmp_path, "optimisers", {("d", "4"): {"a": [lowest, 2.0, 3.0], "b": [90.0, 91.0, 92.0]}})
    pgfplots.write_blocks(results, "d", results.runs_of("d"))
    block = (tmp_path / "tables" / pgfplots.block_path("d", "4", "test_error")).read_text()
    assert (float(re.search("xmin=([^,]+)", block)[1]) > lowest) == leaves
    assert (dataset_figures.OFF_SCALE in re.search("xlabel=.*", block)[0]) == leaves


@pytest.mark.parametrize("last", [1e-21, 0])
def test_a_training_error_that_vanishes_does_not_flatten_the_figure(last):
    x = np.arange(1.0, 51)
    errors = {"training": np.append(np.geomspace(20, 1e-21, 49), last), "validation": np.geomspace(20, 2, 50)}
    summaries = {name: dataset_figures.Summary(x, y, y, y) for name, y in errors.items()}
    with house_style():
        (axes,) = dataset_figures.errors_sheet(summaries, "epoch", 50, "error", "title", "", "").figure.axes
    low, high = axes.get_ylim()
    assert axes.get_yscale() == "log" and low < 2 and 20 < high < 1000 * low


def test_only_a_plug_in_whose_seconds_nothing_explains_is_named(tmp_path):
    def runs(engine, seconds, steps):
        made = trial([9, 4], engine=engine)
        made["figures"] |= {"total_seconds": seconds, "total_work": 10**8, "total_steps": steps}
        return [made]

    methods = {
        "adam": runs("compiled", 0.01, 20_000),
        "cma-es": runs("python", 9, 100),
        "many-small-steps": runs("python", 2, 20_000),
        "solver": runs("python", 2, 100),
    }
    results = made_up(tmp_path, "optimisers", {("d", "4"): methods})
    assert results.slow_plug_ins[["method", "times"]].to_numpy().tolist() == [["solver", pytest.approx(2 / 0.015)]]
    (caution,) = [found.finding for found in results.analysis.findings if found.kind == "uncounted work"]
    assert "solver" in caution and all("solver" in chart.warning for chart in share_charts(results))


def test_a_pgfplots_profile_has_the_steps_of_its_table(optimiser_results):
    text = (optimiser_results.folder / "tables" / "profile_90.tex").read_text()
    curves = re.findall(r"coordinates \{(.*)\};\n\\addlegendentry\{(.*)\}", text)
    assert [method for _, method in curves] == optimiser_results.methods
    for points, method in curves:
        table = optimiser_results.analysis.profiles.query("level == 90 and method == @method")
        drawn = np.array(re.findall(r"\((.*?),(.*?)\)", points), float)
        assert drawn == pytest.approx(table[["ratio", "share"]].to_numpy() * [1, 100], rel=1e-3), method


def test_a_run_that_failed_has_its_datasets_measure(tmp_path):
    cells = {(name, "4"): {"a": ["failed"], "b": [0.5]} for name in ("kinds", "prices")}
    data = {"kinds": plain_dataset("classification")}
    results = made_up(tmp_path, "optimisers", cells, data, network={"loss": "cross-entropy"})
    assert results.analysis.summary["measure"].tolist() == ["test_cross_entropy"] * 2 + ["test_error"] * 2
    assert set(results.analysis.ranks["datasets"]) == {2}


def test_the_row_test_takes_each_rows_cross_entropy(tmp_path):
    def scored(seed):
        errors = np.random.default_rng(seed).exponential(size=8)
        made = trial([errors.mean()])
        answers = {"test_truth": np.eye(2)[[0] * 8], "test_prediction": np.exp(-errors)[:, None] * [1, -1] + [0, 1]}
        made["arrays"] |= answers | {"test_rows": np.arange(8) + seed % 2, "test_row_error": errors}
        return made

    cells = {("d", "4"): {"a": [scored(0), scored(1)], "b": [scored(2), scored(3)]}}
    data = {"d": plain_dataset("classification")}
    results = made_up(tmp_path, "optimisers", cells, data, network={"loss": "cross-entropy"}, verdict_test="rows")
    contest = results.contest(results.analysis.scores)
    assert contest.rows.scores["a"] == pytest.approx(contest.scores["a"])


@pytest.mark.slow
def test_a_study_with_two_losses_follows_each(tmp_path):
    write_table(tmp_path / "prices.csv")
    study = {
        "kind": "optimisers",
        "trials": 3,
        "network": {"hidden": "relu", "output": "linear", "loss": "cross-entropy", "initial_range": "fan-in"},
        "batch": {"reshuffle": True},
        "budget": {"rule": "epochs", "max_epochs": 10},
        "datasets": [
            {"sklearn": "iris", "architectures": [[4]]},
            {"name": "prices", "path": "prices.csv", "target": "y", "architectures": [[4]]},
        ],
        "methods": {"adam": {"params": {"rate": 0.03}}, "adamw": {}},
    }
    write_config(tmp_path, {"both": study})
    fairtrial(tmp_path, "run", "tables", "--cores", 1)
    results = load_results(tmp_path, "both")
    for dataset, own, other in [("iris", "cross-entropy", "squared"), ("prices", "squared", "cross-entropy")]:
        contest = results.contest(results.analysis.scores.query("dataset == @dataset"))
        assert contest.rows.scores["adam"] == pytest.approx(contest.scores["adam"], rel=1e-5)
        for plate in plates_of(results, dataset):
            if plate.kind != "box" or plate.part.endswith("_error"):
                assert own in words(plate.sheet).lower() and other not in words(plate.sheet).lower()
    paragraph = methods_paragraph(presenter_of(results))
    assert all(fact in paragraph for fact in ("ReLU", "softmax", "cross-entropy", "squared error", "reshuffled"))
