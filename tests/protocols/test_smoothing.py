import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from fairtrial.config.data_settings import SmoothingSettings
from fairtrial.models.stopping import Stop, best_iteration, smooth

PUBLISHED, NARROWING = SmoothingSettings(), SmoothingSettings(narrowing=True)


def valley(at, length=1000):
    return np.abs(np.arange(1.0, length + 1) - at)


def fired_at(history, **options):
    stop = Stop(SmoothingSettings(**options))
    stop(history)
    return stop.fired_at


@pytest.mark.parametrize(("length", "window"), [(1000, 41), (205, 41), (204, 39), (50, 9), (15, 3), (14, 1), (1, 1)])
def test_the_fixed_window_is_a_centred_rolling_mean(length, window):
    history = np.random.default_rng(0).random(length)
    np.testing.assert_allclose(smooth(history, PUBLISHED), pd.Series(history).rolling(window, center=True).mean())


def test_the_narrowing_window_by_hand():
    np.testing.assert_allclose(
        smooth([1, 2, 4, 8, 16, 32, 64], NARROWING), [1, 2, 14 / 3, 28 / 3, 124 / 5, 112 / 3, 64]
    )
    history = np.random.default_rng(0).random(300)
    np.testing.assert_array_equal(smooth(history, NARROWING)[40:280], smooth(history, PUBLISHED)[40:280])


def test_only_the_narrowing_window_finds_an_early_or_a_last_optimum():
    assert [best_iteration(smooth(valley(at), PUBLISHED)) for at in (4, 300, 1000)] == [21, 300, 980]
    assert [best_iteration(smooth(valley(at), NARROWING)) for at in (4, 300, 1000)] == [4, 300, 1000]


def test_a_lucky_dip_is_not_chosen():
    history = valley(300) / 100 + 1
    history[699] = 0
    assert best_iteration(smooth(history, PUBLISHED)) == 300


def test_a_flat_history_chooses_its_start():
    assert best_iteration(smooth(np.full(1000, 0.1), PUBLISHED)) == 21


def test_the_stop_waits_for_its_patience_and_half_a_window():
    assert fired_at(valley(300), patience=100) == 420
    assert fired_at(valley(4), patience=100, narrowing=True) == 124
    assert fired_at(valley(1000), patience=100) is None
    assert fired_at(valley(300)) is None


def test_a_flat_history_stops():
    assert fired_at(np.full(1000, 0.3), patience=100, narrowing=True) < 170


def test_the_stop_leaves_room_for_the_whole_fixed_window():
    assert fired_at(valley(30), patience=10) == 205


def test_the_stop_fires_at_a_loss_that_is_not_finite():
    assert fired_at([3, 2, np.inf, 1]) == fired_at([3, 2, np.nan, 1], patience=5) == 3


def test_an_even_window_is_refused():
    with pytest.raises(ValidationError, match="odd"):
        SmoothingSettings(window=40)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 999), st.integers(1, 70), st.booleans(), st.sampled_from([1, 5, 41]))
def test_the_stop_does_not_depend_on_how_often_it_is_asked(seed, interval, narrowing, window):
    history = valley(100, 400) / 100 + np.random.default_rng(seed).random(400)
    options = {"patience": 30, "narrowing": narrowing, "window": window}
    stop = Stop(SmoothingSettings(**options))
    asked_until = next(length for length in range(0, 500, interval) if stop(history[:length]))
    assert stop.fired_at == fired_at(history, **options)
    assert asked_until - interval < stop.fired_at <= asked_until
