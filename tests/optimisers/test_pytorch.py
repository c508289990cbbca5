"""PyTorch as the oracle of `adamw` and `muon`, and its optimisers as plug-ins."""

import inspect
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fairtrial import check_optimiser
from fairtrial.kernels.layout import layer_matrices
from fairtrial.optimisers.trial import starting_point
from optimisers_support import MODERN, noisy_classes, trial

pytestmark = pytest.mark.slow
SIZES, EPOCHS = [4, 6, 5, 3], 5  # The first matrix is wide, and the second tall.


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def ours(optimiser, params, **settings):
    return trial(optimiser, params, hidden=SIZES[1:-1], cap=EPOCHS, network=MODERN, **settings)


def curve_in_pytorch(torch, make_optimisers, cosine):
    """The training error after each step of a usual PyTorch loop."""
    inputs, targets = map(torch.tensor, noisy_classes().parts()[0])
    layers = [torch.nn.Linear(*pair) for pair in pairwise(SIZES)]
    for layer, matrix in zip(layers, layer_matrices(SIZES, starting_point(SIZES, "fan-in", 1)[0]), strict=True):
        layer.load_state_dict({"weight": torch.tensor(matrix[:-1].T), "bias": torch.tensor(matrix[-1])})
    model = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    optimisers, errors = make_optimisers(layers), []
    schedules = [torch.optim.lr_scheduler.CosineAnnealingLR(each, 9 * EPOCHS) for each in optimisers if cosine]
    for x, t in list(zip(inputs.split(5), targets.split(5), strict=True)) * EPOCHS:
        model.zero_grad()
        torch.nn.functional.cross_entropy(model(x), t).backward()
        for each in [*optimisers, *schedules]:
            each.step()
        errors.append(torch.nn.functional.cross_entropy(model(inputs), targets).item())
    assert errors[-1] < 0.95 * errors[0]
    return errors


def all_of(layers):
    return [tensor for layer in layers for tensor in layer.parameters()]


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_adamw_follows_pytorch(torch, schedule):
    expected = curve_in_pytorch(
        torch, lambda layers: [torch.optim.AdamW(all_of(layers), 0.03, weight_decay=0.3)], schedule == "cosine"
    )
    outcome = ours("adamw", {"rate": 0.03, "weight_decay": 0.3, "schedule": schedule})
    assert_allclose(outcome.arrays["training_error"], expected, rtol=1e-5)


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_muon_follows_pytorch(torch, schedule, monkeypatch):
    def optimisers(layers):
        hidden, rest = [layer.weight for layer in layers[:2]], [layers[0].bias, layers[1].bias, *all_of(layers[2:])]
        muon = torch.optim.Muon(hidden, 0.03, adjust_lr_fn="match_rms_adamw")
        return [muon, torch.optim.AdamW(rest, 0.03, weight_decay=0.1)]

    # PyTorch orthogonalises with three digits. Give it all of float32's, so that a small mistake would show.
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)
    outcome = ours("muon", {"rate": 0.03, "schedule": schedule})
    assert_allclose(outcome.arrays["training_error"], curve_in_pytorch(torch, optimisers, schedule == "cosine"), 1e-4)


def test_a_torch_class_trains_as_in_pytorch_and_pays_for_one_gradient_a_step(torch):
    expected = curve_in_pytorch(torch, lambda layers: [torch.optim.SGD(all_of(layers), 0.1, momentum=0.8)], False)
    outcome = ours(torch.optim.SGD, {"lr": 0.1, "momentum": 0.8})
    assert_allclose(outcome.arrays["training_error"], expected, rtol=1e-5)
    assert outcome.figures["total_work"] == ours("adam", {}).figures["total_work"]


def test_every_optimiser_of_pytorch_conforms(torch):
    classes = [each for _, each in inspect.getmembers(torch.optim, inspect.isclass) if each.__name__ != "Optimizer"]
    assert len(classes) >= 15
    assert [(each, problems) for each in classes if (problems := check_optimiser(each))] == []


def test_each_point_of_a_line_search_is_paid_for(torch):
    outcome = ours(torch.optim.LBFGS, {"batch_size": "full", "max_iter": 4})
    gradient = 3 * 43 * outcome.details["weights"]
    assert outcome.figures["total_work"] - outcome.details["algebra_work"] == EPOCHS * 4 * gradient
    assert outcome.details["algebra_work"] > 0


def test_torchs_muon_pays_for_its_products(torch):
    sides = [sorted((fan_in + 1, units)) for fan_in, units in pairwise(SIZES)]
    a_step = 5 * sum(short**2 * (2 * long + short) for short, long in sides)
    assert ours(torch.optim.Muon, {}).details["algebra_work"] == 9 * EPOCHS * a_step


@pytest.mark.parametrize(
    ("algebra", "cost"),
    [
        (lambda torch, g: g @ g.T, 3 * 3 * 5),
        (lambda torch, g: torch.einsum("ij,kj->ik", g, g), 3 * 3 * 5),
        (lambda torch, g: torch.tensordot(g, g, dims=([0], [0])), 5 * 5 * 3),
        (lambda torch, g: torch.linalg.qr(g), 2 * 3 * 3 * 5),
        (lambda torch, g: torch.linalg.svd(A=g), 10 * 3 * 3 * 5),
        (lambda torch, g: torch.einsum("ij,ij->ij", g, g), 15),
        (lambda torch, g: g * g, 0),
    ],
)
def test_algebra_inside_a_step_is_charged(torch, algebra, cost):
    class Own(torch.optim.SGD):
        def step(self):
            algebra(torch, self.param_groups[0]["params"][0].grad)

    assert trial(Own, {"batch_size": "full"}, hidden=[], cap=1).details["algebra_work"] == cost


def test_an_optimiser_with_two_modes_is_judged_in_eval(torch):
    class Shifted(torch.optim.SGD):
        shift = 0

        @torch.no_grad()
        def eval(self, shift=1):
            self.param_groups[0]["params"][-1][0, -1] += shift - self.shift
            self.shift = shift

        def train(self):
            self.eval(0)

    # Each is judged after its last step, as its error is still falling.
    data = replace(noisy_classes(), targets=np.full((84, 1), 9, np.float32))
    settings = {"data": data, "hidden": [], "cap": 3, "network": {"output": "linear"}}
    plain, shifted = (trial(each, {"lr": 0.01}, **settings) for each in (torch.optim.SGD, Shifted))
    assert_allclose(shifted.arrays["test_prediction"], plain.arrays["test_prediction"] + 1, atol=1e-5)
