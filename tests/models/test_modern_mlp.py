"""The modern MLP as a study uses it."""

import pickle

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression

from bench.modern_tables import MADE_UP, TEST_ROWS
from fairtrial.models.methods import modern_mlp
from fairtrial.models.methods.mlp import MLPClassifier, MLPRegressor
from fairtrial.models.methods.modern_mlp import ModernClassifier, ModernRegressor
from fairtrial.models.stopping import cross_entropy, rmse


def never(history):
    return False


def rows(count, seed=0, classes=0):
    """Two numeric columns, one with gaps, and a category of five levels."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=(count, 2)), rng.integers(5, size=count)])
    y = np.sin(2 * x[:, 0]) + x[:, 1] + x[:, 2] % 2
    x[rng.random(count) < 0.1, 1] = np.nan
    return x, np.digitize(y, np.linspace(0, 1, classes - 1)) if classes else y


COUNTS = (0, 0, 5)


@pytest.mark.parametrize("classes", [0, 2, 5])
@pytest.mark.parametrize("snapshot_bytes", [2**30, 12_000])
def test_the_history_is_the_weighted_loss_of_each_epoch_s_predictions(classes, snapshot_bytes, monkeypatch):
    monkeypatch.setattr(modern_mlp, "SNAPSHOT_BYTES", snapshot_bytes)
    kind, loss = (ModernClassifier, cross_entropy) if classes else (ModernRegressor, rmse)
    model, (x, y), weights = kind(width=16, iterations=9), rows(300, 1, classes), np.arange(300) % 4
    history = model.fit_history(*rows(200, 0, classes), x, y, never, None, weights, COUNTS)
    model = pickle.loads(pickle.dumps(model))
    expected = [loss(y, model.predict_at(x, epoch), weights) for epoch in range(1, 10)]
    np.testing.assert_allclose(history, expected, rtol=1e-4)
    assert (len(set(history)) == 9) == (snapshot_bytes == 2**30)
    assert history[-1] != history[-2]


def test_a_refit_that_stops_early_repeats_the_run_whatever_its_validation_rows():
    (x, y), (other_x, other_y) = rows(200), rows(50, 1)
    whole, stopped, reseeded = (ModernRegressor(iterations=12, random_state=seed) for seed in (3, 3, 4))
    for model in (whole, reseeded):
        model.fit_history(x, y, other_x, other_y, never, category_counts=COUNTS)
    assert len(stopped.fit_history(x, y, x[:1], y[:1], lambda past: len(past) == 5, category_counts=COUNTS)) == 5
    np.testing.assert_array_equal(stopped.predict(other_x), whole.predict_at(other_x, 5))
    assert not np.allclose(reseeded.predict(other_x), whole.predict(other_x))
    with pytest.raises(ValueError, match="iteration"):
        stopped.predict_at(x, 6)


@pytest.mark.parametrize("kind", [ModernRegressor, ModernClassifier, MLPRegressor, MLPClassifier])
def test_a_model_that_keeps_a_few_epochs_is_small_and_predicts_them_as_before(kind):
    x, y = rows(200, classes=3)
    x, ladder = np.nan_to_num(x), [13, 2, 27, 10]
    model, single = (kind(width=32, iterations=30).fit(x, y) for _ in range(2))
    expected = [model.predict_at(x, epoch) for epoch in ladder]
    np.testing.assert_array_equal(model.predict_stages(x, ladder), expected)
    model.keep_only(*ladder)
    single.keep_only(27)
    floats = (len(pickle.dumps(model)) - len(pickle.dumps(single))) / 4
    assert round(floats / model.details_["parameters"]) == 3
    model = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(model.predict_stages(x, ladder), expected)
    model.keep_only(2, 13)
    np.testing.assert_array_equal(model.predict_stages(x, [model.epochs_, 2]), expected[:2])
    with pytest.raises(ValueError, match="iteration"):
        model.predict_at(x, 10)


def test_the_units_of_the_columns_do_not_matter():
    x, y = rows(200)
    moved = x * [1e200, 1e-9, 1] + [0, 1e-3, 0]
    first, second = (
        ModernRegressor(iterations=3).fit(each, y, category_counts=COUNTS).predict(each) for each in (x, moved)
    )
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_strange_rows_get_predictions_within_the_training_range():
    x, y = rows(200)
    model = ModernRegressor(iterations=8).fit(x, y, category_counts=(0, 0, 9))
    strange = np.array([[1e308, -1e308, 0], [np.inf, 0, 1], [np.nan] * 3, [0, 0, 8], [0, 0, 1e9], [0, 0, -7]])
    predictions = model.predict(strange)
    assert (np.float32(y.min()) <= predictions).all()
    assert (predictions <= np.float32(y.max())).all()
    assert predictions[3] == predictions[4] == predictions[5]


def test_rows_count_by_their_weights():
    x, y = np.zeros((300, 2)), np.arange(300) % 3
    probabilities = ModernClassifier().fit(x, y, np.array([1, 2, 7])[y]).predict_proba(x[:1])
    np.testing.assert_allclose(probabilities, [[0.1, 0.2, 0.7]], atol=0.02)


def test_a_row_of_no_weight_leaves_no_trace():
    (x, y), weights = rows(200), np.arange(200) % 2
    kept = ModernRegressor(iterations=3).fit(x[1::2], y[1::2])
    weighted = ModernRegressor(iterations=3).fit(x, np.where(weights, y, 1e6), weights)
    np.testing.assert_array_equal(weighted.predict(x), kept.predict(x))


def test_a_column_of_identifiers_is_left_out():
    x, y = rows(200)
    named = np.column_stack([x, np.arange(200)])
    plain = ModernRegressor(iterations=3).fit(x, y, category_counts=COUNTS).predict(x)
    np.testing.assert_array_equal(
        ModernRegressor(iterations=3).fit(named, y, category_counts=(*COUNTS, 200)).predict(named), plain
    )


@pytest.mark.parametrize("name", ["smooth", "categories", "missing", "12 classes"])
def test_it_learns_what_a_linear_model_cannot(name):
    table = MADE_UP[name](1250 + TEST_ROWS, np.random.default_rng(100))
    (x, y), test = table.training, np.nan_to_num(table.test[0])
    linear = (LinearDiscriminantAnalysis if table.classes else LinearRegression)().fit(np.nan_to_num(x), y)
    theirs = table.score(linear.predict_proba(test) if table.classes else linear.predict(test))
    assert table.score(table.predictions(table.model())) > theirs + 0.05


@pytest.mark.parametrize(
    "params",
    [
        {"layers": 0},
        {"width": 2.5},
        {"learning_rate": 0},
        {"dropout": 1},
        {"weight_decay": -1},
        {"embedding_sigma": "0.1"},
        {"iterations": np.nan},
        {"batch_size": True},
    ],
)
def test_a_bad_parameter_is_refused_by_name(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        ModernRegressor(**params)


@pytest.mark.parametrize(
    "change",
    [
        {"X": np.ones(4)},
        {"X": np.full((4, 2), np.inf)},
        {"y": [0, 1, 0, np.nan]},
        {"y": [0, 1, 0, -1]},
        {"sample_weight": [1, 1, 1, -1]},
        {"category_counts": [0]},
    ],
)
def test_bad_data_is_refused(change):
    with pytest.raises(ValueError, match=r"MLP|sample_weight|category_counts"):
        ModernClassifier().fit(**{"X": np.ones((4, 2)), "y": [0, 1, 0, 1]} | change)
