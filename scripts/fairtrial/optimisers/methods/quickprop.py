"""QuickProp."""

import numpy as np

from fairtrial.optimisers.methods.built_in import BuiltIn, State, gradient_state, positive, update_rule


@update_rule
def _update(state: State, epoch: int, rows: int, rng: np.random.Generator) -> bool:
    w, g, last_slope, last_change = state.weights, state.gradient, state.vectors[0], state.vectors[1]
    rate, growth = np.float32(state.params[0]), np.float32(state.params[1])
    shrink = growth / (np.float32(1) + growth)
    zero = np.float32(0)
    for i in range(len(w)):
        slope, before, change = -g[i] / np.float32(rows), last_slope[i], last_change[i]
        heading = np.sign(change)
        fall = before - slope  # The kernels flush denormals, so this can be 0 for two tiny slopes that differ.
        to_vertex = zero if fall == 0 else change * (slope / fall)
        d = growth * change if heading * slope > shrink * heading * before else to_vertex
        d += rate * slope if (heading * slope > 0) | (change == 0) else zero
        last_slope[i] = slope
        last_change[i] = d
        w[i] += d
    return True


class QuickProp(BuiltIn):
    """A jump to the vertex of the parabola through the last two slopes (Fahlman 1988).

    With s = −g / rows, s' the previous s, u = sign(d'), η = `rate` and μ = `max_growth`:

        d = μd'              where us > μ/(1 + μ) · us'
        d = d's / (s' − s)   elsewhere (0 where s' = s)

    and ηs is added where us > 0 or d' = 0.
    """

    needs_gradient = True

    def __init__(
        self, weights: np.ndarray, rng: np.random.Generator, rate: float = 2, max_growth: float = 1.75
    ) -> None:
        params = [positive("rate", rate), positive("max_growth", max_growth)]
        super().__init__(_update, gradient_state(weights, params, vectors=2), rng)
