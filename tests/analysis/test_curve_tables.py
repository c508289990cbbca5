"""What is read from an optimiser study's curves: replayed stopping rules, the work to match, and the sanity table."""

import numpy as np
import pandas as pd
import pytest

from analysis_support import analyse, made_up, trial
from fairtrial.optimisers.replay import RULES, replay_curves
from fairtrial.optimisers.sanity import PRECHELT
from support import REAL_DATA, needs_real_data


def stops(validation, strip):
    rows = replay_curves(trial(validation)["arrays"], strip)
    return {
        f"{family}{threshold}": None if row[2] else row[0]
        for (family, threshold), row in zip(RULES, rows[:-1], strict=True)
    }


def test_rules_by_hand():
    # GL at epochs 4 to 8 is 1.5, 2.5, 4, 6 and 8; strips of two end at epochs 2, 4, 6 and 8.
    epochs = stops([12, 11, 10, 10.15, 10.25, 10.4, 10.6, 10.8], strip=2)
    assert [epochs[rule] for rule in ("GL1", "GL2", "GL3", "GL5", "UP2", "UP3")] == [4, 5, 6, 7, 8, None]


def test_no_rule_fires_within_the_first_strip():
    assert stops([10, 20, 9, 8, 7, 6], strip=2)["GL1"] is None
    assert stops([10, 20, 11, 8, 7, 6], strip=2)["GL1"] == 3


def test_error_lost_and_runs_that_ended_first(tmp_path):
    dip = trial([9, 8, 10, 7], test=[5, 6, 1, 4])
    steady = trial([9, 8, 7, 6], test=[5, 4, 3, 2])
    analysis = analyse(made_up(tmp_path, "optimisers", {("d", "4"): {"a": [dip, steady]}}, stopping={"strip": 2}))
    rule = analysis.stopping_rules.set_index("rule").loc["GL5"]
    figures = rule[["epochs", "epochs_share", "error_lost", "error_lost_share", "never_fired", "runs"]].tolist()
    assert figures == pytest.approx([3.5, 3.5 / 4, 1, 1 / 3, 1, 2])


def test_a_solved_problem_does_not_swamp_the_error_lost(tmp_path):
    solved = trial([9, 8, 10, 1e-15], test=[5, 0.5, 1, 1e-15])
    analysis = analyse(made_up(tmp_path, "optimisers", {("d", "4"): {"a": [solved]}}, stopping={"strip": 2}))
    assert analysis.stopping_rules.set_index("rule").loc["GL5", "error_lost_share"] == pytest.approx(0.5 / 0.25)


def test_pq_is_left_out_where_a_strip_is_one_look(tmp_path):
    settings = {"stopping": {"strip": 1, "rule": "gl"}}
    rules = analyse(made_up(tmp_path, "optimisers", {("d", "4"): {"a": [3.0]}}, **settings)).stopping_rules
    assert set(rules["family"]) == {"GL", "UP"}


def test_replaying_the_studys_own_rule_gives_its_own_stops(optimiser_results):
    runs = optimiser_results.runs.query("status == 'ok'")
    assert runs["stop_epoch"].notna().any()
    for row in runs.itertuples():
        run = optimiser_results.run(row.path)
        epoch, _, never = replay_curves(run.arrays, round(5 * run.details["looks_per_epoch"]))[RULES.index(("PQ", 0.5))]
        assert (np.nan if never else epoch) == pytest.approx(row.stop_epoch, nan_ok=True)


def test_a_method_that_learns_little_does_not_win_by_the_work_to_match(tmp_path):
    methods = {
        "base": [trial([30, 20, 15, 10])] * 3,
        "idle": [trial([25, 26], work_per_look=1)] * 3,
        "quick": [trial([10.4, 5]), trial([20, 10.4]), "failed"],
    }
    analysis = analyse(made_up(tmp_path, "optimisers", {("d", "4"): methods}))
    assert analysis.ranks.query("measure == 'work'")["method"].iloc[0] == "idle"
    work = analysis.matching_work
    assert work["work"].tolist() == pytest.approx([400, np.nan, 200], nan_ok=True)
    assert (work["reached"].tolist(), work["times_baseline"].iloc[2]) == ([3, 0, 2], 0.5)
    assert analysis.matching_ranks["method"].tolist() == ["quick", "base", "idle"]


def test_nothing_is_matched_with_a_baseline_that_failed(tmp_path):
    analysis = analyse(made_up(tmp_path, "optimisers", {("d", "4"): {"a": [2.0, "failed"], "b": [1.0, 1.0]}}))
    assert analysis.matching_work.empty
    assert analysis.sanity["mean_predictor"].tolist() == [25, 25]


@needs_real_data
def test_prechelts_errors_are_the_published_ones():
    published = pd.read_csv(REAL_DATA / "reference" / "prechelt-1994.csv").set_index(["dataset", "hidden"])["test_mean"]
    ours = {(name, "linear"): linear for name, (linear, _, _) in PRECHELT.items()}
    ours |= {(name, hidden): error for name, (_, hidden, error) in PRECHELT.items()}
    assert ours == published.to_dict()
