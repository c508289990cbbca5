"""MLP epochs in scikit-learn: float32, no penalty, and its input checks turned off."""

import copy

import numpy as np
import sklearn
from sklearn.neural_network import MLPClassifier, MLPRegressor

from bench.case import Run
from bench.mlp_case import BATCH_SIZE, Epochs


def prepare(case: Epochs) -> Run:
    x, y, x_validation, y_validation = case.data
    start, orders = case.start
    kind = MLPClassifier if case.binary else MLPRegressor
    untrained = kind(hidden_layer_sizes=case.sizes[1:-1], alpha=0, batch_size=BATCH_SIZE, shuffle=False)
    # It takes no initial weights, so let it set itself up, and then put ours in and forget Adam's state.
    untrained.partial_fit(x, y, **({"classes": np.unique(y)} if case.binary else {}))
    untrained.coefs_, untrained.intercepts_ = map(list, zip(*start, strict=True))
    del untrained._optimizer

    def loss(model: MLPClassifier | MLPRegressor) -> float:
        if not case.binary:
            return np.sqrt(np.mean((model.predict(x_validation) - y_validation) ** 2))
        return -np.mean(np.log(np.where(y_validation, *model.predict_proba(x_validation).T[::-1])))

    def run() -> np.ndarray:
        model = copy.deepcopy(untrained)
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            return np.array([loss(model.partial_fit(x.take(order, axis=0), y.take(order))) for order in orders])

    return run
