"""Targets, the share of them reached against work, and performance profiles."""

import numpy as np
import pandas as pd
import pytest

from analysis_support import made_up, trial
from fairtrial.optimisers import targets

EPOCH = 360  # of work: 3 passes of 24 training rows through 5 weights


def run(validation, epochs_a_look=1, figures=None, **others):
    made = trial(validation, work_per_look=EPOCH * epochs_a_look, **others)
    made["details"]["mean_predictor_validation_error"] = 25.0
    made["figures"] |= figures or {}
    return made


def analysed(folder, cells, **settings):
    """With this margin, a best error of 4 and a start at 25 give the targets 15, 10, 7, 6 and 5."""
    return made_up(folder, "optimisers", cells, margin=0.25, **settings).analysis


@pytest.fixture(scope="module")
def by_hand(tmp_path_factory):
    cells = {
        ("p", "4"): {"a": [run([14, 9, 7, 4]), "failed"], "b": [run([6.5, 5.5], 2), run([20, 4], 2)]},
        ("q", "4"): {"a": [run([4])], "b": [run([20, 20, 4], 2)]},
    }
    return analysed(tmp_path_factory.mktemp("targets"), cells)


def test_the_work_to_each_target_by_hand(by_hand):
    first = by_hand.targets.query("dataset == 'p' and trial == 0").set_index("method")
    assert first.loc["a", "target"].tolist() == pytest.approx([15, 10, 7, 6, 5])
    assert first.loc["a", "work_epochs"].tolist() == [1, 2, 3, 4, 4]
    assert first.loc["b", "work_epochs"].tolist() == pytest.approx([2, 2, 2, 4, np.nan], nan_ok=True)
    assert first.loc["a", "ratio"].tolist() == [1, 1, 1.5, 1, 1]


def test_scores_by_hand(by_hand):
    # At 90%, a has the ratios 1.5 and a miss on p, and 1 on q; b has 1 and 1 on p, and 6 on q.
    scores = by_hand.profile_scores.set_index(["level", "method"])
    expected = {(90, "a"): (2.5 / 3 / 2 + 1) / 2, (90, "b"): 1 / 2, (100, "a"): 3 / 4, (100, "b"): 1 / 4}
    assert scores["score"].to_dict() == pytest.approx(expected)
    assert scores.loc[90, ["within_2", "within_4", "reached", "not_ok"]].to_numpy().tolist() == [
        [0.75, 0.75, 0.75, 1],
        [0.5, 0.5, 1, 0],
    ]


def test_curves_by_hand(by_hand):
    def heights(table, along, places):
        return [table.loc[table[along] <= place, "share"].iloc[-1] for place in places]

    profiles, reached = by_hand.profiles.query("level == 90"), by_hand.targets_reached
    assert heights(profiles.query("method == 'a'"), "ratio", [1, 1.49, 1.5, 99]) == [0.5, 0.5, 0.75, 0.75]
    assert heights(profiles.query("method == 'b'"), "ratio", [1, 5.99, 6]) == [0.5, 0.5, 1]
    places = [0.99, 1, 2, 4, 6]
    assert heights(reached.query("method == 'a'"), "work_epochs", places) == pytest.approx([0, 0.55, 0.6, 0.75, 0.75])
    assert heights(reached.query("method == 'b'"), "work_epochs", places) == pytest.approx([0, 0, 0.15, 0.45, 0.95])


def test_a_score_is_the_area_under_its_profile():
    rng = np.random.default_rng(0)
    names = [list("pqr"), list("xy"), range(4), list("abc"), targets.PROFILED]
    table = pd.MultiIndex.from_product(names, names=targets.COLUMNS[:5]).to_frame(index=False)
    ratio = pd.Series(rng.uniform(1, 6, len(table))).where(rng.random(len(table)) < 0.8)
    table = table.assign(ratio=ratio, outcome="", not_ok=0).query(
        "dataset != 'p' or (architecture == 'x' and trial < 2)"
    )
    profiles = targets.profiles(table).set_index(["level", "method"]).sort_index()
    for row in targets.profile_scores(table).itertuples():
        own = profiles.loc[row.level, row.method]
        widths, shares = np.diff(own["ratio"].clip(upper=4)), own["share"].to_numpy()
        assert row.score == pytest.approx(shares[:-1] @ widths / 3)


def test_a_miss_has_its_cause_and_a_diverged_run_keeps_what_it_reached(tmp_path):
    methods = {
        "best": [run([4])],
        "diverged": [run([9], status="diverged")],
        "slow": [run([9])],
        "stopped": [run([9, 12], figures={"stop_epoch": 2.0})],
        "timeout": ["timeout"],
    }
    for ends_run, cause in [(True, "stopped"), (False, "budget spent")]:
        table = analysed(tmp_path, {("d", "4"): methods}, stopping={"ends_run": ends_run}).targets
        outcomes = table.groupby("level")["outcome"].agg(list)
        assert outcomes[75] == ["reached"] * 4 + ["not ok"]
        assert outcomes[90] == ["reached", "not ok", "budget spent", cause, "not ok"]


def test_a_method_that_learns_little_scores_nothing_however_quick(tmp_path):
    analysis = analysed(tmp_path, {("d", "4"): {"idle": [run([24, 25], 0.01)], "slow": [run([20, 4], 50)]}})
    assert analysis.profile_scores.groupby("method")["score"].mean().to_dict() == {"idle": 0, "slow": 1}


def test_a_lucky_error_near_zero_does_not_put_the_goal_out_of_reach(tmp_path):
    analysis = analysed(tmp_path, {("d", "4"): {"good": [run([0.2])], "lucky": [run([1e-21])]}})
    assert set(analysis.targets["outcome"]) == {"reached"}


def test_where_nothing_was_learned_there_are_no_targets(tmp_path):
    methods = {"a": [run([21]), run([4]), "failed"], "b": [run([30]), run([9]), "failed"]}
    assert set(analysed(tmp_path, {("d", "4"): methods}).targets["trial"]) == {1}


@pytest.mark.slow
def test_targets_depend_on_no_test_error_and_no_baseline(tmp_path):
    def table(test, baseline):
        methods = {"a": [run([14, 4], test=test)], "b": [run([9, 6])]}
        methods["a"][0]["details"]["mean_predictor_error"] = test[0]
        return analysed(tmp_path, {("d", "4"): methods}, baseline=baseline).targets

    pd.testing.assert_frame_equal(table([1, 2], "a"), table([90, 70], "b"))


def test_a_step_that_was_paid_for_but_not_judged_does_not_stretch_the_curves(tmp_path):
    dear = run([9, 9], figures={"epoch_cap": 2})
    dear["arrays"] |= {"epoch": np.array([1.0, 50]), "work": np.array([1, 50]) * EPOCH}
    analysis = analysed(tmp_path, {("d", "4"): {"a": [run([9, 4])], "dear": [dear]}})
    assert analysis.targets["spent_epochs"].max() == 2
    assert analysis.lowest_by_work["work"].max() == pytest.approx(2 * EPOCH)


def test_the_lowest_error_so_far_counts_a_failed_trial_as_the_worst(tmp_path):
    methods = {"a": [run([9, 12, 5]), run([7, 3, 4]), "failed"], "b": [run([8], 3)] * 3}
    lowest = analysed(tmp_path, {("d", "4"): methods}).lowest_by_work.set_index("method")
    assert lowest.loc["a", "median"].unique().tolist() == [9, 5]
    assert lowest.loc["a", "q75"].isna().all()
    assert lowest.loc["b"].dropna()[["work", "median"]].to_numpy().tolist() == [[3 * EPOCH, 8]]
