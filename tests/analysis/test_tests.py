"""Each statistical test against SciPy, statsmodels, brute force or a case worked by hand."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis_support import R2
from fairtrial.optimisers.results import TEST_ERROR
from fairtrial.stats.across import (
    bayesian_signed_rank,
    critical_difference,
    friedman,
    posterior_weights,
    rank_methods,
    wilcoxon_p,
)
from fairtrial.stats.comparisons import holm, pairs_to_compare
from fairtrial.stats.estimate import Estimate, corrected_t, judge
from fairtrial.stats.metrics import Measure

SEEDS = range(8)


def ranked(table, measure=R2, margin=0.01):
    table = pd.DataFrame(table)
    return rank_methods(table, measure, margin, pairs_to_compare(table.columns, None, "all"), seed=0)


def test_corrected_t_by_hand():
    # Mean 2, variance 1, and the factor 1/3 + 2/3 = 1, so t = 2; t(0.975, 2 df) = 4.3027.
    test = corrected_t(np.array([1.0, 2.0, 3.0]), overlap=2 / 3)
    assert (test.low, test.high) == pytest.approx((2 - 4.3027, 2 + 4.3027), abs=1e-4)
    assert test.p == pytest.approx(1 - 2 / 6**0.5)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_overlap_is_the_paired_t_test(seed):
    a, b = np.random.default_rng(seed).normal(size=(2, 2 + seed))
    ours, theirs = corrected_t(a - b, overlap=0), stats.ttest_rel(a, b)
    assert (ours.p, ours.low, ours.high) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))


@pytest.mark.parametrize(
    ("mean", "error", "sign", "expected"),
    [
        (0.005, 0.001, 1, "equivalent"),
        (0.010, 0.002, 1, "better"),
        (0.010, 0.002, -1, "worse"),
        (-0.010, 0.002, -1, "better"),
        (0.010, 0.0045, 1, "undecided"),  # p is 0.03 before Holm
        (np.nan, np.nan, 1, "undecided"),
    ],
)
def test_verdict(mean, error, sign, expected):
    judged, _ = judge([Estimate(mean, error, 50), Estimate(0, 1, 50)], [0.01] * 2, sign)
    assert judged.verdict == expected
    assert expected == "equivalent" or (judged.low_adjusted > 0 or judged.high_adjusted < 0) == (
        expected != "undecided"
    )


def by_trials(mean, sd, trials, overlap=1 / 3, others=0):
    test = corrected_t(mean + sd * stats.zscore(np.arange(trials), ddof=1), overlap)
    return judge([test, *[Estimate(0, 1, 50)] * others], [0.01] * (others + 1), 1)[0]


@pytest.mark.parametrize(("mean", "sd", "outcome"), [(0.02, 0.012, "better"), (0.001, 0.006, "equivalent")])
def test_trials_needed_is_the_first_that_gives_a_verdict(mean, sd, outcome):
    needed = by_trials(mean, sd, 3, others=2).trials_needed
    verdicts = [by_trials(mean, sd, trials, others=2).verdict for trials in (needed - 1, needed)]
    assert verdicts == ["undecided", outcome]


def test_more_splits_of_the_same_rows_cannot_settle_everything():
    assert by_trials(0.03, 0.03, 5).trials_needed is None
    assert by_trials(0.03, 0.03, 5, overlap=0).trials_needed == 7


def test_holm_matches_statsmodels():
    from statsmodels.stats.multitest import multipletests

    for seed in SEEDS:
        p = (np.random.default_rng(seed).random(1 + 2 * seed) ** 3).round(2)
        assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_an_untested_pair_stays_in_holms_family():
    assert holm(np.array([0.02, np.nan, 0.01])) == pytest.approx([0.04, np.nan, 0.03], nan_ok=True)


def test_pairs_have_the_baseline_second():
    assert pairs_to_compare("cab", "a", "all") == [("b", "c"), ("b", "a"), ("c", "a")]
    assert pairs_to_compare("cab", "a", "baseline") == [("b", "a"), ("c", "a")]


@pytest.mark.parametrize("size", [1, 2, 6, 13, 30, 50, 51, 80])
def test_wilcoxon_matches_scipy(size):
    differences = np.random.default_rng(size).normal(0.3, 1, size)
    assert wilcoxon_p(differences) == pytest.approx(stats.wilcoxon(differences).pvalue)


@pytest.mark.parametrize("seed", SEEDS)
def test_wilcoxon_with_ties_and_zeros_counts_every_choice_of_signs(seed):
    differences = np.random.default_rng(seed).integers(-2, 5, 10).astype(float)
    real = differences[differences != 0]
    ranks = stats.rankdata(abs(real))
    sums = np.array(list(product([-1, 1], repeat=len(real)))) @ ranks
    assert wilcoxon_p(differences) == pytest.approx(np.mean(abs(sums) >= abs(np.sign(real) @ ranks)))


@pytest.mark.parametrize("seed", SEEDS)
def test_friedman_matches_scipy(seed):
    scores = np.random.default_rng(seed).integers(0, 5, (4 + seed, 3 + seed % 3))
    ours, theirs = friedman(stats.rankdata(scores, axis=1)), stats.friedmanchisquare(*scores.T)
    assert (ours["friedman_chi2"], ours["friedman_p"]) == pytest.approx(tuple(theirs))


def test_iman_davenport_is_the_two_way_analysis_of_variance_of_the_ranks():
    ranks = stats.rankdata(np.random.default_rng(0).integers(0, 4, (9, 4)), axis=1)
    between = 9 * ((ranks.mean(axis=0) - 2.5) ** 2).sum() / 3
    f = between / (((ranks - ranks.mean(axis=0)) ** 2).sum() / 24)
    tests = friedman(ranks)
    assert (tests["iman_davenport_f"], tests["iman_davenport_p"]) == pytest.approx((f, stats.f.sf(f, 3, 24)))


def test_one_order_on_every_dataset_has_its_exact_chance():
    assert friedman(np.tile([1.0, 2, 3], (3, 1)))["iman_davenport_p"] == pytest.approx(1 / 36)


def test_critical_difference_of_two_methods_is_a_z_test():
    assert critical_difference(16, 2) == pytest.approx(1.959964 / 4)


@pytest.mark.parametrize("seed", range(3))
def test_bayesian_signed_rank_follows_its_definition(seed):
    rng = np.random.default_rng(seed)
    gains, weights = np.sort(rng.normal(0.2, 1.5, 7)), posterior_weights(7, rng)[:, :2000]
    means = np.add.outer([0, *gains], [0, *gains]) / 2
    masses = [
        np.einsum("is,ij,js->s", weights, part, weights) for part in (means > 0.5, abs(means) <= 0.5, means < -0.5)
    ]
    expected = np.bincount(np.argmax(masses, axis=0), minlength=3) / 2000
    assert bayesian_signed_rank(gains, 0.5, weights) == pytest.approx(expected)


def test_round_off_breaks_no_tie():
    ranking = ranked({"a": [0.1 + 0.2, 0.7, 1e-30], "b": [0.3, 0.7 + 1e-16, 1e-30]})
    assert ranking.ranks["mean_rank"].tolist() == [1.5, 1.5]
    assert ranking.pairs.loc[0, ["wins", "ties", "losses", "p", "p_equivalent"]].tolist() == [0, 3, 0, 1, 1]
    assert (ranking.tests["friedman_p"], ranking.tests["iman_davenport_p"]) == (1, 1)


def test_round_off_breaks_no_tie_among_the_sizes_of_differences():
    a, b = np.array([3, 8, 1, 9, 5, 7]), np.array([2, 7, 2, 7, 6, 4])
    assert ranked({"a": a / 10, "b": b / 10}).pairs.loc[0, "p"] == pytest.approx(wilcoxon_p(1.0 * (a - b)))


def test_a_small_real_difference_is_no_tie():
    assert ranked({"a": [1e-12, 0.5], "b": [2e-12, 0.5 + 1e-9]}).ranks["method"].tolist() == ["b", "a"]


def test_a_failure_comes_last_and_gets_no_verdict():
    ranking = ranked({"a": [np.nan, *[0.9] * 19], "b": [-1e9, *[0.1] * 19]})
    assert ranking.dataset_ranks["rank"].tolist()[:2] == [2, 1]
    pair = ranking.pairs.iloc[0]
    assert (pair["wins"], pair["losses"], pair["verdict"]) == (19, 1, "undecided")
    assert "a lacks a score on 1 dataset" in pair["note"]


def test_errors_compare_as_shares_so_a_datasets_scale_is_nothing():
    errors = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (8, 3)), columns=list("abc"))
    scaled = errors.mul(10.0 ** np.arange(8), axis="index")
    pd.testing.assert_frame_equal(ranked(errors, TEST_ERROR).pairs, ranked(scaled, TEST_ERROR).pairs)


@pytest.mark.parametrize("seed", range(4))
def test_rankings_ignore_order_and_dataset_names_and_know_their_direction(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(0, 6, (12, 4)) / 10 + [0, 0.1, 0.2, 0.6], columns=list("abcd"))
    ranking = ranked(table)
    shuffled = ranked(table.iloc[rng.permutation(12), rng.permutation(4)].reset_index(drop=True))
    negated = ranked(-table, Measure("loss", "loss", higher_is_better=False))
    for other in (shuffled, negated):
        pd.testing.assert_frame_equal(ranking.ranks, other.ranks)
        pd.testing.assert_frame_equal(ranking.pairs, other.pairs)
    ranks = ranking.ranks
    assert ranks["mean_rank"].sum() == pytest.approx(10)
    assert ranks["mean_rank"].between(ranks["low"], ranks["high"]).all()
    assert ranking.pairs.set_index(["a", "b"]).loc[("a", "d"), "verdict"] == "worse"
