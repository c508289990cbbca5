"""Verdicts, ranks and hypotheses of whole studies, failed runs included."""

from dataclasses import fields
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from analysis_support import OVERLAP, analyse, fit, made_up, plain_dataset, trial
from fairtrial.analysis.tuning import expected_scores
from fairtrial.published.results import two_digit_outcome
from fairtrial.stats.across import chance_range

NOISE = np.array([0.001, -0.002, 0.0, 0.003, -0.002])


def one_cell(folder, methods, kind="models", **settings):
    return analyse(made_up(folder, kind, {("d", "off" if kind == "models" else "4"): methods}, **settings))


def by_pair(verdicts):
    return verdicts.set_index(["a", "b"])


def half_width(differences):
    return (
        stats.t.ppf(0.975, len(differences) - 1) * np.std(differences, ddof=1) * (1 / len(differences) + OVERLAP) ** 0.5
    )


def test_each_verdict(tmp_path):
    scores = {
        "base": [0.5] * 5,
        "good": 0.6 + NOISE,
        "bad": 0.4 + NOISE,
        "same": 0.502 + NOISE,
        "wild": 0.51 + 30 * NOISE,
    }
    verdicts = one_cell(tmp_path, scores, baseline="base", comparisons="baseline").verdicts
    verdicts = verdicts.query("family == 'baseline'").set_index("a")
    assert verdicts["verdict"].to_dict() == {
        "bad": "worse",
        "good": "better",
        "same": "equivalent",
        "wild": "undecided",
    }
    expected = [0.1, 0.1 - half_width(NOISE), 0.1 + half_width(NOISE)]
    assert verdicts.loc["good", ["difference", "low", "high"]].tolist() == pytest.approx(expected)
    assert verdicts.loc["wild", "note"] == "These data could have shown a difference of 0.21 or more."


def test_holms_family_is_one_dataset_and_variant(tmp_path):
    methods = {"a": [0.5] * 5, "b": 0.6 + 5 * NOISE, "c": 0.53 - 9 * NOISE}
    cells = {(dataset, variant): methods for dataset in "de" for variant in ("off", "on")}
    verdicts = analyse(made_up(tmp_path, "models", cells)).verdicts
    assert len(verdicts) == 12
    assert verdicts["p_holm"].min() == pytest.approx(3 * verdicts["p"].min())


def test_a_lower_error_is_better_and_the_margin_is_a_share_of_it(tmp_path):
    errors = {"a": [100.0] * 5, "b": 103 + NOISE, "c": 90 + NOISE}
    verdicts = by_pair(one_cell(tmp_path, errors, "optimisers").verdicts)
    assert verdicts.loc[("b", "a"), ["verdict", "margin"]].tolist() == ["equivalent", pytest.approx(0.05 * 101.5)]
    assert verdicts.loc[("c", "a"), "verdict"] == "better"


def test_a_fixed_split_gets_no_correction_and_says_so(tmp_path):
    a, b = 0.5 + NOISE, 0.52 + 4 * NOISE[::-1]
    row = one_cell(tmp_path, {"a": a, "b": b}, split={"shuffle": False}).verdicts.iloc[0]
    assert row["p"] == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert "one fixed split only" in row["note"]


def test_one_trial_and_no_variance(tmp_path):
    row = one_cell(tmp_path / "one", {"a": [0.1], "b": [0.9]}).verdicts.iloc[0]
    assert (row["verdict"], row["note"]) == ("undecided", "One trial gives no measure of uncertainty.")
    flat = by_pair(
        one_cell(tmp_path / "flat", {"a": [0.3] * 3, "b": [0.1 + 0.2] * 3, "c": [0.5] * 3}, margin=0).verdicts
    )
    assert flat.loc[("b", "a"), ["difference", "p_holm", "verdict"]].tolist() == [0, 1, "equivalent"]
    assert flat.loc[("c", "a"), ["verdict", "note"]].tolist() == [
        "better",
        "The difference is the same in every trial.",
    ]


