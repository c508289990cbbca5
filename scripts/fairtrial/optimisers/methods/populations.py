"""Genetic algorithms and the particle swarm.

They draw random numbers in a way that a compiled loop can do many at a time: no state, branches or library calls.
"""

import math
from typing import Any

import numpy as np
from numba import types

from fairtrial.kernels.batches import GAMMA, mix
from fairtrial.kernels.compiling import inlined
from fairtrial.kernels.vectors import POINTER, at
from fairtrial.optimisers.methods.built_in import BuiltIn, State, population_state, update_rule
from fairtrial.optimisers.methods.params import count, number, positive

_ONE, _HALF = np.float32(1), np.float32(0.5)
_ROOT_HALF_BITS = np.float32(math.sqrt(0.5)).view(np.int32)
# Coefficients of two series, the highest power first.
_LOG_SERIES = tuple(np.float32(2 / power) for power in (9, 7, 5, 3, 1))
_SINE_SERIES = tuple(np.float32((-1) ** n / math.factorial(2 * n + 1)) for n in (5, 4, 3, 2, 1, 0))
_FITTEST, _BY_LOSS, _BY_RANK = range(3)
_ALL_PAIRS, _NEIGHBOURS = range(2)
_DRAWS = 64  # mutations that are drawn together
# A loop would copy the last few dozen genes of each half one by one.
_memcpy = types.ExternalFunction("memcpy", POINTER(POINTER, POINTER, types.int64))


@inlined
def new_stream(rng: np.random.Generator) -> np.uint64:
    return np.uint64(rng.random() * 2.0**53)


@inlined
def two_uniforms(stream: np.uint64, index: int) -> tuple[np.float32, np.float32]:
    """Each strictly between 0 and 1, from the `index`-th output of SplitMix64 (Steele, Lea and Flood 2014)."""
    z = mix(stream + np.uint64(index) * GAMMA)
    high, low = np.int32(z >> np.uint64(41)), np.int32(z & np.uint64(2**23 - 1))
    unit = np.float32(2.0**-23)
    return (np.float32(high) + _HALF) * unit, (np.float32(low) + _HALF) * unit


@inlined
def _odd_series(x: np.float32, coefficients: tuple[np.float32, ...]) -> np.float32:
    total = np.float32(0)
    for coefficient in coefficients:
        total = total * (x * x) + coefficient
    return total * x


@inlined
def exponential(uniform: np.float32) -> np.float32:
    """−ln u. With u = 2ⁿm, m near 1, and s = (m − 1)/(m + 1): ln u = n · ln 2 + 2(s + s³/3 + s⁵/5 + …)."""
    bits = np.float32(uniform).view(np.int32)
    n = np.int32((bits - _ROOT_HALF_BITS) >> 23)
    m = np.int32(bits - (n << 23)).view(np.float32)
    return -np.float32(n) * np.float32(math.log(2)) - _odd_series((m - _ONE) / (m + _ONE), _LOG_SERIES)


@inlined
def normal(for_radius: np.float32, for_angle: np.float32) -> np.float32:
    """A standard normal number from two uniform ones (Box and Muller 1958)."""
    radius = np.sqrt(np.float32(2) * exponential(for_radius))
    return radius * _odd_series(np.float32(math.pi) * (for_angle - _HALF), _SINE_SERIES)


@inlined
def _rank(losses: np.ndarray, order: np.ndarray) -> None:
    """List the members from the fittest down, the earlier on ties. Counting has no branches, so it beats sorting."""
    for member in range(len(losses)):
        if np.isnan(losses[member]):
            losses[member] = np.inf
        order[member] = -1
    for member in range(len(losses)):
        rank = 0
        for other in range(len(losses)):
            rank += losses[other] < losses[member]
        while order[rank] >= 0:
            rank += 1
        order[rank] = member


@inlined
def _roulette(order: np.ndarray, shares: np.ndarray, draws: int, rng: np.random.Generator) -> None:
    """Move `draws` members to the front of `order`, drawn one by one without replacement in proportion to `shares`."""
    for drawn in range(draws):
        total = 0.0
        for slot in range(drawn, len(order)):
            total += shares[slot]
        ball, slot = rng.random() * total, drawn
        while slot < len(order) - 1 and ball >= shares[slot]:
            ball -= shares[slot]
            slot += 1
        order[drawn], order[slot] = order[slot], order[drawn]
        shares[drawn], shares[slot] = shares[slot], shares[drawn]


