import numpy as np
import pandas as pd
import pytest

from fairtrial.analysis.design import limits_of_design
from fairtrial.models.study import ModelStudy
from fairtrial.report.sentences import ranks_differ_sentence
from fairtrial.report.tables import mean_ranks_table
from fairtrial.stats.across import datasets_to_rule_out, rank_methods, ruled_out
from fairtrial.stats.comparisons import datasets_needed
from fairtrial.stats.metrics import Measure
from simulate.across import WORLDS, simulate

ERROR = Measure("error", "error", higher_is_better=False)
FOUR = {"A": [0.1, 0.2, 0.3, 0.4], "B": [0.12, 0.18, 0.33, 0.44], "C": [0.2, 0.25, 0.3, 0.5]}
SEVEN = {"A": [1, 2, 3, 1, 2, 2, 5], "B": [2, 2, 1, 3, 4, 1, 6], "C": [3, 1, 4, 3, 5, 4, 4], "D": [4, 5, 2, 6, 1, 4, 7]}


def ranked(errors, baseline=None, pairs=()):
    return rank_methods(pd.DataFrame(errors), ERROR, 0, list(pairs), 0, baseline)


# The values are bencheval 0.1.0's, which rounds Elo to one decimal.
@pytest.mark.parametrize(
    ("errors", "baseline", "elo", "win_rates"),
    [
        (FOUR, "C", [1358.9, 1179.4, 1000], [0.8125, 0.5, 0.1875]),
        (SEVEN, "C", [1149.9, 1107.8, 1000, 900.6], [0.690476, 0.619048, 0.428571, 0.261905]),
        (SEVEN, None, [1110.4, 1068.2, 960.4, 861.0], [0.690476, 0.619048, 0.428571, 0.261905]),
    ],
)
def test_elo_and_win_rates_agree_with_bencheval(errors, baseline, elo, win_rates):
    ranks = ranked(errors, baseline).ranks
    assert ranks["elo"].tolist() == pytest.approx(elo, abs=0.05)
    assert ranks["win_rate"].tolist() == pytest.approx(win_rates, abs=1e-6)


def test_the_leaderboard_has_no_elo_on_three_datasets():
    def table(datasets):
        ranks = ranked(pd.DataFrame(FOUR)[:datasets], "C").ranks
        return mean_ranks_table(ranks.assign(not_ok=0), "unscored", "")

    assert [cell.text for cell in table(4).header[3:]] == ["May be best", "Elo", "Win rate"]
    assert [cell.text for cell in table(4).rows[0][3:]] == ["yes", "1359", "81%"]
    assert [cell.text for cell in table(3).header[3:]] == ["May be best", "Win rate"]
    assert "Elo takes at least 4 datasets" in table(3).note


def test_a_clean_sweep_has_a_finite_elo():
    elo = ranked({"a": [1] * 6, "b": [2] * 6}, "b").ranks["elo"]
    assert elo.tolist() == pytest.approx([1000 + 400 * np.log10(6.25 / 0.25), 1000])


def test_the_best_is_kept_95_times_in_100():
    # Each of the equal methods is a best one, so 40 tables give 600 cases.
    assert simulate(*WORLDS["15 equal methods"], repeats=40)[0] >= 0.95


def test_most_of_15_methods_are_ruled_out_on_12_datasets_where_all_pairs_decide_nothing():
    assert datasets_needed(15 * 14 // 2) > 12
    coverage, size = simulate(*WORLDS["15 methods, evenly spread over 4 standard deviations"], repeats=10)
    assert coverage >= 0.95
    assert size < 15 / 2


@pytest.mark.parametrize("methods", [2, 3, 15])
def test_the_fewest_datasets_that_rule_a_method_out(methods):
    sweep = pd.DataFrame({f"m{number}": [-number] * datasets_to_rule_out(methods) for number in range(methods)})
    assert ruled_out(sweep) == dict.fromkeys(sweep.columns[1:], "m0")
    assert ruled_out(sweep[1:]) == {}


def test_a_method_with_a_verdict_against_it_or_with_no_score_is_not_best():
    errors = {"a": np.zeros(6), "b": np.arange(1, 7), "c": np.arange(6) - 2.5, "d": [np.nan] * 6}

    def kept(pairs):
        return set(ranked(errors, pairs=pairs).ranks.query("may_be_best")["method"])

    assert kept([]) == {"a", "b", "c"}
    assert kept([("a", "b")]) == kept([("b", "a")]) == {"a", "c"}


def test_which_of_two_tests_counts():
    disagreeing = ranks_differ_sentence(ranked({"a": [1] * 5, "b": [2] * 5}).tests)
    assert "no more than chance" in disagreeing
    assert "Iman–Davenport's counts" in disagreeing
    assert "disagree" not in ranks_differ_sentence(ranked({"a": [1] * 9, "b": [2] * 9}).tests)


@pytest.mark.parametrize(
    ("datasets", "comparisons", "words"),
    [(12, "all", "Set `comparisons: baseline`"), (9, "all", "still take 10"), (13, "all", ""), (12, "baseline", "")],
)
def test_the_baseline_is_suggested_where_it_helps(datasets, comparisons, words):
    tasks = {f"d{number}": "regression" for number in range(datasets)}
    study = ModelStudy(
        kind="models",
        datasets=[{"name": name, "path": "unused.csv"} for name in tasks],
        methods={f"m{number}": {} for number in range(15)},
        baseline="m0",
        comparisons=comparisons,
    )
    advice = " ".join(limits_of_design(study, tasks))
    assert words in advice if words else "baseline" not in advice
