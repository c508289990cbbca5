import json

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose
from scipy.optimize import minimize, rosen, rosen_der

from fairtrial.kernels.vectors import FLUSH_TO_ZERO, swap_denormal_mode
from optimisers_support import Formula, bowl, create, objective_on
from support import PROJECT

STEP_OF_A_TENTH = {"initial_step_low": 0.1, "initial_step_high": 0.1}


def path(name, gradients, losses=None, rows=None, epochs=None, **params):
    """One weight, from 0, after each of the given gradients."""
    optimiser, ones = create(name, [0], **params), [1] * len(gradients)
    script = zip(gradients, losses or ones, rows or ones, epochs or ones, strict=True)
    objectives = [Formula(lambda _, answer=(loss, g): answer, count, epoch) for g, loss, count, epoch in script]
    return np.array([optimiser.step(objective)[0] for objective in objectives], dtype=float)


def changes(*arguments, **params):
    return np.diff(path(*arguments, **params), prepend=0)


@pytest.mark.parametrize(
    ("name", "losses", "expected"),
    [
        ("irprop-minus", None, [0, -0.072]),
        ("rprop-plus", None, [0.144, -0.072]),
        ("rprop-minus", None, [0.072, -0.036]),
        ("irprop-plus", [5, 4, 3, 3.5, 3], [0.144, -0.072]),
        ("irprop-plus", [5, 4, 3, 3, 9], [0, -0.072]),
    ],
)
def test_rprop_variants_differ_where_the_sign_flips(name, losses, expected):
    found = changes(name, [1, 1, 1, -1, 1], losses, **STEP_OF_A_TENTH)
    assert_allclose(found, [-0.1, -0.12, -0.144, *expected], atol=1e-7)


def test_irprop_plus_compares_losses_per_row():
    lower_sum_but_higher_mean = changes("irprop-plus", [1, -1], losses=[30, 20], rows=[30, 10], **STEP_OF_A_TENTH)
    assert_allclose(lower_sum_but_higher_mean, [-0.1, 0.1], atol=1e-7)


def test_rprop_steps_stay_within_their_bounds():
    assert changes("rprop-minus", [1] * 60)[-1] == pytest.approx(-50, abs=1e-3)
    assert changes("rprop-minus", [1, -1] * 10, min_step=0.001)[-1] == pytest.approx(0.001, abs=1e-7)


def test_rprop_reads_the_signs_of_tiny_gradients():
    assert_allclose(changes("rprop-minus", [1e-30, 1e-30, 0], **STEP_OF_A_TENTH), [-0.1, -0.12, 0], atol=1e-7)


def test_rprop_draws_a_first_step_for_each_weight():
    steps = -create("rprop-plus", np.zeros(2000)).step(Formula(lambda w: (1, np.ones_like(w))))
    assert_allclose(np.quantile(steps, [0, 0.5, 1]), [0.005, 0.1025, 0.2], atol=0.005)
    assert steps.min() >= 0.005


@pytest.mark.parametrize("rows", [1, 30])
def test_quickprop_gives_the_worked_example(rows):
    gradients = [-rows * slope for slope in (1, 0.9, 0.3, -0.2, -0.1, 0.4)]
    found = path("quickprop", gradients, rows=[rows] * 6, rate=0.5)
    assert_allclose(found, [0.5, 1.825, 2.6375, 2.3125, 1.9375, 2.2375], atol=1e-6)


def test_quickprop_stands_still_on_a_flat_slope_and_starts_again():
    assert_allclose(changes("quickprop", [-1, 0, 0, -1]), [2, 0, 0, 2])


def test_quickprop_survives_slopes_whose_difference_is_flushed_to_zero():
    """Saturated units give such slopes, and the compiled loop flushes denormals."""
    swap = njit(lambda mode: swap_denormal_mode(mode))
    optimiser = create("quickprop", [0])
    optimiser.state.vectors[:, 0] = -2e-38, 1  # the last slope and the last change
    earlier = swap(FLUSH_TO_ZERO)
    try:
        weights = optimiser.step(Formula(lambda _: (1, 2.1e-38)))
    finally:
        swap(earlier)
    assert np.isfinite(weights).all()


