import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from fairtrial.config.data_settings import SplitSettings
from fairtrial.errors import UserError
from fairtrial.tables.splitters import Split
from models_support import dataset_of, learnable, split_of


def parts(split):
    return [split.train, split.validation, split.test]


def sizes(split):
    return [len(part) for part in parts(split)]


def with_classes(*counts, **others):
    labels = np.repeat(np.arange(len(counts)), counts)
    return dataset_of({"x": np.arange(len(labels))}, labels, "classification", **others)


def class_counts(dataset, split, label):
    return [int(np.sum(dataset.target[part] == label)) for part in parts(split)]


def stay_apart(split, values):
    return sum(len(set(values[part])) for part in parts(split)) == len(set(values[np.concatenate(parts(split))]))


def test_a_split_follows_from_seed_and_trial():
    dataset = learnable()
    assert sizes(split_of(dataset)) == [120, 40, 40]
    assert np.array_equal(split_of(dataset, 1).train, split_of(dataset, 1).train)
    assert set(split_of(dataset, 1).test) != set(split_of(dataset, 2).test)
    assert set(split_of(dataset, seed=1).test) != set(split_of(dataset, seed=2).test)


def test_training_rows_are_shuffled_though_the_file_is_sorted_by_class():
    dataset = with_classes(100, 100)
    assert 0.3 < dataset.target[split_of(dataset).train[:60]].mean() < 0.7


def test_the_cap_is_one_random_sample_for_all_trials():
    dataset = with_classes(1000, 1000)
    samples = [set(np.concatenate(parts(split_of(dataset, trial, max_rows=200)))) for trial in range(3)]
    assert samples[0] == samples[1] == samples[2]
    assert len(samples[0]) == 200
    assert 0.35 < dataset.target[list(samples[0])].mean() < 0.65


def test_each_class_is_divided_in_the_same_shares():
    dataset = with_classes(500, 50, 10)
    split = split_of(dataset)
    assert [class_counts(dataset, split, label) for label in range(3)] == [[300, 100, 100], [30, 10, 10], [6, 2, 2]]


@pytest.mark.parametrize(("rows", "expected"), [(1, [1, 0, 0]), (2, [1, 0, 1]), (3, [1, 1, 1]), (4, [2, 1, 1])])
def test_a_rare_class_is_first_learned_and_then_scored(rows, expected):
    dataset = with_classes(50, 50 - rows, rows)
    split = split_of(dataset)
    assert class_counts(dataset, split, 2) == expected
    assert sizes(split) == [60, 20, 20]


def test_file_counts_are_used_only_on_request():
    dataset = with_classes(30, 70, counts=[47, 30, 23])
    assert sizes(split_of(dataset, file_counts=True)) == [47, 30, 23]
    assert sizes(split_of(dataset, file_counts=True, stratify=False)) == [47, 30, 23]
    assert sizes(split_of(dataset)) == [60, 20, 20]


def test_unshuffled_is_the_order_of_the_file():
    split = split_of(with_classes(30, 70, counts=[47, 30, 23]), 5, file_counts=True, shuffle=False)
    assert sizes(split) == [47, 30, 23]
    assert np.array_equal(np.concatenate(parts(split)), np.arange(100))


def test_unshuffled_groups_line_up_by_their_first_rows():
    groups = np.tile([4, 0, 3, 1, 2], 20)
    split = split_of(dataset_of({"x": np.arange(100)}, np.arange(100), groups=groups), shuffle=False)
    assert [set(groups[part]) for part in parts(split)] == [{4, 0, 3}, {1}, {2}]


def test_groups_keep_the_shares_and_move_between_trials():
    rng = np.random.default_rng(0)
    groups = rng.integers(100, size=2000)
    dataset = dataset_of({"x": np.arange(2000)}, rng.random(2000) < 0.2, "classification", groups=groups)
    splits = [split_of(dataset, trial) for trial in range(20)]
    for split in splits:
        assert stay_apart(split, groups)
        assert sizes(split) == pytest.approx([1200, 400, 400], abs=25)
        assert dataset.target[split.test].mean() == pytest.approx(dataset.target.mean(), abs=0.03)
    assert len({group for split in splits for group in groups[split.test]}) > 90


def test_a_huge_group_trains():
    groups = np.concatenate([np.zeros(80), np.arange(1, 21)]).astype(int)
    assert sizes(split_of(dataset_of({"x": np.arange(100)}, np.arange(100), groups=groups))) == [80, 10, 10]


def test_three_groups_are_enough():
    groups = np.repeat([0, 1, 2], [10, 50, 12])
    assert sizes(split_of(dataset_of({"x": np.arange(72)}, np.arange(72), groups=groups))) == [50, 10, 12]


def test_equal_inputs_stay_together_whatever_their_nan_or_zero():
    twins = np.arange(50).repeat(2)
    columns = {"x": twins, "y": -twins, "z": twins**2, "gap": [np.nan, -np.nan] * 50, "zero": [0.0, -0.0] * 50}
    dataset = dataset_of(columns, np.arange(100))
    assert stay_apart(split_of(dataset, keep_duplicates_together=True), twins)
    assert not stay_apart(split_of(dataset, keep_duplicates_together=False), twins)


def test_equal_inputs_join_groups_in_chains():
    rows = np.arange(120)
    inputs = rows // 6 * 10 + (rows % 6 + 1) // 2
    split = split_of(
        dataset_of({"x": inputs, "y": -inputs, "z": inputs**2}, rows, groups=rows // 2), keep_duplicates_together=True
    )
    assert stay_apart(split, rows // 6)
    assert sizes(split) == [72, 24, 24]


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        (dataset_of({"x": [1, 2]}, [1, 2]), {}, "its 2 rows leave no validation rows"),
        (with_classes(99, 1), {}, "only one class among the test rows"),
        (with_classes(20, 20, groups=np.arange(40) % 2), {}, "2 sets of rows.*leave out `group`"),
        (
            dataset_of(np.tile([[0.0], [1.0]], (4, 12)), range(8)),
            {"keep_duplicates_together": True},
            "keep_duplicates_together",
        ),
    ],
)
def test_what_cannot_be_split_is_refused(dataset, options, message):
    with pytest.raises(UserError, match=message):
        split_of(dataset, **options)


def test_fractions_must_add_up():
    with pytest.raises(ValidationError, match="add up to 1"):
        SplitSettings(fractions=[0.6, 0.3, 0.2])


def test_a_split_can_be_stored(tmp_path):
    split = split_of(learnable())
    split.save(tmp_path / "split.npz")
    assert np.array_equal(Split.load(tmp_path / "split.npz").test, split.test)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.integers(1, 40), min_size=2, max_size=6), st.integers(0, 40), st.booleans(), st.integers(0, 99))
def test_any_table_is_partitioned_or_refused(counts, group_count, shuffle, trial):
    groups = np.random.default_rng(trial).integers(group_count, size=sum(counts)) if group_count else None
    dataset = with_classes(*counts, groups=groups)
    try:
        split = split_of(dataset, trial, shuffle=shuffle)
    except UserError:
        assert groups is not None or sorted(counts)[-2] < 3
        return
    assert sorted(np.concatenate(parts(split))) == list(range(dataset.rows))
    assert min(sizes(split)) > 0
    if groups is not None:
        assert stay_apart(split, groups)
    elif shuffle:
        for label, count in enumerate(counts):
            assert np.count_nonzero(class_counts(dataset, split, label)) == min(count, 3)
