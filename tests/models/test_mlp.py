import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from fairtrial.kernels.layout import layer_matrices
from fairtrial.models.methods import mlp
from fairtrial.models.methods.mlp import MLPClassifier, MLPRegressor, choose_width, initial_weights

PYTORCH = json.loads((Path(__file__).parents[1] / "fixtures/mlp_pytorch.json").read_text())
X = np.random.default_rng(0).normal(size=(200, 4))
Y = X[:, 0] * X[:, 1]


def history_of(model, stop=lambda history: False):
    return model.fit_history(X[:150], Y[:150], X[150:], Y[150:], stop)


@pytest.mark.parametrize(
    ("opp", "layers", "width", "parameters"),
    [(5, 2, 18, 505), (5, 3, 13, 482), (5, 4, 11, 496), (20, 2, 7, 120), (20, 3, 6, 139), (20, 4, 5, 136)],
)
def test_published_widths(opp, layers, width, parameters):
    model = MLPRegressor(layers=layers, opp=opp, iterations=1).fit(np.zeros((2506, 7)), np.zeros(2506))
    assert model.details_ == {"width": width, "parameters": parameters}


@settings(derandomize=True, deadline=None)
@given(*(st.integers(1, top) for top in (2000, 30, 4, 4, 20, 5)))
def test_width_is_the_nearest_and_the_narrower_on_ties(rows, features, outputs, layers, opp, least):
    widths = np.arange(least, 2000)
    counts = (features + 1) * widths + (layers - 1) * (widths + 1) * widths + (widths + 1) * outputs
    assert choose_width(rows, features, outputs, layers, opp, least) == widths[abs(counts * opp - rows).argmin()]


def test_a_tie_goes_narrower():
    # Widths 3 and 4 have 13 and 17 parameters.
    assert [choose_width(rows, 2, 1, 1, 1, 2) for rows in (15, 16)] == [3, 4]


def test_initial_weights_fill_the_range_of_their_fan_in():
    sizes = [100, 25, 400]
    first, second = layer_matrices(sizes, initial_weights(sizes, np.random.default_rng(0)))
    assert [first.min(), first.max(), second.min(), second.max()] == pytest.approx([-0.1, 0.1, -0.2, 0.2], rel=0.01)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_training_matches_pytorch(task):
    inputs, target, rows = np.array(PYTORCH["inputs"]), np.array(PYTORCH[task]["target"]), PYTORCH["rows"]
    model = (MLPRegressor if task == "regression" else MLPClassifier)(**PYTORCH["params"])
    history = model.fit_history(inputs[:rows], target[:rows], inputs[rows:], target[rows:], lambda history: False)
    np.testing.assert_allclose(history, PYTORCH[task]["history"], rtol=1e-5)
    for epoch, expected in PYTORCH[task]["predictions"].items():
        np.testing.assert_allclose(model.predict_at(inputs[rows:], int(epoch)), expected, atol=1e-5)


@pytest.mark.parametrize("memory", [mlp.CHECKPOINT_BYTES, 1000])
def test_any_epoch_predicts_as_a_fit_of_that_length(memory, monkeypatch):
    monkeypatch.setattr(mlp, "CHECKPOINT_BYTES", memory)
    model = MLPRegressor(iterations=47)
    history = history_of(model)
    assert len(model._checkpoints) == (4 if memory == 1000 else 6)
    for epoch in (47, 1, 10, 11, 46, 23, 40):
        prediction = model.predict_at(X[150:], epoch)
        assert np.array_equal(prediction, MLPRegressor(iterations=epoch).fit(X[:150], Y[:150]).predict(X[150:]))
        assert np.sqrt(np.mean((prediction - Y[150:]) ** 2)) == pytest.approx(history[epoch - 1], rel=1e-6)


def test_stopping_cuts_the_history_and_changes_nothing_before():
    model = MLPRegressor(iterations=60)
    short = history_of(model, stop=lambda history: len(history) >= 15)
    assert 15 <= len(short) < 60
    assert np.array_equal(short, history_of(MLPRegressor(iterations=60))[: len(short)])
    with pytest.raises(ValueError, match="iteration must be from 1 to"):
        model.predict_at(X, len(short) + 1)


@pytest.mark.parametrize("change", [{"random_state": 1}, {"learning_rate": 0.01}, {"batch_size": 7}, {"min_width": 9}])
def test_each_param_counts(change):
    assert history_of(MLPRegressor(iterations=3))[-1] != history_of(MLPRegressor(iterations=3, **change))[-1]


@pytest.mark.parametrize(("rows", "batch_size"), [(21, 3), (3000, 256)])
def test_default_batch_is_a_tenth_of_the_rows_up_to_256(rows, batch_size):
    inputs = np.random.default_rng(0).normal(size=(rows, 2))
    fits = [MLPRegressor(iterations=1, batch_size=size).fit(inputs, inputs[:, 0]) for size in (None, batch_size)]
    assert np.array_equal(fits[0].predict(inputs), fits[1].predict(inputs))


def test_it_learns_three_classes():
    inputs, labels = load_iris(return_X_y=True)
    model = MLPClassifier(width=16).fit(inputs[::2], labels[::2])
    assert (model.predict(inputs[1::2]) == labels[1::2]).mean() > 0.9
    np.testing.assert_allclose(model.predict_proba(inputs).sum(axis=1), 1)


@pytest.mark.parametrize("name", ["layers", "opp", "iterations", "min_width", "width", "learning_rate", "batch_size"])
@pytest.mark.parametrize("value", [0, -1, "2", True, np.nan, np.inf])
def test_bad_params_are_refused(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        MLPRegressor(**{name: value})


def test_bad_data_is_refused():
    with pytest.raises(ValueError, match="missing values"):
        MLPRegressor().fit(X * np.nan, Y)
    with pytest.raises(ValueError, match="a target for each row"):
        MLPRegressor().fit(X, Y[1:])
    with pytest.raises(ValueError, match="numbered 0, 1, 2"):
        MLPClassifier().fit(X, Y)
    with pytest.raises(ValueError, match="has 4 features"):
        MLPRegressor(iterations=1).fit(X, Y).predict(X[:, :3])
