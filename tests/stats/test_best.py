"""The set that may be best, and the bound on what a choice loses."""

import numpy as np
import pytest

from fairtrial.stats.best import Best, best_of
from fairtrial.stats.estimate import Estimate, corrected_t


def of_means(means, sign=1, error=0.1):
    return best_of(list(means), lambda a, b: Estimate(means[a] - means[b], error, 50), sign)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_clear_loser_is_left_out_and_a_near_one_stays(sign):
    best = of_means({"far": 0, "near": sign * 0.95, "top": sign}, sign)
    assert best.may_be_best == ["near", "top"]
    assert 0 < best.most_lost["top"] < best.most_lost["near"] < 1 < best.most_lost["far"]


def test_a_clear_winner_and_a_lone_method_lose_nothing():
    best = of_means({"a": 0, "b": 1})
    assert (best.may_be_best, best.most_lost["b"]) == (["b"], 0)
    assert of_means({"a": 0}) == Best(["a"], {"a": 0})
    assert of_means({}) == Best([], {})


@pytest.mark.parametrize("gap", [0.19, 0.21])
def test_two_methods_agree_with_their_verdict(gap):
    best, pair = of_means({"a": gap, "b": 0}), Estimate(gap, 0.1, 50)
    assert (best.may_be_best == ["a"]) == (pair.p < 0.05)
    assert best.most_lost["b"] == pytest.approx(pair.high)


def test_an_untested_pair_rules_out_and_bounds_nothing():
    assert of_means({"a": 0, "b": 1}, error=np.nan) == Best(["a", "b"], {"a": np.inf, "b": np.inf})


@pytest.mark.parametrize("truth", [[0] * 6, [0.3, 0, 0, 0, 0, 0], [1, 0.9, 0.5, 0, 0, -2]])
def test_both_answers_hold_together_95_times_in_100(truth):
    rng, names, held = np.random.default_rng(0), list("abcdef"), []
    for _ in range(500):
        scores = dict(zip(names, rng.normal(truth, [1, 2, 1, 0.3, 1, 1], (10, 6)).T, strict=True))
        best = best_of(names, lambda a, b, s=scores: corrected_t(s[a] - s[b], 0), 1)
        lost = truth[0] - np.array(truth)
        held.append("a" in best.may_be_best and (lost <= list(best.most_lost.values())).all())
    assert np.mean(held) > 0.93  # two standard errors below
