"""Estimators that were written elsewhere, and ones that misbehave."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import RegressorMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.svm import SVC
from xgboost import XGBRegressor

from fairtrial.config.data_settings import SmoothingSettings
from fairtrial.models.estimator import Estimator
from fairtrial.models.fit import run_fit
from fairtrial.models.prepared import prepare
from models_support import dataset_of, fitted, learnable, split_of, with_scores

FEW = {"n_estimators": 20}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model_class", "params", "classes"),
    [
        (RandomForestRegressor, FEW, 0),
        (RandomForestClassifier, FEW, 3),
        (LGBMRegressor, FEW | {"verbose": -1}, 0),
        (LGBMClassifier, FEW | {"verbose": -1}, 3),
        (XGBRegressor, FEW, 0),
        (PLSRegression, {}, 0),
        (LogisticRegression, {}, 2),
        (AdaBoostClassifier, FEW, 2),
        (SVC, {}, 3),
        (RidgeClassifier, {}, 2),
    ],
)
def test_other_libraries_learn_and_repeat(model_class, params, classes):
    first, second = (fitted(model_class, learnable(classes), params) for _ in range(2))
    assert first.figures["test_score"] > (0.85 if classes else 0.6)
    assert np.array_equal(first.arrays["test_prediction"], second.arrays["test_prediction"])


@pytest.mark.parametrize("model_class", [RandomForestRegressor, LGBMRegressor, XGBRegressor])
def test_seed_and_threads_are_set_unless_the_user_set_them(model_class):
    model = Estimator(model_class, {}, None, 7).model
    assert (model.random_state, model.n_jobs) == (7, None if model_class is RandomForestRegressor else 1)
    model = Estimator(model_class, {"random_state": 0, "n_jobs": 2}, None, 7).model
    assert (model.random_state, model.n_jobs) == (0, 2)


@pytest.mark.parametrize(("model_class", "classes"), [(GradientBoostingRegressor, 0), (GradientBoostingClassifier, 2)])
def test_staged_predictions_get_the_smoothing_rule(model_class, classes):
    outcome = fitted(model_class, learnable(classes), {"n_estimators": 50, "learning_rate": 0.6})
    best = outcome.figures["best_iteration"]
    assert len(outcome.arrays["history"]) == 50
    assert 5 <= best < 46
    short = fitted(model_class, learnable(classes), {"n_estimators": best, "learning_rate": 0.6}, window=1)
    assert short.arrays["history"][-1] == outcome.arrays["history"][best - 1]


class Answers:
    """Has only fit and predict."""

    def __init__(self, answer):
        self.answer = answer

    def fit(self, x, y):
        pass

    def predict(self, x):
        return self.answer(x)


class GivesProbabilities(Answers):
    def predict_proba(self, x):
        return self.answer(x)


class GivesScores(Answers):
    def decision_function(self, x):
        return self.answer(x)


class WantsFilledCells(RandomForestClassifier):
    takes_missing = False


@pytest.mark.parametrize(
    ("model_class", "params", "auc"),
    [
        (RandomForestClassifier, FEW, 1),
        (LGBMClassifier, FEW | {"verbose": -1, "min_child_samples": 5}, 1),
        (WantsFilledCells, FEW, 0.5),
        (LogisticRegression, {}, 0.5),
    ],
)
def test_missing_cells_reach_only_models_that_take_them(model_class, params, auc):
    labels = np.arange(100) % 2
    dataset = dataset_of({"x": np.where(labels, np.nan, 1.0)}, labels, "classification")
    assert fitted(model_class, dataset, params).figures["test_score"] == auc


def test_a_mixin_alone_has_no_tags():
    class Mixed(RegressorMixin, Answers):
        pass

    assert not Estimator(Mixed, {"answer": None}, None, 1).takes_missing


def signal(x):
    return 2 * x[:, 0] - x[:, 1]


def test_a_classifier_with_only_labels_is_as_sure_as_it_is_right():
    dataset = learnable(2)
    outcome = fitted(Answers, dataset, {"answer": lambda x: signal(x) > 0})
    probabilities = outcome.arrays["validation_prediction"]
    accuracy = np.mean(probabilities.argmax(axis=1) == dataset.target[split_of(dataset).validation])
    assert probabilities.max() == pytest.approx(accuracy, abs=0.02)


def test_the_size_of_a_decision_function_does_not_sway_the_choice():
    small = fitted(GivesScores, learnable(2), {"answer": signal})
    large = fitted(GivesScores, learnable(2), {"answer": lambda x: 1e4 * signal(x)})
    assert large.figures["validation_loss"] == pytest.approx(small.figures["validation_loss"])
    assert large.figures["test_score"] == small.figures["test_score"] > 0.9


def test_the_global_generator_is_seeded():
    params = {"answer": lambda x: np.random.normal(size=len(x))}
    scores = [fitted(Answers, learnable(), params, seed=seed).figures["test_score"] for seed in (1, 2, 1)]
    assert scores[0] == scores[2] != scores[1]


@pytest.mark.parametrize(
    ("model_class", "classes", "answer", "message"),
    [
        (Answers, 0, lambda x: 1.0, r"predict gave the shape \(\), where \(40,\) is needed"),
        (Answers, 0, lambda x: x[1:, 0], "shape"),
        (Answers, 2, signal, "Is this class a regressor"),
        (GivesProbabilities, 3, lambda x: np.full((len(x), 2), 0.5), r"\(40, 3\) is needed"),
        (GivesProbabilities, 3, lambda x: x, "must give probabilities"),
    ],
)
def test_wrong_answers_raise(model_class, classes, answer, message):
    with pytest.raises(ValueError, match=message):
        fitted(model_class, learnable(classes), {"answer": answer})


@pytest.mark.parametrize(("value", "words"), [(np.nan, "NaN"), (np.inf, "infinite"), (1e200, "too large")])
def test_predictions_that_cannot_be_scored_are_divergence(value, words):
    outcome = fitted(Answers, learnable(), {"answer": lambda x: np.full(len(x), value)})
    assert outcome.status == "diverged"
    assert words in outcome.message


class Vandal(LinearRegression):
    def fit(self, x, y):
        super().fit(x, y)
        x[:], y[:] = np.nan, np.nan

    def predict(self, x):
        prediction = super().predict(x)
        x[:] = np.nan
        return prediction


def test_a_model_that_changes_its_input_harms_no_run():
    dataset = learnable()
    prepared = prepare(dataset, split_of(dataset), None)
    outcomes = [
        with_scores(run_fit(model, {}, dataset, prepared, SmoothingSettings(), "integer", 1))
        for model in (Vandal, LinearRegression)
    ]
    for name in ("validation_loss", "test_score"):
        assert outcomes[0].figures[name] == outcomes[1].figures[name]