def test_backprop_rate_falls_geometrically_until_epoch_25():
    rates = -changes("backprop", [1] * 5, epochs=[1, 1, 13, 25, 90])
    assert_allclose(rates, [0.8, 0.8, (0.8 * 0.005) ** 0.5, 0.005, 0.005], rtol=1e-4)


def test_momentum_adds_a_fifth_of_the_last_change():
    assert_allclose(changes("momentum", [1, 2, 0]), [-0.8, -1.76, -0.352], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "params"), {"irprop-minus": STEP_OF_A_TENTH, "adagrad": {}, "adam": {"rate": 0.05}}.items()
)
def test_a_network_follows_pytorch(name, params):
    recorded = json.loads((PROJECT / "tests/fixtures/optimisers_pytorch.json").read_text())
    rows = np.array(recorded["inputs"]), np.array(recorded["targets"])
    objective, tally = objective_on(*rows, recorded["sizes"][1:-1], recorded["batches"])
    optimiser = create(name, recorded["start"], **params)
    for expected in recorded[name]:
        for _ in recorded["batches"]:
            weights = optimiser.step(objective)
            tally.steps += 1
        assert_allclose(weights, expected, atol=1e-4)


def lbfgs_path(function, start, steps, **params):
    optimiser, objective, points = create("lbfgs", start, **params), Formula(function), [np.array(start, float)]
    for objective.epoch in range(1, steps + 1):
        points.append(optimiser.step(objective).astype(float))
    return np.array(points), objective.asked


def test_lbfgs_descends_rosenbrocks_valley_with_few_gradients():
    points, asked = lbfgs_path(lambda w: (rosen(w), rosen_der(w)), [-1.2, 1], 50)
    assert (np.diff([rosen(point) for point in points]) <= 0).all()
    assert_allclose(points[-1], [1, 1], atol=1e-3)
    arrival = next(index for index, point in enumerate(asked) if rosen(point) < 1e-6)
    assert arrival < 1.5 * minimize(rosen, [-1.2, 1], jac=rosen_der, method="L-BFGS-B").nfev


@pytest.mark.parametrize("memory", [2, 10])
def test_lbfgs_heads_where_the_explicit_inverse_hessian_points(memory):
    curvatures = np.geomspace(1, 50, 8)
    points, _ = lbfgs_path(lambda w: (curvatures @ w**2 / 2, curvatures * w), np.ones(8), 6, memory=memory)
    moves = np.diff(points, axis=0)
    for step in range(1, 6):
        pairs = [(s, curvatures * s) for s in moves[:step][-memory:]]
        inverse = np.eye(8) * (pairs[-1][0] @ pairs[-1][1]) / (pairs[-1][1] @ pairs[-1][1])
        for s, y in pairs:
            projection = np.eye(8) - np.outer(s, y) / (s @ y)
            inverse = projection @ inverse @ projection.T + np.outer(s, s) / (s @ y)
        heading = -inverse @ (curvatures * points[step])
        assert_allclose(moves[step] / np.linalg.norm(moves[step]), heading / np.linalg.norm(heading), atol=1e-4)


def test_lbfgs_stays_where_no_length_lowers_the_loss():
    points, asked = lbfgs_path(lambda w: (bowl(w)[0], -w), [1, 2], 2, max_tries=5)
    assert (points == [1, 2]).all()
    assert len(asked) == 2 * (1 + 5)


def test_lbfgs_scores_each_new_batch_before_it_searches():
    optimiser, weights = create("lbfgs", [1, 2]), np.array([1, 2])
    for step in range(6):
        objective = Formula(lambda w, centre=step: bowl(w - centre), epoch=step // 2 + 1)
        start, weights = weights, optimiser.step(objective)
        assert (objective.asked[0] == start).all()
