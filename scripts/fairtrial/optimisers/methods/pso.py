"""Particle swarm optimisation."""

import numpy as np

from fairtrial.optimisers.methods.built_in import (
    BuiltIn,
    State,
    count,
    number,
    population_state,
    positive,
    update_rule,
)
from fairtrial.optimisers.methods.draws import new_stream, two_uniforms


@update_rule
def _update(state: State, epoch: int, rows: int, rng: np.random.Generator) -> bool:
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
        super().__init__(_update, population_state(np.vstack([positions, positions]), params, vectors=members), rng)
