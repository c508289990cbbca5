"""Plain float64 NumPy versions of the network kernels."""

from itertools import pairwise

import numpy as np
from scipy.special import expit, log_softmax

UNITS = {
    "linear": (lambda x: x, np.ones_like),
    "relu": (lambda x: np.maximum(x, 0), lambda x: (x > 0) * 1.0),
    "logistic": (expit, lambda x: expit(x) * expit(-x)),
    "elliott": (lambda x: x / (1 + abs(x)), lambda x: 1 / (1 + abs(x)) ** 2),
    "tanh": (np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    "softmax": (lambda x: x, np.ones_like),  # the logits
}


def matrices(sizes, weights):
    start = 0
    for fan_in, units in pairwise(sizes):
        yield weights[start : start + (fan_in + 1) * units].astype(float).reshape(fan_in + 1, units)
        start += (fan_in + 1) * units


def plain_pass(sizes, hidden, output, weights, inputs):
    """The outputs, and a function from the loss's derivative by them to its gradient."""
    layers = list(zip(matrices(sizes, weights), [hidden] * (len(sizes) - 2) + [output], strict=True))
    values, sums = [inputs.astype(float)], []
    for matrix, name in layers:
        sums.append(values[-1] @ matrix[:-1] + matrix[-1])
        values.append(UNITS[name][0](sums[-1]))

    def gradient(error):
        parts = []
        for (matrix, name), below, total in reversed(list(zip(layers, values[:-1], sums, strict=True))):
            delta = error * UNITS[name][1](total)
            parts.insert(0, np.vstack([below.T @ delta, delta.sum(axis=0)]).ravel())
            error = delta @ matrix[:-1].T
        return np.concatenate(parts)

    return values[-1], gradient


def plain_loss_and_gradient(sizes, hidden, output, weights, inputs, targets):
    outputs, gradient = plain_pass(sizes, hidden, output, weights, inputs)
    if output == "softmax":
        logs = log_softmax(outputs, axis=1)
        return -(targets * logs).sum(), gradient(np.exp(logs) - targets)
    return ((outputs - targets) ** 2).sum() / 2, gradient(outputs - targets)
