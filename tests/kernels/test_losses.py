import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial.kernels.activations import ACTIVATIONS, OUTPUTS
from fairtrial.kernels.layout import layer_matrices, make_network, pack_rows, weight_count
from fairtrial.kernels.lookups import BITS, code_rows, coded_losses
from fairtrial.kernels.losses import loss_and_gradient, population_loss
from fairtrial.kernels.passes import outputs
from kernels_support import plain_loss_and_gradient, plain_pass

activations = st.sampled_from(sorted(ACTIVATIONS))


def loss(network, weights, rows, group):
    return loss_and_gradient(network, weights, rows, group, np.empty_like(weights))


def problem(sizes, rows, seed=0, members=1):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(-0.5, 0.5, (members, weight_count(sizes)))
    arrays = weights, rng.normal(size=(rows, sizes[0])), rng.random((rows, sizes[-1]))
    return [array.astype(np.float32) for array in arrays]


def assert_matches_numpy(sizes, hidden, output, counts, seed=0):
    (weights,), inputs, targets = problem(sizes, sum(counts), seed)
    if output == "softmax":
        targets /= targets.sum(axis=1, keepdims=True)
    network, rows = make_network(sizes, hidden, output), pack_rows(inputs, targets, counts)
    gradient = np.full_like(weights, np.nan)
    for group, part in enumerate(np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])):
        value, expected = plain_loss_and_gradient(sizes, hidden, output, weights, inputs[part], targets[part])
        assert loss_and_gradient(network, weights, rows, group, gradient) == pytest.approx(value, rel=1e-5, abs=1e-6)
        np.testing.assert_allclose(gradient, expected, atol=1e-5 * max(1, abs(expected).max()))
        predicted, _ = plain_pass(sizes, hidden, output, weights, inputs[part])
        np.testing.assert_allclose(outputs(network, weights, rows, group), predicted, rtol=1e-5, atol=1e-5)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    sizes=st.lists(st.integers(1, 30), min_size=2, max_size=5),
    hidden=activations,
    output=st.sampled_from(sorted(OUTPUTS)),
    counts=st.lists(st.integers(0, 70) | st.sampled_from([255, 256, 257, 600]), min_size=1, max_size=3),
    seed=st.integers(0, 99),
)
def test_loss_gradient_and_outputs_match_numpy(sizes, hidden, output, counts, seed):
    assert_matches_numpy(sizes, hidden, output, counts, seed)


@pytest.mark.parametrize("hidden", ["relu", "logistic"])
def test_every_size_of_tile_matches_numpy(hidden):
    for fan_in in range(1, 14):
        for units in range(1, 14):
            assert_matches_numpy([3, fan_in, units], hidden, "linear", [37])


def test_a_network_without_inputs_learns_from_its_biases():
    assert_matches_numpy([0, 3, 2], "logistic", "logistic", [5])


@pytest.mark.parametrize("unit", ["logistic", "elliott", "linear"])
def test_gradient_matches_finite_differences(unit):
    sizes, step = [5, 4, 3, 2], 2.0**-9
    (weights,), inputs, targets = problem(sizes, 30)
    network, rows = make_network(sizes, unit, unit), pack_rows(inputs, targets)
    gradient = np.empty_like(weights)
    loss_and_gradient(network, weights, rows, 0, gradient)
    nudges = np.eye(len(weights), dtype=np.float32) * step
    slopes = [(loss(network, weights + d, rows, 0) - loss(network, weights - d, rows, 0)) / (2 * step) for d in nudges]
    np.testing.assert_allclose(gradient, slopes, atol=1e-3 * abs(gradient).max())


@pytest.mark.parametrize(("members", "count"), [(1, 1), (64, 30), (67, 300), (9, 33)])
@pytest.mark.parametrize("sizes", [[9, 13, 2, 3], [9, 6, 3], [9, 3, 2], [9, 1]])
@pytest.mark.parametrize("output", ["logistic", "softmax"])
def test_both_kernels_give_the_same_bits(members, count, sizes, output):
    population, inputs, targets = problem(sizes, count + 7, members=members)
    network, rows = make_network(sizes, "logistic", output), pack_rows(inputs, targets, [7, count])
    losses = np.full((members, 2), np.nan)[:, 1]
    population_loss(network, population, rows, 1, losses)
    assert list(losses) == [loss(network, member, rows, 1) for member in population]


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    sizes=st.lists(st.integers(1, 19), min_size=2, max_size=4),
    hidden=activations,
    output=st.sampled_from(sorted(OUTPUTS)),
    count=st.integers(1, 80),
    members=st.integers(0, 20),
    seed=st.integers(0, 99),
)
def test_looking_patterns_up_gives_the_same_losses(sizes, hidden, output, count, members, seed):
    population, inputs, targets = problem(sizes, count, seed, members)
    rng = np.random.default_rng(seed)
    for column, levels in enumerate(rng.choice([1, 2, 2, 2, 2, 3, count], sizes[0])):
        inputs[:, column] = rng.choice(inputs[:levels, column], count)
    network, losses, expected = make_network(sizes, hidden, output), np.full(members, np.nan), np.empty(members)
    coded = code_rows(network, inputs, targets)
    assert coded.codes.shape[1] == sum(len(set(column)) <= 2 for column in inputs.T) // BITS
    coded_losses(network, population, coded, losses)
    population_loss(network, population, pack_rows(inputs, targets), 0, expected)
    np.testing.assert_allclose(losses, expected, rtol=1e-5, atol=1e-6)
    coded_losses(network, population[::-1].copy(), coded, expected)
    assert list(losses) == list(expected[::-1])


