import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fairtrial.optimisers.schedule import first_gl, first_up, generalisation_loss, training_progress
from optimisers_support import first_pq


def test_generalisation_loss_is_measured_from_the_lowest_error_so_far():
    assert_allclose(generalisation_loss([4, 5, 2, 3, 1]), [0, 25, 0, 50, 0])


def test_progress_includes_the_current_entry_and_waits_for_a_whole_strip():
    # The strips are (4, 2), (2, 2) and (2, 3).
    assert_allclose(training_progress([9, 4, 2, 2, 3], strip=2), [np.nan, np.nan, 500, 0, 250])
    assert np.isnan(training_progress([3, 2], strip=2)).all()


def test_zero_over_zero_is_one_and_more_over_zero_is_infinite():
    assert_array_equal(generalisation_loss([0, 0, 1]), [0, 0, np.inf])
    assert_array_equal(training_progress([1, 1, 0, 0], strip=2)[2:], [np.inf, 0])
    assert first_pq([1, 1, 0, 0], [0, 1, 1, 1], alpha=0.5, strip=2) == 3


@pytest.mark.parametrize(("alpha", "expected"), [(0.25, 2), (0.5, 3), (2, 4), (10, None)])
def test_pq_fires_at_the_first_entry_where_gl_exceeds_alpha_times_p(alpha, expected):
    training = [40, 30, 20, 16, 15.2]  # P from entry 2: 250, 125, 26.3
    validation = [1, 9, 2, 2, 2]  # GL from entry 2: 100
    assert first_pq(training, validation, alpha, strip=2) == expected


def test_pq_needs_more_than_equality():
    assert first_pq([3, 3, 2], [1, 1, 2.25], alpha=0.5, strip=2) is None  # GL = 125 and P = 250


def test_flat_curves_never_fire_whatever_the_rounding():
    for level in np.random.default_rng(0).random(200):
        assert first_pq([level] * 40, [level] * 40, alpha=0.5, strip=7) is None


def test_gl_fires_above_its_threshold():
    assert first_gl([8, 4, 5, 5.5], alpha=25) == 3
    assert first_gl([8, 4, 5], alpha=25) is None


@pytest.mark.parametrize(("successive", "expected"), [(1, 3), (2, 9), (3, None), (9, None)])
def test_up_counts_rises_at_the_ends_of_strips(successive, expected):
    assert first_up([0, 5, 9, 6, 0, 6, 0, 7, 9, 8, 9], successive, strip=2) == expected  # 5, 6, 6, 7, 8


@pytest.mark.parametrize("seed", range(30))
def test_pq_equals_the_rule_tested_entry_by_entry(seed):
    rng = np.random.default_rng(seed)
    training, validation = np.exp(np.cumsum(rng.normal(-0.003, [[0.005], [0.02]], (2, 60)), axis=1))
    strip, expected = int(rng.integers(2, 20)), None
    for now in reversed(range(strip, 60)):
        window = training[now - strip + 1 : now + 1]
        if 100 * (validation[now] / validation[: now + 1].min() - 1) > 500 * (window.mean() / window.min() - 1):
            expected = now
    assert first_pq(training, validation, 0.5, strip) == expected
