"""Adam."""

import numpy as np

from fairtrial.studies.optimisers.methods.built_in import (
    BuiltIn,
    State,
    fraction,
    gradient_state,
    number,
    positive,
    update_rule,
)


@update_rule
def _update(state: State, epoch: int, rows: int, rng: np.random.Generator) -> bool:
    w, g, m, v = state.weights, state.gradient, state.vectors[0], state.vectors[1]
    rate, beta1, beta2, epsilon = state.params
    state.scalars[0] += 1
    t = state.scalars[0]
    corrected_rate = np.float32(rate / (1 - beta1**t))
    v_correction = np.float32(1 / (1 - beta2**t))
    for i in range(len(w)):
        m[i] += np.float32(1 - beta1) * (g[i] - m[i])
        v[i] += np.float32(1 - beta2) * (g[i] * g[i] - v[i])
        w[i] -= corrected_rate * m[i] / (np.sqrt(v[i] * v_correction) + np.float32(epsilon))
    return True


class Adam(BuiltIn):
    """Running means of the gradient and its square (Kingma and Ba 2015). In step t:

    m ← β₁m + (1 − β₁)g,  v ← β₂v + (1 − β₂)g²,  d = −rate · (m / (1 − β₁ᵗ)) / (√(v / (1 − β₂ᵗ)) + ε)
    """

    needs_gradient = True

    def __init__(
        self,
        weights: np.ndarray,
        rng: np.random.Generator,
        rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
    ) -> None:
        params = [
            positive("rate", rate),
            fraction("beta1", beta1),
            fraction("beta2", beta2),
            number("epsilon", epsilon, 1e-30),
        ]
        super().__init__(_update, gradient_state(weights, params, vectors=2, scalars=1), rng)