@inlined
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    _memcpy(at(target, 0), at(source, 0), 4 * len(target))  # type: ignore[call-overload]


@inlined
def _mutate(members: np.ndarray, probability: float, variance: float, stream: np.uint64, draws: np.ndarray) -> None:
    """The gaps between mutated genes are geometric, so one draw skips a whole gap. `draws` is memory to work in."""
    genes = members.reshape(members.size)
    mean_gap, deviation = np.float32(-1 / np.log1p(-probability)), np.float32(np.sqrt(variance))
    gaps, noise, angles = draws[:_DRAWS], draws[_DRAWS : 2 * _DRAWS], draws[2 * _DRAWS :]
    gene, drawn = -1, 0
    while gene < len(genes):
        # Apart from the 64-bit integers, the float32 loops fill whole vectors.
        for i in range(_DRAWS):
            gaps[i], _ = two_uniforms(stream, 2 * (drawn + i))
            noise[i], angles[i] = two_uniforms(stream, 2 * (drawn + i) + 1)
        for i in range(_DRAWS):
            gaps[i] = exponential(gaps[i]) * mean_gap
        for i in range(_DRAWS):
            noise[i] = deviation * normal(noise[i], angles[i])
        drawn += _DRAWS
        for i in range(_DRAWS):
            gene += 1 + int(min(gaps[i], len(genes)))
            if gene < len(genes):
                genes[np.uint64(gene)] += noise[i]


@update_rule
def _breed(state: State, epoch: int, rows: int, rng: np.random.Generator) -> bool:
    members, parents = state.points, state.vectors
    selection, roulette_param, pairing, probability, variance_decay, min_variance, initial_variance = state.params

    order, shares = state.scalars[: len(members)], state.scalars[len(members) : 2 * len(members)]
    _rank(state.losses, order)
    _copy(state.weights, members[int(order[0])])
    if selection != _FITTEST:
        for rank in range(len(order)):
            if selection == _BY_LOSS:
                shares[rank] = 1 / (state.losses[int(order[rank])] + roulette_param)
            else:
                shares[rank] = 1 / (rank + 1) ** roulette_param
        _roulette(order, shares, len(parents), rng)
    for parent in range(len(parents)):
        _copy(parents[parent], members[int(order[parent])])

    half = (members.shape[1] + 1) // 2
    for child in range(len(members)):
        if pairing == _ALL_PAIRS:
            first, second = child // len(parents), child % len(parents)
        else:
            first = child // 2
            second = (first + (1 if child % 2 else -1)) % len(parents)
        _copy(members[child, :half], parents[first, :half])
        _copy(members[child, half:], parents[second, half:])

    if probability > 0:
        variance = max(min_variance, initial_variance * variance_decay ** (epoch - 1.0))
        _mutate(members, probability, variance, new_stream(rng), state.scalars[2 * len(members) :].view(np.float32))
    return True


class _Genetic(BuiltIn):
    """What three genetic algorithms share. They differ in how they choose and pair parents.

    A member is a whole vector of weights, at first uniform in ±`initial_range`, and a lower loss on the batch is
    fitter. A child has the first half (rounded up) of one parent and the rest of another, and the children replace the
    whole population. Each gene of a child gains, with probability `mutation_probability`, Gaussian noise of variance
    max(`min_variance`, `initial_variance` · `variance_decay`ⁿ) after n finished epochs. A step reports the fittest
    member that it scored.
    """

    needs_gradient = False

    def __init__(
        self,
        weights: np.ndarray,
        rng: np.random.Generator,
        parents: int,
        selection: tuple[int, float],
        pairing: int,
        /,
        initial_range: float = 2,
        mutation_probability: float = 0.05,
        variance_decay: float = 0.9,
        min_variance: float = 0.05,
        initial_variance: float = 1,
    ) -> None:
        parents = count("parents", parents, 1, 64 if pairing == _ALL_PAIRS else 2048)
        members = parents**2 if pairing == _ALL_PAIRS else 2 * parents
        limit = positive("initial_range", initial_range)
        params = [
            *selection,
            pairing,
            number("mutation_probability", mutation_probability, 0, 1),
            number("variance_decay", variance_decay, 0, 1),
            number("min_variance", min_variance),
            number("initial_variance", initial_variance),
        ]
        population = rng.uniform(-limit, limit, (members, len(weights)))
        state = population_state(population, params, vectors=parents, scalars=2 * members + 2 * _DRAWS)
        super().__init__(_breed, state, rng)


