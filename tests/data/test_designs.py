"""Folds, the user's own test rows, windows in time; and which repeated rows are copies."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial.config.data_settings import SplitSettings, StepSettings
from fairtrial.errors import UserError
from fairtrial.models.prepared import prepare
from fairtrial.tables.repeats import first_copy
from fairtrial.tables.splitters import make_split, sampled_rows
from models_support import dataset_of, learnable, split_of

quick = settings(derandomize=True, deadline=None, max_examples=25)
DAY = 86_400


def parts(split):
    return split.train, split.validation, split.test


def window(dataset, trial, windows, **gap):
    return make_split(dataset, SplitSettings(keep_duplicates_together=True), 0, trial, windows=windows, **gap)


@quick
@given(st.integers(2, 5), st.sampled_from([0, 2, 3]), st.booleans(), st.integers(0, 99))
def test_a_round_of_folds_tests_each_row_once_and_keeps_groups_whole(folds, classes, grouped, seed):
    groups = np.random.default_rng(seed).integers(30, size=200) if grouped else None
    dataset = replace(learnable(classes), groups=groups)
    splits = [split_of(dataset, trial, seed, folds=folds) for trial in range(2 * folds)]
    for round_ in (splits[:folds], splits[folds:]):
        assert sorted(np.concatenate([split.test for split in round_])) == list(range(200))
    for split in splits:
        assert sorted(split.rows) == list(range(200))
        if grouped:
            assert sum(len(set(groups[part])) for part in parts(split)) == len(set(groups))
        else:
            assert abs(len(split.validation) - (200 - len(split.test)) / 4) < 1
            assert not classes or np.ptp(np.bincount(dataset.target[split.test].astype(int))) <= 1
    assert grouped or set(splits[0].test) != set(splits[folds].test)


def test_the_users_folds_are_a_trial_each_and_may_not_cut_a_group():
    dataset = replace(learnable(), folds=np.arange(200) % 4, fold_names=list("abcd"))
    split = split_of(dataset, 2, folds=5)
    assert (set(split.test), len(split.validation)) == (set(range(2, 200, 4)), 37)
    with pytest.raises(UserError, match="50 of the groups have rows in fold 'a' and another"):
        split_of(replace(dataset, groups=np.arange(200) // 2))


def test_a_test_file_serves_every_trial_whole_whatever_the_row_cap():
    first, second = (split_of(replace(learnable(), held_out=50), trial, max_rows=100) for trial in (0, 1))
    assert list(first.test) == list(second.test) == list(range(150, 200))
    assert (len(first.train), len(first.validation)) == (80, 20)
    assert set(first.validation) != set(second.validation)


@quick
@given(st.integers(1, 6), st.integers(0, 5), st.integers(0, 99))
def test_windows_look_forward_keep_equal_times_together_and_cover_the_later_half(windows, gap, seed):
    times = np.random.default_rng(seed).integers(60, size=200) * float(DAY)
    dataset = replace(learnable(), times=times, times_are_dates=True)
    splits = [window(dataset, trial, windows, gap=gap * DAY, gap_in_seconds=True) for trial in range(windows)]
    for train, validation, test in map(parts, splits):
        assert times[train].max() + gap * DAY < times[validation].min()
        assert times[validation].max() + gap * DAY < times[test].min()
        assert len(train) == np.sum(times < times[validation].min() - gap * DAY)
        assert len(validation) == np.sum((times >= times[validation].min()) & (times < times[test].min() - gap * DAY))
    tested = np.concatenate([split.test for split in splits])
    assert sorted(tested) == sorted(np.flatnonzero(times >= times[tested].min()))
    assert abs(len(tested) - 100) <= np.unique(times, return_counts=True)[1].max() / 2


@quick
@given(st.integers(1, 6), st.sampled_from([3, 12, 60]), st.booleans(), st.integers(0, 99))
def test_windows_with_groups_test_later_rows_of_groups_that_no_earlier_part_has(windows, units, pass_by, seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(units, size=200)
    times = rng.integers(60, size=200) + 10.0 * groups * (pass_by and units > 3)
    dataset = replace(learnable(), times=times, groups=groups)
    tested = set()
    for train, validation, test in (parts(window(dataset, trial, windows)) for trial in range(windows)):
        assert times[train].max() < times[validation].min() <= times[validation].max() < times[test].min()
        assert sum(len(set(groups[part])) for part in (train, validation, test)) == len(
            set(groups[np.r_[train, validation, test]])
        )
        tested |= set(groups[test])
    assert len(tested) >= min(windows, 2)


@quick
@given(st.lists(st.integers(1, 9000), min_size=2, max_size=4), st.integers(0, 99))
def test_a_sample_keeps_a_thousand_rows_of_each_class_and_says_what_they_stand_for(sizes, seed):
    labels = np.repeat(np.arange(len(sizes) + 1), [20_000, *sizes])
    rows, stands_for = sampled_rows(dataset_of({"x": labels}, labels, "classification"), 6000, 1000, seed)
    drawn = np.bincount(labels[rows])
    assert 6000 - len(drawn) <= len(set(rows)) == len(rows) <= 6000
    assert (drawn >= np.minimum(np.bincount(labels), 1000)).all()
    if stands_for is not None:
        assert drawn * stands_for == pytest.approx(np.bincount(labels))


def test_windows_of_distinct_times_have_the_stated_sizes():
    dataset = replace(learnable(), times=np.arange(200.0)[::-1])
    assert [[len(part) for part in parts(window(dataset, trial, 4))] for trial in (0, 3)] == [
        [80, 20, 25],
        [140, 35, 25],
    ]


@pytest.mark.parametrize(
    ("times", "gap", "message"),
    [
        (np.arange(200) // 50, {}, "too few different times for 4 windows"),
        (np.arange(200), {"gap": 150}, "Lower `gap`"),
        (np.arange(200), {"gap": DAY, "gap_in_seconds": True}, "holds numbers, so `gap` takes no unit"),
    ],
)
def test_windows_that_cannot_be_had_are_refused(times, gap, message):
    with pytest.raises(UserError, match=message):
        [window(replace(learnable(), times=times * 1.0), trial, 4, **gap) for trial in range(4)]


def test_the_files_order_wins_over_copies():
    x = np.random.default_rng(0).normal(size=(100, 3))
    split = split_of(dataset_of(np.vstack([x, x]), [*x[:, 0], *x[:, 0]]), shuffle=False, keep_duplicates_together=True)
    assert list(split.rows) == list(range(200))


@pytest.mark.parametrize("design", [{}, {"folds": 4}])
def test_a_target_that_is_mostly_one_value_is_spread(design):
    dataset = dataset_of({"x": np.arange(200)}, np.where(np.arange(200) < 8, np.arange(200) + 1, 0))
    for trial in range(20):
        assert all(dataset.target[part].any() for part in parts(split_of(dataset, trial, **design)))


def tables():
    """By name: features, target, and how many rows are copies."""
    rng = np.random.default_rng(0)
    rich, few = rng.normal(size=(200, 4)).round(1), rng.integers(3, size=(400, 2)) * 1.0
    flips, fine = rng.integers(2, size=400) * 1.0, rng.normal(size=400)
    cities = rng.normal(size=(30, 4))[rng.integers(30, size=400)]
    dummies = np.hstack([np.eye(10)[rng.integers(10, size=400)] for _ in "ab"])
    again = np.r_[np.arange(400), np.arange(40)]
    return {
        "some rows twice": (rich[np.arange(240) % 200], flips[np.arange(240) % 200], 40),
        "every row five times": (np.tile(rich, (5, 1)), np.tile(flips[:200], 5), 800),
        "a subject measured twice": (np.tile(rich, (2, 1)), fine, 200),
        "few categories": (few, flips, 0),
        "few categories that settle the class": (few, few[:, 0] % 2, 0),
        "few doses, a rounded response": (few, fine.round(2), 0),
        "columns that all describe a city": (cities, flips, 0),
        "one-hot columns": (dummies, flips, 0),
        "few doses, and some rows twice": (few[again], fine[again], 40),
        "few categories, the whole table twice": (np.tile(few, (2, 1)), np.tile(flips, 2), 400),
        "many empty rows, and some others twice": (
            np.vstack([rich, rich[:20], np.zeros((180, 4))]),
            np.r_[flips[:200], flips[:20], flips[220:]],
            20,
        ),
    }


@pytest.mark.parametrize("name", tables())
def test_copies_are_told_from_natural_repeats(name):
    features, target, copies = tables()[name]
    assert len(target) - len(np.unique(first_copy(features, target))) == copies


@pytest.mark.parametrize("design", [{}, {"folds": 5}])
def test_copies_stay_together_and_only_they_are_dropped(design):
    features, target, _ = tables()["few doses, and some rows twice"]
    dataset = dataset_of(features, target)
    split = split_of(dataset, keep_duplicates_together=True, **design)
    assert sum(len(set(target[part])) for part in parts(split)) == 400
    assert all(len(np.unique(features[part], axis=0)) == 9 for part in parts(split))
    assert len(prepare(dataset, split, StepSettings()).train) == len(set(target[split.train]))
