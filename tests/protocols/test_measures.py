import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from fairtrial.models.scoring import figures_on_test
from fairtrial.models.stopping import cross_entropy


def measures(truth, prediction):
    """A run's figures on its test rows, without the prefix."""
    arrays = {"test_rows": np.arange(len(truth)), "test_truth": truth, "test_prediction": prediction}
    return {name.removeprefix("test_"): value for name, value in figures_on_test(arrays).items()}


def test_regression_measures_agree_with_scikit_learn():
    truth, noise = np.random.default_rng(0).normal(5, 2, size=(2, 50))
    prediction = truth + noise / 5
    assert measures(truth, prediction) == pytest.approx(
        {
            "score": metrics.r2_score(truth, prediction),
            "rmse": metrics.root_mean_squared_error(truth, prediction),
            "mae": metrics.mean_absolute_error(truth, prediction),
        }
    )
    assert measures(truth, truth) == {"score": 1, "rmse": 0, "mae": 0}


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(2, 5), st.integers(0, 999))
def test_classification_measures_agree_with_scikit_learn(classes, seed):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(classes), rng.integers(classes, size=40)])
    votes = rng.integers(1, 4, size=(len(labels), classes))  # Few values, so many ties.
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    scores = probabilities[:, 1] if classes == 2 else probabilities
    assert measures(labels, probabilities) == pytest.approx(
        {
            "score": metrics.roc_auc_score(labels, scores, multi_class="ovr", average="macro"),
            "cross_entropy": metrics.log_loss(labels, probabilities),
            "brier": metrics.brier_score_loss(labels, scores),
            "accuracy": metrics.accuracy_score(labels, probabilities.argmax(axis=1)),
        }
    )


def test_a_confident_mistake_costs_what_it_does_in_scikit_learn():
    labels, probabilities = np.array([0, 1]), np.array([[1.0, 0.0], [1.0, 0.0]])
    assert cross_entropy(labels, probabilities) == pytest.approx(metrics.log_loss(labels, probabilities))


def test_auc_leaves_out_a_class_with_no_row():
    probabilities = np.array([[0.6, 0.3, 0.1], [0.3, 0.2, 0.5], [0.4, 0.0, 0.6], [0.1, 0.2, 0.7]])
    assert measures(np.array([0, 0, 2, 2]), probabilities)["score"] == (0.75 + 1) / 2
