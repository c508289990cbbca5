"""Three genetic algorithms, which differ in how they choose and pair parents.

A member is a whole vector of weights, at first uniform in ±`initial_range`, and a lower loss on the batch is fitter.
A child has the first half (rounded up) of one parent and the rest of another, and the children replace the whole
population. Each gene of a child gains, with probability `mutation_probability`, Gaussian noise of variance
max(`min_variance`, `initial_variance` · `variance_decay`ⁿ) after n finished epochs. A step reports the fittest member
that it scored.
"""

from typing import Any

import numpy as np
from numba import types

from fairtrial.kernels.vectors import POINTER, at
from fairtrial.optimisers.methods.built_in import (
    BuiltIn,
    State,
    count,
    number,
    population_state,
    positive,
    rule_part,
    update_rule,
)
from fairtrial.optimisers.methods.draws import exponential, new_stream, normal, two_uniforms

_FITTEST, _BY_LOSS, _BY_RANK = range(3)
_ALL_PAIRS, _NEIGHBOURS = range(2)
_DRAWS = 64  # mutations that are drawn together
# A loop would copy the last few dozen genes of each half one by one.
_memcpy = types.ExternalFunction("memcpy", POINTER(POINTER, POINTER, types.int64))


@rule_part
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


@rule_part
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


@rule_part
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    _memcpy(at(target, 0), at(source, 0), 4 * len(target))  # type: ignore[call-overload]


@rule_part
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
def _update(state: State, epoch: int, rows: int, rng: np.random.Generator) -> bool:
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
        super().__init__(_update, state, rng)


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