class GA1(_Genetic):
    """The fittest `parents` breed in all ordered pairs, each with itself included."""

    def __init__(self, weights: np.ndarray, rng: np.random.Generator, parents: int = 8, **params: Any) -> None:
        super().__init__(weights, rng, parents, (_FITTEST, 0), _ALL_PAIRS, **params)


class GA2(_Genetic):
    """Roulette: `parents` are drawn without replacement, and breed in all ordered pairs.

    A member's chance is in proportion to 1 / (loss + `loss_offset`), which selects so weakly that little is learnt, or,
    with `rank_power`, to 1 / rank^`rank_power`.
    """

    def __init__(
        self,
        weights: np.ndarray,
        rng: np.random.Generator,
        parents: int = 8,
        rank_power: float | None = None,
        loss_offset: float = 1e-6,
        **params: Any,
    ) -> None:
        selection = (_BY_LOSS, positive("loss_offset", loss_offset))
        if rank_power is not None:
            selection = (_BY_RANK, number("rank_power", rank_power, 0, 50))
        super().__init__(weights, rng, parents, selection, _ALL_PAIRS, **params)


class GA3(_Genetic):
    """Of the fittest `parents`, rank i gives its first half to two children.

    Their second halves come from ranks i − 1 and i + 1, wrapping round.
    """

    def __init__(self, weights: np.ndarray, rng: np.random.Generator, parents: int = 32, **params: Any) -> None:
        super().__init__(weights, rng, parents, (_FITTEST, 0), _NEIGHBOURS, **params)


@update_rule
def _fly(state: State, epoch: int, rows: int, rng: np.random.Generator) -> bool:
    """`points` holds every particle's position, then every particle's best position."""
    members, size = state.vectors.shape
    losses, b = state.losses, state.weights
    inertia, limit = np.float32(state.params[0]), np.float32(state.params[3])
    own_pull, swarm_pull = np.float32(state.params[1]), np.float32(state.params[2])

    leader = members
    for particle in range(members):
        best = members + particle
        if losses[particle] < losses[best]:
            losses[best] = losses[particle]
            x, p = state.points[particle], state.points[best]
            for i in range(size):
                p[i] = x[i]
        if losses[best] < losses[leader]:
            leader = best
    for i in range(size):
        b[i] = state.points[leader, i]

    stream = new_stream(rng)
    for particle in range(members):
        x, p, v = state.points[particle], state.points[members + particle], state.vectors[particle]
        for i in range(size):
            r1, r2 = two_uniforms(stream, particle * size + i)
            velocity = inertia * v[i] + own_pull * r1 * (p[i] - x[i]) + swarm_pull * r2 * (b[i] - x[i])
            v[i] = min(max(velocity, -limit), limit)
            x[i] += v[i]
    return True


class PSO(BuiltIn):
    """A swarm (Kennedy and Eberhart 1995), with the constants of Clerc and Kennedy (2002).

        v ← inertia · v + own_pull · r₁(p − x) + swarm_pull · r₂(b − x),  held within ±max_velocity;  x ← x + v

    r₁ and r₂ are uniform in (0, 1) for each coordinate. p is a particle's best position and b the best of those, which
    a step reports. Losses on different batches cannot be compared, so each step scores both x and p.
    """

    needs_gradient = False

    def __init__(
        self,
        weights: np.ndarray,
        rng: np.random.Generator,
        members: int = 64,
        initial_range: float = 2,
        inertia: float = 0.7298,
        own_pull: float = 1.49618,
        swarm_pull: float = 1.49618,
        max_velocity: float = 0.5,
    ) -> None:
        members = count("members", members, 1, 4096)
        limit = positive("initial_range", initial_range)
        params = [
            number("inertia", inertia),
            number("own_pull", own_pull),
            number("swarm_pull", swarm_pull),
            positive("max_velocity", max_velocity),
        ]
        positions = rng.uniform(-limit, limit, (members, len(weights)))
        super().__init__(_fly, population_state(np.vstack([positions, positions]), params, vectors=members), rng)
