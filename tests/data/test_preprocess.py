from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fairtrial.config.data_settings import StepSettings
from fairtrial.errors import UserError
from fairtrial.models.prepared import Prepared, prepare
from fairtrial.tables.preprocessing import anova_p, chi_square_p, quantile_groups, skewness
from fairtrial.tables.splitters import Split
from models_support import dataset_of, model_inputs, split_of

NAN = np.nan
SWITCHES = [name for name, value in StepSettings() if value is True and name != "spare_natural_repeats"]


def only(*switches, **thresholds):
    return StepSettings(**{name: name in switches for name in SWITCHES}, **thresholds)


def run(steps, training, held_out=None, target=None, **options):
    """Prepares columns of training rows, and three further rows: one for validation and two for the test."""
    rows = len(next(iter(training.values())))
    columns = {name: [*values, *(held_out or {}).get(name, values[:3])] for name, values in training.items()}
    dataset = dataset_of(columns, [*(range(rows) if target is None else target), 0, 0, 1], **options)
    split = Split(train=np.arange(rows), validation=np.array([rows]), test=np.array([rows + 1, rows + 2]))
    prepared = prepare(dataset, split, steps)
    features = prepared.preprocessor.transform(dataset.table.take(prepared.rows)).values
    return SimpleNamespace(**vars(prepared), features=features, dataset=dataset, prepared=prepared)


