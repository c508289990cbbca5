import numpy as np
import pytest
import xgboost

from fairtrial.models.methods.boosting import BoostedClassifier, BoostedRegressor
from fairtrial.models.stopping import cross_entropy, rmse
from models_support import dataset_of, fitted, learnable


@pytest.mark.parametrize(
    ("classes", "task_params"),
    [(0, {}), (2, {"objective": "binary:logistic"}), (3, {"objective": "multi:softprob", "num_class": 3})],
)
def test_each_iteration_is_that_of_a_bare_xgboost_train(classes, task_params):
    dataset = learnable(classes)
    x, y = dataset.features, dataset.target.astype(int) if classes else dataset.target
    params = {"eta": 0.2, "max_depth": 2, "subsample": 0.8}
    model = (BoostedClassifier if classes else BoostedRegressor)(iterations=30, random_state=5, **params)
    history = model.fit_history(x[:150], y[:150], x[150:], y[150:], lambda history: len(history) == 12)
    assert len(history) == 12

    bare = xgboost.train(params | task_params | {"seed": 5, "nthread": 1}, xgboost.DMatrix(x[:150], y[:150]), 7)
    prediction = model.predict_at(x[150:], 7)
    np.testing.assert_allclose(prediction[:, 1] if classes == 2 else prediction, bare.inplace_predict(x[150:]), 1e-6)
    assert history[6] == pytest.approx((cross_entropy if classes else rmse)(y[150:], prediction), rel=1e-5)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_dept": 3}, "no parameter 'max_dept'.*nearest is 'max_depth'"),
        ({"iteration": 3, "verbosity": 0}, "nearest is 'iterations'"),
        ({"eta": -1}, "refuses"),
        ({"max_depth": "deep"}, "max_depth"),
        ({"iterations": 0}, "whole number"),
        ({"n_estimators": 10}, "`iterations`"),
        ({"eta": 0.1, "learning_rate": 0.3}, "one XGBoost parameter"),
        ({"booster": "dart"}, "gbtree"),
    ],
)
def test_bad_parameters_are_refused_by_the_constructor(params, message):
    with pytest.raises(ValueError, match=message):
        BoostedRegressor(**params)


def test_other_parameters_reach_xgboost():
    params = {
        "iterations": 20,
        "reg_lambda": 2,
        "tree_method": "hist",
        "max_bin": 64,
        "monotone_constraints": [0, 0, 0],
    }
    assert fitted(BoostedRegressor, learnable(), params).figures["test_score"] > 0.6
    against_the_truth = params | {"monotone_constraints": [-1, 1, 0]}
    assert fitted(BoostedRegressor, learnable(), against_the_truth).figures["test_score"] < 0.1
    assert fitted(BoostedClassifier, learnable(2), {"iterations": 5, "scale_pos_weight": 2}).status == "ok"


def test_missing_cells_arrive_as_missing():
    labels = np.arange(100) % 2
    dataset = dataset_of({"x": np.where(labels, np.nan, 1.0)}, labels, "classification")
    assert fitted(BoostedClassifier, dataset, {"iterations": 5}).figures["test_score"] == 1