def test_looking_patterns_up_hides_no_nan_and_spreads_none():
    (weights,), inputs, targets = problem([8, 3, 2], 30)
    network, inputs = make_network([8, 3, 2], "relu", "softmax"), np.float32(inputs > 0) * (np.arange(8) > 0)
    population, losses = np.where(np.eye(36, 35), np.float32("nan"), weights), np.empty(36)
    coded_losses(network, population, code_rows(network, inputs, targets), losses)
    assert list(np.isnan(losses)) == [True] * 35 + [False]
    inputs[7, 3] = np.nan
    coded_losses(network, population, code_rows(network, inputs, targets), losses)
    assert np.isnan(losses[-1])


def test_results_depend_neither_on_alignment_nor_on_earlier_calls():
    def shifted(array, floats):
        moved = np.empty(array.size + floats, np.float32)[floats:].reshape(array.shape)
        moved[:] = array
        return moved

    sizes = [7, 5, 3]
    (weights,), inputs, targets = problem(sizes, 45)
    network, rows = make_network(sizes, "elliott", "logistic"), pack_rows(inputs, targets)
    results = set()
    for floats in range(17):
        moved = network._replace(values=shifted(network.values, floats))
        gradient, moved_rows = shifted(weights, floats), rows._replace(panels=shifted(rows.panels, floats))
        results.add((loss_and_gradient(moved, shifted(weights, floats), moved_rows, 0, gradient), gradient.tobytes()))
        loss_and_gradient(network, weights * np.nan, rows, 0, gradient)
    assert len(results) == 1


def apply_unit(name, x):
    rows = pack_rows(np.float32(x)[:, None], np.empty((len(x), 0)))
    return outputs(make_network([1, 1], name, name), np.float32([1, 0]), rows)[:, 0]


def test_logistic_error_is_bounded():
    x = np.concatenate([np.linspace(-87, 100, 400_001), np.linspace(-2, 2, 100_001)]).astype(np.float32)
    assert abs(apply_unit("logistic", x) * (1 + np.exp(-x.astype(float))) - 1).max() < 5e-7
    tail = apply_unit("logistic", [-87.01, -88, -89, -1e4, -3e38, -np.inf])
    assert ((tail >= 0) & (tail < 2e-38)).all()
    assert list(apply_unit("logistic", [0, 1e4, 3e38, np.inf])) == [0.5, 1, 1, 1]


def test_tanh_error_is_bounded():
    x = np.r_[np.linspace(-30, 30, 200_001), -np.inf, -3e38, 3e38, np.inf].astype(np.float32)
    assert abs(apply_unit("tanh", x) - np.tanh(x.astype(float))).max() < 3e-7


@pytest.mark.parametrize("unit", OUTPUTS)
def test_a_nan_in_any_weight_reaches_the_loss(unit):
    sizes = [2, 3, 2]
    (weights,), inputs, targets = problem(sizes, 5)
    population = np.where(np.eye(len(weights)), np.float32("nan"), weights)
    losses = np.zeros(len(weights))
    population_loss(
        make_network(sizes, unit if unit in ACTIVATIONS else "relu", unit),
        population,
        pack_rows(inputs, targets),
        0,
        losses,
    )
    assert np.isnan(losses).all()


def test_kernels_leave_the_floating_point_mode_and_reference_counts_alone():
    (weights,), inputs, targets = problem([2, 1], 3)
    network, rows = make_network([2, 1], "linear", "linear"), pack_rows(inputs, targets)
    references = sys.getrefcount(weights), sys.getrefcount(rows.panels)
    loss(network, weights, rows, 0)
    population_loss(network, weights[None].copy(), rows, 0, np.empty(1))
    outputs(network, weights, rows)
    after = sys.getrefcount(weights), sys.getrefcount(rows.panels)
    assert after == references
    assert (np.float32(1e-30) * np.float32(1e-10)).tobytes() != bytes(4)


def test_shapes_that_do_not_fit_are_refused():
    (weights,), inputs, targets = problem([2, 1], 3)
    network, rows = make_network([2, 1], "linear", "linear"), pack_rows(inputs, targets)
    for call, message in [
        (lambda: loss(network, weights[:2], rows, 0), "length"),
        (lambda: loss(network, weights, rows, 1), "no such group"),
        (lambda: loss(network, weights, pack_rows(inputs, inputs), 0), "do not fit"),
        (lambda: loss_and_gradient(network, weights, rows, 0, weights[:2]), "length"),
        (lambda: population_loss(network, weights[None], rows, 0, np.empty(2)), "each member"),
        (lambda: outputs(network, weights[:2], rows), "do not fit"),
        (lambda: pack_rows(inputs, targets, [2]), "groups of 2 rows"),
        (lambda: make_network([2, 0, 1], "linear", "linear"), "at least one unit"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_each_layer_is_a_matrix_with_its_biases_last():
    first, second = layer_matrices([1, 2, 1], np.arange(7))
    assert (first.tolist(), second.tolist()) == ([[0, 1], [2, 3]], [[4], [5], [6]])
