import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fairtrial import check_optimiser
from fairtrial.errors import UserError
from fairtrial.optimisers.study import OPTIMISERS
from kernels_support import plain_loss_and_gradient
from optimisers_support import built_in, create, noisy_classes, objective_on, trial
from support import PROJECT

EXAMPLES = [
    runpy.run_path(str(PROJECT / "examples" / file))[name]
    for file, name in {"sign_descent.py": "SignDescent", "hill_climber.py": "HillClimber"}.items()
]
EVERY_OPTIMISER = [*map(built_in, OPTIMISERS), *EXAMPLES]


@pytest.mark.parametrize("optimiser_class", EVERY_OPTIMISER)
def test_every_optimiser_conforms(optimiser_class):
    assert check_optimiser(optimiser_class, batch_size="full") == []


@pytest.mark.parametrize("optimiser_class", EVERY_OPTIMISER)
def test_every_optimiser_learns(optimiser_class):
    params = {"GA2": {"rank_power": 2}} | {name: {"rate": 0.01} for name in ("Adam", "AdamW")}
    params["Muon"] = {"rate": 0.01, "weight_decay": 0.01}  # AdamW's decay; logistic units need large weights
    params = params.get(optimiser_class.__name__)
    if "Rprop" in optimiser_class.__name__ or optimiser_class.__name__ == "LevenbergMarquardt":
        params = {"batch_size": "full"}  # The signs and curvatures of small batches are mostly noise.
    outcome = trial(optimiser_class, params, noisy_classes((300, 150, 150)))
    assert outcome.figures["test_error"] < 0.8 * outcome.details["mean_predictor_error"]


class Descent:
    def __init__(self, weights, rng, alter=lambda weights: weights):
        self.weights, self.alter = weights, alter

    def step(self, objective):
        self.weights -= 0.1 * objective.loss_and_gradient(self.weights)[1]
        return self.alter(self.weights)


class Blind(Descent):
    def step(self, objective):
        return self.weights + 1


class Still(Descent):
    def step(self, objective):
        objective.loss(self.weights)
        return self.weights


class SharedMemory(Descent):
    steps = 0

    def step(self, objective):
        SharedMemory.steps += 1
        return super().step(objective) + 1 / SharedMemory.steps


@pytest.mark.parametrize(
    ("optimiser_class", "params", "words"),
    [
        (Descent, {"alter": lambda w: None}, "step returned None"),
        (Descent, {"alter": lambda w: w[:, None]}, "step returned an array of shape"),
        (Descent, {"alter": lambda w: (1.0, w)}, "step returned a tuple"),
        (Descent, {"alter": lambda w: w * 1j}, "step returned complex128 values"),
        (Descent, {"alter": lambda w: w + np.zeros(16)}, "ValueError"),
        (Descent, {"alter": lambda w: w * np.nan}, "stop being finite"),
        (Descent, {"alter": lambda w: w * 1e300}, "stop being finite"),
        (Descent, {"alter": lambda w: w + np.random.normal()}, "one seed differ"),
        (Descent, {"alter": lambda w: w + np.random.default_rng().normal()}, "one seed differ"),
        (Descent, {"rate": 1}, "TypeError"),
        (SharedMemory, {}, "one seed differ"),
        (Blind, {}, "work cannot be counted"),
        (Still, {}, "never change"),
    ],
)
def test_the_check_names_each_fault(optimiser_class, params, words):
    problems = check_optimiser(optimiser_class, **params)
    assert problems
    assert all(words in problem for problem in problems)


@pytest.mark.parametrize(
    ("name", "param", "value"),
    [
        ("backprop", "rate", 0),
        ("backprop", "rate", "fast"),
        ("backprop", "decay_epochs", 1),
        ("momentum", "momentum", 1),
        ("rprop-plus", "initial_step_high", 0.001),
        ("rprop-plus", "min_step", 51),
        ("quickprop", "max_growth", float("nan")),
        ("adagrad", "initial_sum", 0),
        ("adam", "beta2", True),
        ("adamw", "schedule", "linear"),
        ("muon", "iterations", 0),
        ("lbfgs", "memory", 2.5),
        ("levenberg-marquardt", "factor", 0.5),
        ("cma-es", "members", 2),
        ("cma-es", "separable", "yes"),
        ("ga1", "parents", 0),
        ("ga2", "rank_power", -1),
        ("ga3", "mutation_probability", 1.5),
        ("pso", "max_velocity", None),
    ],
)
def test_a_bad_param_is_named(name, param, value):
    with pytest.raises(ValueError, match=f"^{param} must be"):
        create(name, [0, 0], **{param: value})


@pytest.fixture
def problem():
    inputs, targets = noisy_classes((12, 1, 1)).parts()[0]
    return *objective_on(inputs, targets, [2], [5, 5, 2]), inputs, targets


def test_the_objective_follows_the_batches_and_counts_work(problem):
    objective, tally, inputs, targets = problem
    members = np.random.default_rng(0).normal(size=(4, 19))
    for tally.steps, (epoch, start, end) in enumerate([(1, 0, 5), (1, 5, 10), (1, 10, 12), (2, 0, 5)]):
        batch, tally.passes = (inputs[start:end], targets[start:end]), 0
        expected = [plain_loss_and_gradient([4, 2, 3], "logistic", "logistic", member, *batch) for member in members]
        loss, gradient = objective.loss_and_gradient(members[0])
        assert (objective.epoch, objective.rows) == (epoch, end - start)
        assert_allclose(gradient, expected[0][1], atol=1e-6)
        assert_allclose(objective.loss(members), [value for value, _ in expected], rtol=1e-5)
        assert objective.loss(members[0].tolist()) == loss
        assert tally.passes == (3 + 4 + 1) * (end - start)


def test_a_gradient_is_not_overwritten_by_the_next(problem):
    objective = problem[0]
    _, gradient = objective.loss_and_gradient(np.ones(19))
    kept = gradient.copy()
    objective.loss_and_gradient(np.zeros(19))
    assert_array_equal(gradient, kept)


def test_the_objective_refuses_weights_of_the_wrong_shape(problem):
    objective = problem[0]
    with pytest.raises(UserError, match=r"objective.loss was given an array of shape \(19, 4\)"):
        objective.loss(np.zeros((19, 4)))
    with pytest.raises(UserError, match=r"loss_and_gradient was given .* of shape \(19,\)\."):
        objective.loss_and_gradient(np.zeros((2, 19)))
