import numpy as np
import pytest
import statsmodels.api as sm

from fairtrial.models.methods import linear
from fairtrial.models.methods.linear import LinearClassifier, LinearRegressor
from models_support import fitted, learnable


def assert_same_table(model, reference):
    for ours, theirs in {"estimate": reference.params, "standard_error": reference.bse, "p": reference.pvalues}.items():
        values = [row[ours] for row in model.details_["coefficients"]]
        np.testing.assert_allclose(values, np.ravel(theirs, order="F"), rtol=1e-5)


def data(classes):
    dataset = learnable(classes)
    return dataset.features * [1, 10, 0.1] + 3, dataset.target


def test_least_squares_agrees_with_statsmodels():
    x, y = data(0)
    model, reference = LinearRegressor().fit(x, y), sm.OLS(y, sm.add_constant(x)).fit()
    assert_same_table(model, reference)
    np.testing.assert_allclose(model.predict(x), reference.predict())


@pytest.mark.parametrize(("classes", "reference_class"), [(2, sm.Logit), (4, sm.MNLogit)])
def test_logistic_regression_agrees_with_statsmodels(classes, reference_class):
    x, y = data(classes)
    model, reference = LinearClassifier().fit(x, y), reference_class(y, sm.add_constant(x)).fit(disp=False)
    assert_same_table(model, reference)
    probabilities = model.predict_proba(x)
    np.testing.assert_allclose(probabilities[:, 1] if classes == 2 else probabilities, reference.predict(), atol=1e-6)


@pytest.mark.parametrize(("model_class", "classes"), [(LinearRegressor, 0), (LinearClassifier, 2)])
def test_copies_share_a_coefficient_and_a_constant_has_none(model_class, classes):
    x, y = data(classes)
    plain = model_class().fit(x, y).details_["coefficients"]
    table = model_class().fit(np.column_stack([x, x[:, 0], np.full(len(x), 0.1)]), y).details_["coefficients"]
    assert table[1]["estimate"] == pytest.approx(plain[1]["estimate"] / 2) == table[4]["estimate"]
    assert table[2] == pytest.approx(plain[2])
    assert table[5] == {"term": "x5", "estimate": 0, "standard_error": None, "p": None}


@pytest.mark.parametrize("classes", [2, 3])
def test_separable_classes_give_finite_estimates_and_no_p_values(classes):
    x = np.linspace(-1, 1, 60)[:, None]
    y = np.arange(60) * classes // 60
    model = LinearClassifier().fit(x, y)
    assert np.array_equal(model.predict(x), y)
    assert model.details_["separable"]
    assert all(np.isfinite(row["estimate"]) and row["p"] is None for row in model.details_["coefficients"])


def test_a_level_with_only_one_class_leaves_the_other_estimates_as_they_are():
    x, y = data(2)
    flag = (y == 1) & (np.arange(len(y)) < 20)
    table = LinearClassifier().fit(np.column_stack([x, flag]), y).details_["coefficients"]
    without = LinearClassifier().fit(x[~flag], y[~flag]).details_["coefficients"]
    for key in ("estimate", "standard_error"):
        assert table[1][key] == pytest.approx(without[1][key], rel=1e-4)
    assert table[4]["p"] > 0.9


def test_wide_data_gets_the_solution_of_smallest_norm():
    x = np.random.default_rng(0).normal(size=(20, 50))
    x -= x.mean(axis=0)
    model = LinearRegressor().fit(x, x[:, 0])
    np.testing.assert_allclose(model.coefficients_[1:], np.linalg.lstsq(x, x[:, 0])[0], atol=1e-10)
    assert {row["standard_error"] for row in model.details_["coefficients"]} == {None}
    assert np.array_equal(LinearClassifier().fit(x, np.arange(20) % 3).predict(x), np.arange(20) % 3)


def test_the_solver_for_many_coefficients_finds_the_same_fit(monkeypatch):
    x, y = data(3)
    newton = LinearClassifier().fit(x, y)
    monkeypatch.setattr(linear, "MOST_NEWTON_COEFFICIENTS", 0)
    np.testing.assert_allclose(LinearClassifier().fit(x, y).predict_proba(x), newton.predict_proba(x), atol=1e-4)
    assert LinearClassifier().fit(x, x[:, 0] > 3).details_["separable"]


def test_terms_carry_the_names_of_features_and_classes():
    terms = [row["term"] for row in fitted(LinearClassifier, learnable(3)).details["coefficients"]]
    assert terms[:2] + terms[-1:] == ["(intercept) (c1 against c0)", "x0 (c1 against c0)", "x2 (c2 against c0)"]
