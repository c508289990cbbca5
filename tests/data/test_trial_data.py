import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fairtrial.errors import UserError
from fairtrial.optimisers import trial_data
from fairtrial.optimisers.trial_data import CodedSplit
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.features import Features
from fairtrial.tables.splitters import Split

NAN = np.nan
SPLIT = Split(train=np.arange(4), validation=np.array([4]), test=np.array([5, 6]))
COLOURS = ["blue", "green", "red"]


def table(*columns, levels=None, target=range(7), **others):
    return Dataset(
        table=Features(
            np.column_stack(columns).astype(float),
            [f"x{at}" for at in range(len(columns))],
            levels or [None] * len(columns),
        ).table(),
        target=np.array(target, dtype=float),
        target_name="y",
        **{"task": "regression"} | others,
    )


def encode(dataset, split):
    return trial_data.encode(dataset, split).data(dataset)


def standardised(values):
    values = np.array(values, dtype=float)
    return (values - values[:4].mean()) / values[:4].std()


def test_a_dt_files_values_are_used_as_they_are_in_the_splits_order(tmp_path):
    dataset = table(range(7), [5] * 7, outputs=np.arange(14).reshape(7, 2) / 4)
    split = Split(train=np.array([6, 0, 3]), validation=np.array([2, 1]), test=np.array([5, 4]))
    trial_data.encode(dataset, split).save(tmp_path / "data.npz")
    parts = CodedSplit.load(tmp_path / "data.npz").data(dataset).parts()
    for (inputs, targets), rows in zip(parts, (split.train, split.validation, split.test), strict=True):
        assert_array_equal(inputs, dataset.features[rows])
        assert_array_equal(targets, dataset.outputs[rows])


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_numbers_are_filled_with_the_training_median_and_standardised(scale):
    data = encode(table(scale * np.array([1, 2, 9, NAN, NAN, 50, 60])), SPLIT)
    assert_allclose(data.inputs[:, 0], standardised([1, 2, 9, 2, 2, 50, 60]), rtol=1e-6)


def test_categories_are_filled_with_the_training_mode_and_an_unseen_one_is_none_of_them():
    data = encode(table([0, 2, 2, NAN, 1, 0, NAN], levels=[COLOURS]), SPLIT)
    assert_allclose(
        data.inputs.T, [standardised([1, 0, 0, 0, 0, 1, 0]), standardised([0, 1, 1, 1, 0, 0, 1])], rtol=1e-6
    )


def test_a_feature_that_does_not_vary_in_training_is_left_out():
    constant, unknown = [3, 3, NAN, 3, 1, 2, 3], [NAN] * 4 + [1, 2, 3]
    assert encode(table(constant, range(7), unknown), SPLIT).inputs.shape == (7, 1)
    with pytest.raises(UserError, match="No feature varies"):
        encode(table(constant, unknown), SPLIT)


def test_classes_are_one_hot_even_where_training_lacks_one():
    labels = [0, 2, 0, 2, 1, 0, 1]
    data = encode(table(range(7), target=labels, task="classification", classes=COLOURS), SPLIT)
    assert_array_equal(data.targets, np.eye(3)[labels])


def test_a_numeric_target_spans_0_to_1_on_the_training_rows():
    data = encode(table(range(7), target=[2, 4, 6, 10, 0, 18, 6]), SPLIT)
    assert data.targets[:, 0].tolist() == [0, 0.25, 0.5, 1, -0.25, 2, 0.5]
    with pytest.raises(UserError, match="'y' is constant"):
        encode(table(range(7), target=[1, 1, 1, 1, 2, 3, 4]), SPLIT)


def test_a_table_too_wide_once_coded_is_refused_by_its_column(monkeypatch):
    monkeypatch.setattr(trial_data, "MAX_CELLS", 27)
    with pytest.raises(UserError, match="column 'x1'"):
        encode(table(range(7), [0, 1, 2, 0, 1, 2, 0], levels=[None, COLOURS]), SPLIT)


@pytest.mark.parametrize("seed", range(10))
def test_test_rows_do_not_change_how_the_others_are_coded(seed):
    rng = np.random.default_rng(seed)
    rows = np.column_stack([rng.normal(size=60), rng.integers(2, size=60), rng.normal(size=60)])
    rows[:, :2][rng.random((60, 2)) < 0.2] = NAN
    order = rng.permutation(60)
    split = Split(train=order[:20], validation=order[20:30], test=order[30:])
    altered = rows.copy()
    altered[split.test] = 1000, 2, -1000
    before, after = (encode(table(*v[:, :2].T, levels=[None, COLOURS], target=v[:, 2]), split) for v in (rows, altered))
    assert_array_equal(before.inputs[:30], after.inputs[:30])
    assert_array_equal(before.targets[:30], after.targets[:30])
    assert not np.array_equal(before.inputs[30:], after.inputs[30:])
