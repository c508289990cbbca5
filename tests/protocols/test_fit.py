from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from fairtrial.config.data_settings import StepSettings
from fairtrial.models.methods.boosting import BoostedClassifier, BoostedRegressor
from fairtrial.models.methods.linear import LinearClassifier, LinearRegressor
from fairtrial.models.methods.mlp import MLPClassifier, MLPRegressor
from fairtrial.models.prepared import prepare
from fairtrial.tables.splitters import Split
from models_support import dataset_of, fitted, learnable, split_of, table_of

SHORT = {"iterations": 60}
REGRESSORS = [(LinearRegressor, {}), (BoostedRegressor, SHORT), (MLPRegressor, SHORT)]
CLASSIFIERS = [(LinearClassifier, {}), (BoostedClassifier, SHORT), (MLPClassifier, SHORT)]


class Scripted:
    """Gives the history it is told to, and predicts the number of the iteration."""

    def __init__(self, history, ask_every=1):
        self.history, self.ask_every = history, ask_every

    def fit_history(self, x, y, x_validation, y_validation, stop):
        ends = range(self.ask_every, len(self.history), self.ask_every)
        end = next((end for end in ends if stop(self.history[:end])), len(self.history))
        self.details_ = {"ran": np.int64(end)}
        return self.history[:end]

    def predict_at(self, x, iteration):
        return np.full(len(x), iteration)


def test_a_regression_is_recorded_in_the_unit_of_the_response():
    dataset = learnable()
    split = split_of(dataset)
    outcome = fitted(LinearRegressor, dataset)
    design = np.column_stack([np.ones(dataset.rows), dataset.features])
    prediction = design @ np.linalg.lstsq(design[split.train], dataset.target[split.train])[0]
    np.testing.assert_allclose(outcome.arrays["test_prediction"], prediction[split.test])
    np.testing.assert_allclose(outcome.arrays["validation_prediction"], prediction[split.validation])
    validation, test = ((dataset.target[rows], prediction[rows]) for rows in (split.validation, split.test))
    assert outcome.figures.pop("seconds") >= 0
    assert outcome.figures == pytest.approx(
        {
            "best_iteration": None,
            "validation_loss": metrics.root_mean_squared_error(*validation),
            "test_score": metrics.r2_score(*test),
            "test_rmse": metrics.root_mean_squared_error(*test),
            "test_mae": metrics.mean_absolute_error(*test),
        }
    )


def test_the_test_rows_are_scored_at_the_minimum_of_the_smooth():
    dataset = learnable()
    training = dataset.target[split_of(dataset).train]
    outcome = fitted(Scripted, dataset, {"history": np.abs(np.arange(1, 501) - 300)})
    assert outcome.figures["best_iteration"] == 300
    assert outcome.figures["validation_loss"] == pytest.approx(420 / 41 * training.std())
    assert outcome.figures["validation_loss"] == np.nanmin(outcome.arrays["smooth"])
    np.testing.assert_allclose(outcome.arrays["test_prediction"], training.mean() + 300 * training.std())


@pytest.mark.parametrize(("ask_every", "ran"), [(1, 120), (100, 200), (1000, 500)])
def test_what_a_model_does_after_the_stop_does_not_count(ask_every, ran):
    history = np.concatenate([np.abs(np.arange(1, 151) - 50) + 1, np.zeros(349), [np.nan]])
    outcome = fitted(Scripted, learnable(), {"history": history, "ask_every": ask_every}, window=21, patience=60)
    assert outcome.details == {"ran": ran}
    assert (outcome.status, outcome.figures["best_iteration"], len(outcome.arrays["history"])) == ("ok", 50, 120)


def test_a_loss_that_is_not_finite_is_divergence():
    outcome = fitted(Scripted, learnable(), {"history": [3, 2, np.nan, 1]})
    assert (outcome.status, outcome.message) == ("diverged", "The validation loss became nan at iteration 3.")
    assert list(outcome.figures) == ["seconds"]


@pytest.mark.parametrize(("model_class", "params"), CLASSIFIERS)
def test_a_class_that_training_lacks_and_one_that_the_test_lacks(model_class, params):
    dataset = learnable(4)
    split = split_of(dataset)
    train, test = split.train[dataset.target[split.train] != 1], split.test[dataset.target[split.test] != 2]
    outcome = fitted(model_class, dataset, params, split=Split(train=train, validation=split.validation, test=test))
    probabilities, labels = outcome.arrays["test_prediction"], dataset.target[test]
    assert outcome.arrays["validation_prediction"].shape == (40, 4)
    assert not probabilities[:, 1].any()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    areas = [metrics.roc_auc_score(labels == label, probabilities[:, label]) for label in (0, 1, 3)]
    assert outcome.figures["test_score"] == pytest.approx(np.mean(areas))
    assert areas[2] > 0.8
    assert outcome.figures["validation_loss"] < np.log(3)


@pytest.mark.parametrize(("model_class", "params"), REGRESSORS + CLASSIFIERS)
def test_with_no_feature_left_a_model_is_no_better_than_chance(model_class, params):
    regression = (model_class, params) in REGRESSORS
    dataset = dataset_of({"x": np.ones(50)}, np.arange(50) % 2, "regression" if regression else "classification")
    score = fitted(model_class, dataset, params, steps=StepSettings()).figures["test_score"]
    assert score <= 1e-12 if regression else score == 0.5


@pytest.mark.parametrize("steps", [None, StepSettings()], ids=["off", "on"])
@pytest.mark.parametrize(("model_class", "params"), REGRESSORS + CLASSIFIERS)
def test_nothing_leaks_from_the_test_rows(model_class, params, steps):
    dataset = learnable(0 if (model_class, params) in REGRESSORS else 3)
    rng = np.random.default_rng(0)
    x, levels = dataset.features.copy(), {"x2": ["only in the test", "x", "y", "z", "zz"]}
    x[:, 0] = np.exp(x[:, 0])
    x[rng.random(dataset.rows) < 0.1, 1] = np.nan
    x[:, 2] = np.digitize(dataset.target, np.quantile(dataset.target, [0.3, 0.6])) + 1
    split = split_of(dataset := replace(dataset, table=table_of(x, levels)))
    x[split.test] = rng.choice([np.nan, -1e6, 1e6], size=(len(split.test), 3))
    x[split.test, 2] = 0
    changed = replace(dataset, table=table_of(x, levels), target=dataset.target.copy())
    changed.target[split.test] = dataset.target[split.test][::-1] * (1 if dataset.classes else 1000)

    first, second = (prepare(data, split, steps) for data in (dataset, changed))
    assert (first.record, first.levels) == (second.record, second.levels)
    assert first.learned.tobytes() == second.learned.tobytes()

    options = {"split": split, "steps": steps, "coding": "one-hot", "narrowing": True, "patience": 10}
    first, second = (fitted(model_class, data, params, **options) for data in (dataset, changed))
    for name in ("best_iteration", "validation_loss"):
        assert first.figures[name] == second.figures[name]
    for name in first.arrays.keys() - {"test_prediction", "test_truth"}:
        np.testing.assert_array_equal(first.arrays[name], second.arrays[name])
    assert first.details == second.details
    assert first.figures["test_score"] != second.figures["test_score"]