@pytest.mark.parametrize("status", ["failed", "timeout", "diverged"])
def test_a_run_with_no_score_leaves_no_mean_no_verdict_and_the_last_rank(tmp_path, status):
    analysis = one_cell(tmp_path, {"linear": 0.1 + NOISE, "star": [0.9, 0.9, status, 0.9, 0.9]}, preset="models-fair")
    star = analysis.summary.set_index("method").loc["star"]
    assert star[["mean", "sd", "median", "q25", "q75"]].isna().all()
    assert star[["trials", "not_ok", "survivors_mean"]].tolist() == [5, 1, 0.9]
    row = analysis.verdicts.iloc[0]
    assert row["verdict"] == "undecided"
    assert row["note"] == f"Not tested: star has no score in 1 of 5 trials ({status})."
    assert analysis.ranks["method"].tolist() == ["linear", "star"]
    assert analysis.mean_scores["score"].isna().tolist() == [False, True]
    assert analysis.two_digit_wins.loc[0, ["wins", "unscored"]].tolist() == [0, 1]


@pytest.mark.parametrize(("kind", "variants"), [("models", ["off", "on"]), ("optimisers", ["2", "4"])])
def test_every_table_of_results_counts_the_runs_that_are_not_ok(tmp_path, kind, variants):
    methods = {"linear": {"k=1": [0.5, 0.6], "k=2": [0.5, 0.7]}, "mlp": [0.7, "failed"], "xgboost": [0.6, 0.8]}
    analysis = analyse(made_up(tmp_path, kind, {(name, variant): methods for name in "de" for variant in variants}))
    tables = {
        field.name: getattr(analysis, field.name)
        for field in fields(analysis)
        if field.name not in ("rankings", "decisions", "findings")
    }
    silent = {name for name, table in tables.items() if len(table) and not table.get("not_ok", np.zeros(1)).any()}
    assert silent == {"audit", "failures"}
    assert len(analysis.failures) == 4
    assert all(decision.left_out == ["mlp"] for decision in analysis.decisions)


def test_a_failed_setting_is_told_but_costs_no_verdict(tmp_path):
    analysis = one_cell(tmp_path, {"a": [0.1] * 5, "b": {"k=1": ["failed"] * 5, "k=2": 0.5 + NOISE}})
    row = analysis.verdicts.iloc[0]
    assert (row["verdict"], row["not_ok"]) == ("better", 5)
    assert "a setting of b was not ok" in row["note"]
    assert analysis.tuning.query("method == 'b'")["score"].tolist() == pytest.approx([np.nan, 0.5], nan_ok=True)


def test_a_diverged_trial_keeps_its_error_but_its_little_work_wins_nothing(tmp_path):
    methods = {"a": [trial([9, 8, 7])] * 2, "b": [trial([1]), trial([2], status="diverged")]}
    analysis = one_cell(tmp_path, methods, "optimisers")
    assert analysis.summary.loc[1, ["mean", "not_ok"]].tolist() == [1.5, 1]
    assert "In 1 of 2 trials b diverged" in analysis.verdicts.loc[0, "note"]
    assert analysis.ranks.groupby("measure")["method"].agg(list).to_dict() == {
        "test_error": ["b", "a"],
        "work": ["a", "b"],
    }


def test_work_is_ranked_and_seconds_are_not(tmp_path):
    slow_but_frugal = trial([5], work_per_look=10, engine="python", seconds=99)
    analysis = one_cell(tmp_path, {"a": [trial([5])] * 2, "b": [slow_but_frugal] * 2}, "optimisers")
    assert set(analysis.ranks["measure"]) == {"test_error", "work"}
    assert analysis.ranks.query("measure == 'work'")["method"].tolist() == ["b", "a"]
    assert analysis.summary["engine"].tolist() == ["compiled", "python"]


def test_architectures_are_averaged_before_ranking(tmp_path):
    cells = {
        ("d", "2"): {"a": [1.0], "b": [2.0]},
        ("d", "3"): {"a": [1.0], "b": [2.0]},
        ("d", "4"): {"a": [7.0], "b": [2.0]},
    }
    ranks = analyse(made_up(tmp_path, "optimisers", cells)).ranks.query("measure == 'test_error'")
    assert ranks[["method", "mean_rank", "datasets"]].to_numpy().tolist() == [["b", 1, 1], ["a", 2, 1]]


