import numpy as np
import pytest

from fairtrial.models.conformance import check_model
from fairtrial.models.methods.boosting import BoostedClassifier, BoostedRegressor
from fairtrial.models.methods.linear import LinearClassifier, LinearRegressor
from fairtrial.models.methods.mlp import MLPClassifier, MLPRegressor
from models_support import example, fitted, learnable

NearestMean = example("nearest_mean.py", "NearestMean")
Stagewise = example("stagewise.py", "Stagewise")


@pytest.mark.parametrize(
    ("model_class", "task", "params"),
    [
        (LinearRegressor, "regression", {}),
        (LinearClassifier, "classification", {}),
        (BoostedRegressor, "regression", {"iterations": 20, "subsample": 0.5}),
        (BoostedClassifier, "classification", {"iterations": 20}),
        (MLPRegressor, "regression", {"iterations": 20}),
        (MLPClassifier, "classification", {"iterations": 20}),
        (NearestMean, "classification", {}),
        (Stagewise, "regression", {}),
    ],
)
def test_built_ins_and_examples_conform(model_class, task, params):
    assert check_model(model_class, task, **params) == []


def test_the_examples_learn():
    assert fitted(NearestMean, learnable(3)).figures["test_score"] > 0.8
    assert fitted(Stagewise, learnable()).figures["test_score"] > 0.8


class WrongShape(LinearRegressor):
    def predict(self, x):
        return x


class GivesNan(LinearRegressor):
    def predict(self, x):
        return np.full(len(x), np.nan)


class IgnoresSeed(LinearRegressor):
    def predict(self, x):
        return np.random.default_rng().normal(size=len(x))


class CountsFromZero(Stagewise):
    def predict_at(self, x, iteration):
        return super().predict_at(x, iteration - 1)


class OnlyTwoClasses(NearestMean):
    def predict_proba(self, x):
        return np.full((len(x), 2), 0.5)


@pytest.mark.parametrize(
    ("model_class", "task", "params", "words"),
    [
        (WrongShape, "regression", {}, "shape (50, 4)"),
        (GivesNan, "regression", {}, "NaN"),
        (IgnoresSeed, "regression", {}, "one seed differ"),
        (CountsFromZero, "regression", {"iterations": 10}, "count from 1"),
        (OnlyTwoClasses, "classification", {}, "With three classes"),
        (LinearRegressor, "regression", {"depth": 3}, "TypeError"),
    ],
)
def test_each_fault_is_found(model_class, task, params, words):
    (problem,) = check_model(model_class, task, **params)
    assert words in problem
