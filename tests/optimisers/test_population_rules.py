from itertools import permutations

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from fairtrial.optimisers.methods.populations import exponential, normal, two_uniforms
from optimisers_support import Formula, bowl, create

UNLIKELY = 1e-4  # the p-value below which a seeded sample is not of its distribution


def generations(name, size, steps=2, function=bowl, epoch=1, seed=0, **params):
    """What each step scored, and what it returned."""
    optimiser, objective = create(name, np.zeros(size), seed, **params), Formula(function, epoch=epoch)
    return objective.asked, [optimiser.step(objective) for _ in range(steps)]


def by_fitness(members):
    return members[np.argsort([bowl(member)[0] for member in members])]


def child(first, second):
    """Of seven genes, the first half, rounded up, is four."""
    return (*first[:4], *second[4:])


@pytest.mark.parametrize("name", ["ga1", "ga2", "ga3", "pso"])
def test_64_members_start_within_2_and_the_fittest_is_reported(name):
    (scored,), (reported,) = generations(name, 50, steps=1)
    assert scored.shape == (128 if name == "pso" else 64, 50)
    assert stats.kstest(scored[:64].ravel(), stats.uniform(-2, 4).cdf).pvalue > UNLIKELY
    assert_array_equal(reported, by_fitness(scored)[0])


def test_ga1_breeds_all_ordered_pairs_of_the_eight_fittest():
    (members, children), _ = generations("ga1", 7, mutation_probability=0)
    parents = by_fitness(members)[:8]
    assert sorted(map(tuple, children)) == sorted(child(a, b) for a in parents for b in parents)


def test_ga3_breeds_neighbours_in_rank_and_wraps_round():
    (members, children), _ = generations("ga3", 7, mutation_probability=0)
    parents = by_fitness(members)[:32]
    expected = [child(parents[rank], parents[(rank + side) % 32]) for rank in range(32) for side in (-1, 1)]
    assert sorted(map(tuple, children)) == sorted(expected)


def test_ties_go_to_the_earlier_member_and_nan_comes_last():
    losses = iter([np.nan, 2, 1, 1] + [0] * 4)
    (members, children), (reported, _) = generations(
        "ga1", 7, function=lambda _: (next(losses), None), parents=2, mutation_probability=0
    )
    assert_array_equal(reported, members[2])
    assert_array_equal(children[[0, 3]], members[[2, 3]])


@pytest.mark.parametrize(
    ("params", "shares"), [({}, [1 / 4, 1, 1 / 8, 1 / 2]), ({"rank_power": 2}, [1 / 9, 1, 1 / 16, 1 / 4])]
)
def test_ga2_draws_parents_by_roulette_without_replacement(params, shares):
    optimiser = create("ga2", [0], parents=2, mutation_probability=0, **params)
    objective = Formula(lambda member: ([4, 1, 8, 2][int(member[0])], None))
    counts = dict.fromkeys(permutations(range(4), 2), 0)
    for _ in range(3000):
        optimiser.state.points[:, 0] = range(4)
        optimiser.step(objective)
        counts[tuple(optimiser.state.points[[0, 3], 0])] += 1
    total = sum(shares)
    expected = [3000 * shares[a] / total * shares[b] / (total - shares[a]) for a, b in counts]
    assert stats.chisquare(list(counts.values()), expected).pvalue > UNLIKELY


def mutations(size, **params):
    (_, mutated), _ = generations("ga1", size, **params)
    (_, bred), _ = generations("ga1", size, **params | {"mutation_probability": 0})
    return (mutated - bred).ravel()


@pytest.mark.parametrize(("epoch", "variance"), [(1, 1), (8, 0.9**7), (100, 0.05)])
def test_one_gene_in_twenty_gains_gaussian_noise(epoch, variance):
    noise = mutations(5000, epoch=epoch)
    places = np.flatnonzero(noise)
    assert stats.binomtest(len(places), len(noise), 0.05).pvalue > UNLIKELY
    assert stats.binomtest(int((np.diff(places) == 1).sum()), len(places) - 1, 0.05).pvalue > UNLIKELY
    assert stats.kstest(noise[places], stats.norm(0, variance**0.5).cdf).pvalue > UNLIKELY
    assert noise[places].var() == pytest.approx(variance, rel=0.04)
    assert stats.pearsonr(np.diff(places), abs(noise[places[1:]])).pvalue > UNLIKELY


def test_the_initial_variance_scales_the_first_mutations():
    assert mutations(4000, mutation_probability=1, initial_variance=0.25).std() == pytest.approx(0.5, rel=0.02)


def test_mutation_reaches_every_gene_or_none():
    assert mutations(7, mutation_probability=1).all()
    assert not mutations(7, mutation_probability=1e-300).any()


def test_pso_keeps_a_best_position_until_one_is_strictly_lower_on_the_same_batch():
    optimiser, expected = create("pso", np.zeros(3)), None
    for step in range(12):
        objective = Formula(lambda w, centre=step % 3 / 2: (np.floor(bowl(w - centre)[0]), None))
        reported = optimiser.step(objective)
        positions, bests = np.split(objective.asked[0], 2)
        assert_array_equal(bests, positions if expected is None else expected)
        expected = np.where((objective.loss(positions) < objective.loss(bests))[:, None], positions, bests)
        assert_array_equal(reported, expected[objective.loss(expected).argmin()])


def flat(_):
    """No position is ever better, so p stays at the start and b is the first particle."""
    return 1, None


def test_pso_pulls_to_the_swarms_best_by_a_uniform_share_for_each_coordinate():
    (start, moved), _ = generations("pso", 100, function=flat, max_velocity=100)
    shares = (moved - start)[1:64] / (start[0] - start[1:64]) / 1.49618
    assert stats.kstest(shares.ravel(), "uniform").pvalue > UNLIKELY


def test_pso_keeps_part_of_its_velocity_and_pulls_to_its_own_best():
    optimiser = create("pso", np.zeros(100), swarm_pull=0, max_velocity=100)
    optimiser.state.vectors[:] = 1  # the velocities
    objective = Formula(flat)
    for _ in range(3):
        optimiser.step(objective)
    first, second = np.diff(objective.asked, axis=0)[:, :64]
    assert_allclose(first, 0.7298, atol=1e-6)
    assert stats.kstest(((second - 0.7298 * first) / -first / 1.49618).ravel(), "uniform").pvalue > UNLIKELY


def test_pso_moves_no_coordinate_by_more_than_a_half():
    scored, _ = generations("pso", 20, steps=10)
    assert abs(np.diff(scored, axis=0)[:, :64]).max() == pytest.approx(0.5, abs=1e-6)


@njit
def _draw(stream, rows):
    for index in range(len(rows)):
        first, second = two_uniforms(stream, index)
        rows[index, 0], rows[index, 1] = first, second
        rows[index, 2], rows[index, 3] = exponential(first), normal(first, second)


def test_draws_are_independent_uniforms_and_their_exact_transforms():
    rows = np.empty((200_000, 4))
    _draw(np.uint64(7), rows)
    first, second, exponentials, normals = rows.T
    for other in (second[1:], first[:-1]):
        cells, _, _ = np.histogram2d(first[1:], other, bins=20, range=[(0, 1)] * 2)
        assert stats.chisquare(cells.ravel()).pvalue > UNLIKELY
    assert_allclose(exponentials, -np.log(first), rtol=1e-6)
    assert_allclose(normals, np.sqrt(-2 * np.log(first)) * np.sin(np.pi * (second - 0.5)), atol=3e-6)