def test_regression_and_classification_are_never_pooled(tmp_path):
    cells = {("d", "off"): {"a": [0.9], "b": [0.1]}, ("e", "off"): {"a": [0.6], "b": [0.7]}}
    analysis = analyse(made_up(tmp_path, "models", cells, {"e": plain_dataset("classification")}, preset="models-fair"))
    assert analysis.ranks.groupby("measure")["method"].agg(list).to_dict() == {"r2": ["a", "b"], "auc": ["b", "a"]}
    assert sorted(analysis.mean_scores["score"]) == [0.1, 0.6, 0.7, 0.9]


def test_h1_and_h2(tmp_path):
    split = np.array([0.1, -0.1, 0.05, -0.05, 0.0])  # what each split adds to every score
    cells = {
        ("d", "off"): {"mlp": 0.5 + split, "xgboost": 0.6 + split, "linear": 0.3 + split},
        ("d", "on"): {"mlp": 0.624 + split + NOISE, "xgboost": 0.62 + split, "linear": 0.3 + split},
    }
    analysis = analyse(made_up(tmp_path, "models", cells, baseline="xgboost", preset="models-fair"))
    assert analysis.h1[["two_digit_rule", "verdict"]].to_numpy().tolist() == [["loss", "worse"], ["tie", "equivalent"]]
    h2 = analysis.h2.iloc[0]
    expected = [0.124, 0.02, 0.104, 0.104 - half_width(NOISE), 0.104 + half_width(NOISE)]
    assert h2[["mlp_gain", "xgboost_gain", "interaction", "low", "high"]].tolist() == pytest.approx(expected)
    assert h2["helped_more"] == "mlp"
    assert analysis.preprocessing_gains["gain"].tolist() == pytest.approx([0, 0.124, 0.02])
    assert analysis.scores_by_dataset["gain_over_linear"].tolist() == pytest.approx([0, 0.2, 0.3, 0, 0.324, 0.32])
    assert analysis.scores_by_dataset["best"].tolist() == [False, False, True, False, True, True]


def test_h1s_verdict_is_of_the_mlp_when_it_is_the_baseline(tmp_path):
    assert (
        one_cell(tmp_path, {"mlp": 0.8 + NOISE, "xgboost": [0.6] * 5}, preset="models-fair").h1.loc[0, "verdict"]
        == "better"
    )


@pytest.mark.parametrize(
    ("a", "b", "outcome"),
    [(0.874, 0.866, "tie"), (0.876, 0.874, "win"), (0.051, 0.054, "loss"), (0.996, 1, "tie"), (np.nan, 1, "unscored")],
)
def test_two_significant_digits(a, b, outcome):
    assert two_digit_outcome(a, b) == outcome


@pytest.mark.parametrize("contests", [1, 5, 6, 16, 19, 35])
def test_wins_outside_the_range_of_chance_are_those_that_the_exact_test_rejects(contests):
    low, high = chance_range(contests)
    kept = [wins for wins in range(contests + 1) if stats.binomtest(wins, contests).pvalue >= 0.05]
    assert (low, high) == (kept[0], kept[-1])


def test_expected_scores_average_over_every_draw_of_settings():
    scores = np.random.default_rng(0).random((3, 6))
    expected = [np.mean([scores[:, min(draw)].mean() for draw in combinations(range(6), k)]) for k in range(1, 7)]
    assert expected_scores(scores) == pytest.approx(expected)


def test_tuning_follows_validation_and_never_the_test_score(tmp_path):
    settings = {
        "k=1": [fit(0.9, validation=2), fit(0.2, validation=1)],
        "k=2": [fit(0.4, validation=1), fit(0.7, validation=2)],
    }
    analysis = one_cell(tmp_path, {"a": settings})
    assert analysis.tuning["score"].tolist() == pytest.approx([0.55, 0.3])
    assert analysis.summary.loc[0, "mean"] == pytest.approx(0.3)
    assert analysis.settings["selected"].tolist() == [1, 1]