def messy(seed=0, rows=300):
    """A table that gives each step something to do."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=rows)
    columns = {
        "right": np.exp(signal + rng.normal(size=rows) / 2),
        "left": -np.exp(signal + rng.normal(size=rows) / 2),
        "gaps": np.where(rng.random(rows) < 0.1, NAN, signal + rng.normal(size=rows)),
        "tails": signal + rng.standard_t(2, size=rows),
        "signal": signal,
        "copy": -3 * signal,
        "constant": np.full(rows, 0.1),
        "noise": rng.random(rows),
        "more noise": rng.random(rows),
        "colour": np.digitize(signal + rng.normal(size=rows), [-1, 1]),
    }
    repeated = np.arange(rows + 30) % rows
    columns = {name: values[repeated] for name, values in columns.items()}
    return dataset_of(columns, (signal + rng.normal(size=rows) / 2)[repeated], levels={"colour": ["b", "g", "r"]})


def test_repeats_need_an_equal_response_and_leave_only_the_training_rows():
    table = run(
        only("drop_repeats").model_copy(update={"spare_natural_repeats": False}),
        {"x": [1, 1, 1, NAN, NAN]},
        target=[5, 5, 6, 7, 7],
    )
    np.testing.assert_array_equal(table.features[:, 0], [1, 1, NAN, 1, 1, 1])
    assert list(table.dataset.target[table.train]) == [5, 6, 7]
    assert table.record[0]["text"] == "Dropped 2 of 5 training rows as repeats."


def test_near_constant_counts_known_cells_and_includes_the_threshold():
    columns = {
        "99%": [0] * 297 + [1] * 3,
        "less": [0] * 296 + [1] * 4,
        "empty": [NAN] * 300,
        "sparse": [NAN] * 298 + [1, 2],
        "one known value": [NAN] * 200 + [1] * 100,
    }
    table = run(only("drop_near_constant"), columns)
    assert table.names == ["less", "sparse"]
    assert table.record[0]["features"] == ["99%", "empty", "one known value"]


@pytest.mark.parametrize("steps", [None, only()])
def test_categories_are_coded_by_the_training_levels(steps):
    table = run(steps, {"c": [3, 0, 2, 3]}, {"c": [1, 2, 4]}, levels={"c": list("abcde")})
    np.testing.assert_array_equal(table.features[:, 0], [2, 0, 1, 2, NAN, 1, NAN])
    assert table.levels == [["a", "c", "d"]]


def test_missing_cells_become_the_median_or_the_commonest_level():
    training = {"x": [1, 2, 90, NAN, 4, 3], "c": [0, 1, 2, 3, 3, NAN]}
    table = run(only("fill_missing"), training, {"x": [NAN, 50, 50], "c": [4, NAN, 0]}, levels={"c": list("abcde")})
    assert table.features.T.tolist() == [[1, 2, 90, 3, 4, 3, 3, 50, 50], [0, 1, 2, 3, 3, 3, 3, 3, 0]]


@pytest.mark.parametrize("side", [1, -1])
def test_a_skewed_feature_takes_its_logarithm(side):
    x = 2.0 ** np.arange(11)  # The minimum is 1 and the median 32.
    table = run(only("reduce_skew"), {"x": side * x}, {"x": side * np.array([-5, 32, 5000])})
    np.testing.assert_allclose(table.features[:, 0], side * np.log(1 + (np.array([*x, 1, 32, 5000]) - 1) / 31))


def test_the_logarithm_uses_the_mean_where_the_median_is_the_minimum():
    x = np.array([0] * 20 + list(2.0 ** np.arange(11)))
    np.testing.assert_allclose(run(only("reduce_skew"), {"x": x}).features[:31, 0], np.log(1 + x / x.mean()))


@pytest.mark.parametrize(
    "x",
    [
        2.0 ** np.arange(10),  # Ten values are not continuous.
        np.arange(20.0) ** 2,  # Too little skew.
        np.array([0, *np.linspace(99, 101, 200), 230]),  # The logarithm would skew it further, to the left.
    ],
)
def test_skew_that_is_left_alone(x):
    table = run(only("reduce_skew"), {"x": x})
    assert np.array_equal(table.features[table.train, 0], x)
    assert table.record == []


def test_skewness_is_the_uncorrected_estimate():
    x = np.random.default_rng(0).exponential(size=15)
    assert skewness(x) == pytest.approx(stats.skew(x, bias=True))


def test_outliers_return_to_the_fences():
    x = [-9999, *range(1, 200), 9999]  # The quartiles are 50 and 150.
    table = run(only("clip_outliers"), {"x": x}, {"x": [-251, 449, 451]})
    assert table.features[:, 0].tolist() == [-250, *range(1, 200), 450, -250, 449, 450]


def test_a_second_mode_and_a_zero_heavy_feature_survive_clipping():
    columns = {"bimodal": [*np.linspace(0, 1, 90), *[1000] * 10], "zeros": [0] * 80 + list(range(1, 20)) + [9999]}
    table = run(only("clip_outliers"), columns)
    assert table.features[table.train].T.tolist() == list(columns.values())


def test_correlation_counts_only_with_features_that_are_kept():
    phase = np.linspace(0, 2 * np.pi, 100, endpoint=False)  # Waves shifted by d have the correlation cos d.
    columns = {"a": np.sin(phase), "b": -np.sin(phase + 0.1), "c": np.sin(phase + 0.2), "flat": np.ones(100)}
    assert run(only("drop_correlated"), columns).names == ["a", "c", "flat"]
    assert run(only("drop_correlated", correlation_limit=0.95), columns).names == ["a", "flat"]


def test_association_keeps_a_curve_and_mostly_zeros_but_not_an_interaction():
    rng = np.random.default_rng(0)
    a, b = np.arange(1000) % 2, np.arange(1000) // 2 % 2
    curve, zeros = rng.normal(size=1000), np.concatenate([np.zeros(930), rng.uniform(1, 2, 70)])
    columns = {"a": a, "b": b, "curve": curve, "zeros": zeros}
    table = run(only("drop_unassociated"), columns, target=curve**2 + 3 * zeros + 5 * (a ^ b))
    assert table.names == ["curve", "zeros"]


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_best_feature_always_stays(task):
    columns = {"none": [0, 0, 1, 1] * 3, "weak": [0, 1, 0, 1, 0, 1, 0, 1, 1, 0, 1, 0]}
    assert run(only("drop_unassociated"), columns, target=[0, 1] * 6, task=task).names == ["weak"]


@pytest.mark.parametrize("rows", [57, 101, 1000])
def test_quantile_groups_are_those_of_qcut_where_no_value_is_common(rows):
    x = np.random.default_rng(rows).normal(size=rows)
    assert np.array_equal(quantile_groups(x, 10), pd.qcut(x, 10, labels=False))


def test_a_value_that_fills_a_tenth_is_a_group_of_its_own():
    x = np.array([*range(45), *[45] * 10, *range(46, 91)], dtype=float)
    groups = quantile_groups(x, 10)
    assert np.array_equal(groups == groups[45], x == 45)


def test_the_two_tests_agree_with_scipy():
    rng = np.random.default_rng(0)
    groups, response, labels = rng.integers(2, size=60), rng.normal(size=60), rng.integers(2, size=60)
    assert anova_p(groups, response) == pytest.approx(stats.f_oneway(response[groups == 0], response[groups == 1])[1])
    expected = stats.chi2_contingency(pd.crosstab(groups, labels), correction=False)[1]
    assert chi_square_p(groups, labels) == pytest.approx(expected)
    one_group = np.zeros(60, dtype=int)
    assert anova_p(one_group, response) == anova_p(np.arange(60), response) == chi_square_p(one_group, labels) == 1


@pytest.mark.parametrize("switch", SWITCHES)
def test_each_step_switches_alone(switch):
    dataset = messy()
    split = split_of(dataset)

    def recorded(steps):
        return {entry["step"] for entry in prepare(dataset, split, steps).record} & set(SWITCHES)

    assert recorded(only(switch)) == {switch}
    assert recorded(StepSettings(**{switch: False})) == set(SWITCHES) - {switch}


def test_all_switches_off_is_preprocessing_off():
    dataset = messy()
    off, switched_off = (prepare(dataset, split_of(dataset), steps) for steps in (None, only()))
    np.testing.assert_array_equal(*(each.preprocessor.transform(dataset.table).values for each in (off, switched_off)))


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 999), st.sampled_from([6e-5, 1e-170, 7.0, 1e170]), st.floats(-100, 100))
def test_no_step_depends_on_a_unit(seed, unit, origin):
    dataset = messy(seed)
    split = split_of(dataset)
    numbers = (dataset.table.drop(columns="colour") + origin) * unit
    scaled = replace(dataset, table=dataset.table.assign(**numbers), target=dataset.target * unit)
    before, after = ((each, prepare(each, split, StepSettings())) for each in (dataset, scaled))
    assert after[1].record == before[1].record
    np.testing.assert_allclose(*(model_inputs(*each, "integer", False)[0] for each in (before, after)), atol=1e-9)


def test_inputs_are_filled_with_the_mean_and_standardised_on_the_training_rows():
    training = {"x": [1, 5, NAN, NAN, 1, 5, NAN, NAN], "flat": [0.1] * 8, "empty": [NAN] * 8}
    table = run(None, training, {"x": [NAN, 7, 3], "flat": [0.1, 2.1, NAN], "empty": [1, 2, 3]})
    inputs, _ = model_inputs(table.dataset, table.prepared, "integer", keep_missing=False)
    np.testing.assert_allclose(inputs[table.train].std(axis=0), [1, 0, 0])
    np.testing.assert_allclose(inputs[8:].T, [[0, 4 / np.sqrt(2), 0], [0, 2, 0], [0, 0, 0]])
    assert np.array_equal(
        np.isnan(model_inputs(table.dataset, table.prepared, "integer", True)[0][:, 0]), np.isnan(table.features[:, 0])
    )


def test_one_hot_coding():
    levels = {"c": list("abcd"), "two": ["no", "yes"]}
    table = run(None, {"c": [0, 1, 3, 3], "two": [0, 1, 0, 1]}, {"c": [2, 0, 3]}, levels=levels)
    inputs, names = model_inputs(table.dataset, table.prepared, "one-hot", keep_missing=False)
    assert names == ["c=a", "c=b", "c=d", "two=yes"]
    assert np.sign(inputs[4:, :3]).tolist() == [[0, 0, 0], [1, -1, -1], [-1, -1, 1]]


def test_with_no_feature_left_a_constant_remains():
    table = run(StepSettings(), {"x": [1] * 20})
    assert table.names == []
    assert model_inputs(table.dataset, table.prepared, "one-hot", keep_missing=False)[0].tolist() == [[0]] * 23


def test_a_target_that_cannot_be_scored_is_refused():
    dataset = dataset_of({"x": range(20)}, [0, 1] * 8 + [1] * 4, "classification")
    with pytest.raises(UserError, match="only one value in the 4 test rows"):
        prepare(dataset, split_of(dataset, shuffle=False), None)


def test_what_is_stored_of_a_split_is_row_numbers_and_what_the_steps_learned(tmp_path):
    dataset = messy(rows=3000)
    prepared = prepare(dataset, split_of(dataset), StepSettings())
    pd.testing.assert_frame_equal(dataset.table, messy(rows=3000).table)
    prepared.save(tmp_path / "prepared.npz")
    assert (tmp_path / "prepared.npz").stat().st_size < 8 * dataset.rows + 5000
    loaded = Prepared.load(tmp_path / "prepared.npz")
    assert loaded.record == prepared.record
    np.testing.assert_array_equal(*(each.preprocessor.transform(dataset.table).values for each in (loaded, prepared)))
