from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logsumexp, softmax
from scipy.stats import chisquare

from fairtrial.kernels.activations import BINARY, SOFTMAX, SQUARED
from fairtrial.kernels.batches import shuffle
from fairtrial.kernels.layout import make_network, pack_rows, weight_count
from fairtrial.kernels.mlp_epochs import make_state, make_training, run_epochs
from kernels_support import plain_pass


def permutation(rows, seed, epoch):
    order = np.zeros(rows, np.uint32)
    shuffle(order, rows, seed, epoch)
    return order


def plain_loss(loss, z, target):
    """The mean loss, and its derivative by the outputs."""
    y = target[:, None]
    if loss == SQUARED:
        return ((z - y) ** 2).mean(), 2 * (z - y) / len(z)
    if loss == BINARY:
        return np.logaddexp(0, z * (1 - 2 * y)).mean(), (expit(z) - y) / len(z)
    chosen = y == np.arange(z.shape[1])
    return (logsumexp(z, axis=1) - z[chosen]).mean(), (softmax(z, axis=1) - chosen) / len(z)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    sizes=st.lists(st.integers(1, 27), min_size=2, max_size=4),
    head=st.sampled_from([(1, SQUARED), (1, BINARY), (3, SOFTMAX), (14, SOFTMAX)]),
    rows=st.integers(1, 70) | st.sampled_from([256, 257, 700]),
    batches=st.integers(1, 3),
)
def test_epochs_match_adam_in_numpy(sizes, head, rows, batches):
    (units, loss), rng, rate = head, np.random.default_rng(rows), 0.001
    sizes, batch_size = [*sizes, units], -(-rows // batches)
    inputs = rng.normal(size=(rows + 300, sizes[0])).astype(np.float32)
    target = rng.integers(max(2, units), size=rows + 300)
    weights = rng.uniform(-0.4, 0.4, weight_count(sizes)).astype(np.float32)
    state, losses = make_state(weights), np.empty(2)
    training = make_training(sizes, inputs[:rows], target[:rows], loss, batch_size, rate, 5)
    validation = pack_rows(inputs[rows:], target[rows:, None])
    run_epochs(make_network(sizes, "relu", "linear"), training, state, 0, validation, losses)

    mean = square = updates = 0
    for epoch in range(2):
        for batch in np.split(permutation(rows, 5, epoch), range(batch_size, rows, batch_size)):
            z, gradient_of = plain_pass(sizes, "relu", "linear", weights, inputs[batch])
            gradient, updates = gradient_of(plain_loss(loss, z, target[batch])[1]), updates + 1
            mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
            weights = weights - rate * mean / (1 - 0.9**updates) / (np.sqrt(square / (1 - 0.999**updates)) + 1e-8)
        z, _ = plain_pass(sizes, "relu", "linear", weights, inputs[rows:])
        mean_loss = losses[epoch] ** 2 if loss == SQUARED else losses[epoch]
        assert mean_loss == pytest.approx(plain_loss(loss, z, target[rows:])[0], rel=1e-5)
    np.testing.assert_allclose(state[0, : len(weights)], weights, atol=rate / 100)
    # Adam hides the gradient's scale, but its mean does not.
    np.testing.assert_allclose(state[1, : len(weights)], mean, atol=1e-4 * abs(mean).max())


def validation_loss(loss, logits, target):
    sizes = [1, len(logits)]
    state, losses = make_state(np.float32([0] * len(logits) + list(logits))), np.empty(1)
    training = make_training(sizes, np.empty((0, 1)), np.empty(0), loss, 1, 0.1, 0)
    rows = pack_rows(np.zeros((1, 1)), np.array([[target]]))
    run_epochs(make_network(sizes, "relu", "linear"), training, state, 0, rows, losses)
    return losses[0]


def test_cross_entropy_is_accurate_at_any_confidence():
    for z in np.float32([*np.linspace(-80, 80, 321), *np.linspace(-2, 2, 201), 1e6]):
        assert validation_loss(BINARY, [z], 0) == pytest.approx(np.logaddexp(0, float(z)), rel=1e-6, abs=0)
        assert validation_loss(BINARY, [-z], 1) == pytest.approx(np.logaddexp(0, float(z)), rel=1e-6, abs=0)
    for classes in (3, 5, 6, 100):
        assert validation_loss(SOFTMAX, [7] * classes, 2) == pytest.approx(np.log(classes), rel=1e-6)
    assert validation_loss(SOFTMAX, [1e4, -1e4, 0], 1) == pytest.approx(2e4)


@pytest.mark.parametrize(("loss", "logits"), [(SQUARED, [np.nan]), (BINARY, [np.nan]), (SOFTMAX, [1, np.nan, 0])])
def test_nan_reaches_the_loss(loss, logits):
    assert np.isnan(validation_loss(loss, logits, 0))


def test_shuffles_are_uniform_permutations_that_differ_by_seed():
    assert sorted(permutation(1000, 1, 0)) == list(range(1000))
    assert list(permutation(50, 1, 0)) != list(permutation(50, 0, 1))
    counts = Counter(tuple(permutation(4, 0, epoch)) for epoch in range(4800))
    assert len(counts) == 24
    assert chisquare(list(counts.values())).pvalue > 0.001
