"""Cross-entropy, today's units, reshuffled batches, and what the objective offers beyond losses and gradients."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import chisquare
from sklearn.metrics import log_loss

from fairtrial.errors import UserError
from fairtrial.kernels.activations import ACTIVATIONS
from fairtrial.kernels.decks import make_deck, reshuffle
from fairtrial.kernels.layout import pack_rows
from fairtrial.optimisers import problem
from fairtrial.optimisers.trial import starting_point
from kernels_support import plain_loss_and_gradient, plain_pass
from optimisers_support import (
    CURVES,
    MODERN,
    built_in,
    first_pq,
    noisy_classes,
    objective_on,
    repeatable_figures,
    trial,
)

BY_WORK = {"budget": {"rule": "work"}, "stopping": {"interval": 5, "strip": 25}}


def calling(function):
    """An optimiser whose step is function(objective, the initial weights), and stays there if that gives None."""

    class Caller:
        def __init__(self, weights, rng):
            self.weights = weights

        def step(self, objective):
            moved = function(objective, self.weights)
            return self.weights if moved is None else moved

    return Caller


@pytest.mark.parametrize("unit", ["relu", "tanh"])
def test_a_trial_under_cross_entropy_equals_the_protocol_written_out_plainly(unit):
    data, network = noisy_classes(), ([4, 5, 3], unit, "softmax")
    (inputs, targets), _, (test_inputs, test_targets) = data.parts()
    weights, errors, answers = starting_point([4, 5, 3], "fan-in", seed=1)[0], [], []
    for _ in range(30):
        weights = weights - 0.03 * plain_loss_and_gradient(*network, weights, inputs, targets)[1]
        errors.append([plain_loss_and_gradient(*network, weights, x, t)[0] / len(x) for x, t in data.parts()])
        answers.append(softmax(plain_pass(*network, weights, test_inputs)[0], axis=1))
    training, validation, test = np.transpose(errors)

    params = {"rate": 0.03, "final_rate": 0.03, "batch_size": "full"}
    outcome = trial("backprop", params, network=MODERN | {"hidden": unit}, stopping={"alpha": 0.01})
    figures, arrays = outcome.figures, outcome.arrays
    assert_allclose([arrays[curve] for curve in CURVES], [training, validation, test], rtol=1e-4)
    assert (figures["loss"], figures["stop_epoch"]) == ("cross-entropy", first_pq(training, validation, 0.01, 5) + 1)
    assert_allclose(arrays["test_prediction"], answers[validation.argmin()], atol=1e-5)
    assert figures["test_error"] == pytest.approx(log_loss(test_targets, arrays["test_prediction"]), rel=1e-5)
    assert figures["test_error"] == pytest.approx(arrays["test_row_error"].mean(), rel=1e-5)
    shares = np.tile(targets.mean(axis=0), (len(test_targets), 1))
    assert outcome.details["mean_predictor_error"] == pytest.approx(log_loss(test_targets, shares), rel=1e-5)


def test_a_confident_mistake_has_its_whole_cross_entropy():
    biases = np.r_[np.zeros(12), 1000, 0, 0]
    outcome = trial(calling(lambda *_: biases), hidden=[], cap=1, network=MODERN)
    expected = 1000 * (1 - outcome.arrays["test_truth"][:, 0])
    assert_allclose(outcome.arrays["test_row_error"], expected)
    assert outcome.figures["test_error"] == pytest.approx(expected.mean())


def test_regression_keeps_squared_error():
    data = replace(noisy_classes(), task="regression")
    asked, usual = (trial("adam", data=data, network={"loss": loss}) for loss in ("cross-entropy", "squared-error"))
    assert repeatable_figures(asked) == repeatable_figures(usual)
    assert asked.figures["loss"] == "squared-error"


def test_a_lone_output_becomes_two_classes_and_rows_of_several_classes_are_refused():
    data = noisy_classes()
    outcome = trial("adam", data=replace(data, targets=data.targets[:, :1]), network=MODERN)
    assert_array_equal(outcome.arrays["test_truth"].argmax(axis=1), data.parts()[2][1][:, 0])
    with pytest.raises(UserError, match="84 of 84 rows"):
        trial("adam", data=replace(data, targets=1 - data.targets), network=MODERN)


def test_each_layer_can_start_within_its_own_fan_in():
    weights, _ = starting_point([4, 100, 9], "fan-in", seed=0)
    assert [abs(part).max() for part in np.split(weights, [500])] == pytest.approx([0.5, 0.1], rel=0.02)


def test_reshuffling_keeps_each_row_whole_and_favours_no_place():
    numbers = np.arange(41.0)[:, None]
    rows, deck = pack_rows(numbers + 1, -numbers - 1, [35, 6]), make_deck(numbers + 1, -numbers - 1, seed=0)
    real, seen = rows.panels[:, 0] > 0, np.zeros((41, 41))
    for epoch in range(2000):
        reshuffle(deck, epoch, rows)
        seen[np.arange(41), rows.panels[:, 0][real].astype(int) - 1] += 1
    assert (seen.sum(axis=0) == 2000).all()
    assert_array_equal(rows.panels[:, 0], -rows.panels[:, 1])
    assert not rows.panels[:, 0][~real].any()
    assert chisquare(seen.ravel(), ddof=80).pvalue > 0.001


def test_batches_are_new_in_each_epoch_and_follow_from_the_seed():
    def batch_losses(seed, **batch):
        losses = []
        trial(
            calling(lambda objective, w: losses.append(objective.loss(w * 0 + np.arange(43) / 43))), **batch, seed=seed
        )
        return np.reshape(losses, (30, 9))

    fixed = batch_losses(1)
    first, again, other = (batch_losses(seed, batch={"reshuffle": True}) for seed in (1, 1, 2))
    assert len(np.unique(fixed, axis=0)) == 1
    assert len(np.unique([*fixed, *first, *again, *other], axis=0)) == 1 + 30 + 30
    assert_allclose(first.sum(axis=1), fixed.sum(axis=1), rtol=1e-6)


@pytest.mark.parametrize("output", ["logistic", "linear", "elliott", "softmax"])
@pytest.mark.parametrize("unit", sorted(set(ACTIVATIONS) - {"linear"}))
def test_residuals_and_jacobian_give_the_gradient_and_the_gauss_newton_matrix(unit, output):
    inputs, targets = noisy_classes((44, 0, 0)).parts()[0]
    choice = {"loss": "cross-entropy"} if output == "softmax" else {"output": output}
    objective, tally = objective_on(inputs, targets, [5, 2], [7, 37], hidden=unit, **choice)
    tally.steps, weights = 1, np.random.default_rng(0).normal(size=46).astype(np.float32)
    residuals, jacobian = objective.residuals_and_jacobian(weights)
    assert tally.passes == 37 * (1 + 2 * 3)
    assert_allclose(residuals @ jacobian, objective.loss_and_gradient(weights)[1], atol=1e-4)

    outputs, gradient = plain_pass([4, 5, 2, 3], unit, output, weights, inputs[7:])
    slopes = np.array([gradient(one.reshape(37, 3)) for one in np.eye(37 * 3)])
    if output == "softmax":
        by_row = zip(slopes.reshape(37, 3, -1), softmax(outputs, axis=1), strict=True)
        assert_allclose(
            jacobian.T @ jacobian, sum(j.T @ (np.diag(p) - np.outer(p, p)) @ j for j, p in by_row), atol=1e-9
        )
    else:
        assert_allclose(jacobian, slopes, atol=1e-9)
        assert_allclose(residuals, (outputs - targets[7:]).ravel(), atol=1e-9)


def test_a_jacobian_that_would_fill_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr(problem, "MAX_JACOBIAN_CELLS", 5 * 3 * 43 - 1)
    with pytest.raises(UserError, match="batch_size"):
        trial("levenberg-marquardt")


def test_shapes_cut_the_vector_into_the_layers():
    inputs, targets = noisy_classes((9, 0, 0)).parts()[0]
    objective, _ = objective_on(inputs, targets, [5], [9], hidden="tanh", output="linear")
    weights = np.random.default_rng(0).normal(size=43)
    parts = np.split(weights, np.cumsum([np.prod(shape) for shape in objective.shapes])[:-1])
    first, first_biases, second, second_biases = map(np.reshape, parts, objective.shapes)
    outputs = np.tanh(inputs @ first + first_biases) @ second + second_biases
    assert objective.loss(weights) == pytest.approx(((outputs - targets) ** 2).sum() / 2, rel=1e-5)


@pytest.mark.parametrize(("settings", "steps"), [({}, 10), (BY_WORK, 15)])
def test_progress_is_the_share_of_the_budget_and_charges_count_as_work(settings, steps):
    seen = []

    def step(objective, weights):
        seen.append(objective.progress)
        objective.loss(weights)
        objective.charge(43 * objective.rows)

    outcome = trial(calling(step), {"batch_size": "full"}, cap=10, **settings)
    assert seen == pytest.approx(np.arange(steps) / steps)
    assert (outcome.figures["total_work"], outcome.details["algebra_work"]) == (2 * steps * 43 * 43, steps * 43 * 43)


@pytest.mark.parametrize("amount", [-1, float("nan"), float("inf"), "9", None, np.ones(2), 10**400])
def test_a_charge_that_is_no_count_is_refused(amount):
    with pytest.raises(UserError, match="charge"):
        trial(calling(lambda objective, _: objective.charge(amount)))


@pytest.mark.parametrize(("epochs", "is_judged"), [(50, True), (51, False)])
def test_algebra_cannot_buy_a_result_beyond_the_budget(epochs, is_judged):
    def solve(objective, weights):
        objective.charge(epochs * 3 * 43 * 43)
        return weights * 0

    outcome = trial(calling(solve), cap=50, **BY_WORK)
    assert (outcome.arrays["test_prediction"] == 0.5).all() == is_judged
    assert outcome.figures["total_work"] == epochs * 3 * 43 * 43


@pytest.mark.parametrize(
    ("name", "params", "algebra"),
    [
        ("muon", {}, 4 * 5 * 4**2 * (2 * 5 + 4)),
        ("lbfgs", {"memory": 2}, 4 * 43 * (0 + 1 + 2 + 2 + 2)),
        ("levenberg-marquardt", {"max_tries": 1}, 4 * (43**2 * 129 / 2 + 43**3 / 6 + 43**2 + 43 * 129)),
        ("cma-es", {"members": 10}, 4 * 10 * 2 * 43**2 + 3 * 4.5 * 43**3),
        ("cma-es", {"separable": True}, 0),
        ("adamw", {}, 0),
    ],
)
def test_built_ins_charge_their_algebra(name, params, algebra):
    outcome = trial(built_in(name), params | {"batch_size": "full"}, cap=4)
    assert outcome.details["algebra_work"] == pytest.approx(algebra, abs=8)
