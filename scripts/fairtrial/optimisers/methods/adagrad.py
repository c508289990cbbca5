"""AdaGrad."""

import numpy as np

from fairtrial.optimisers.methods.built_in import BuiltIn, State, gradient_state, number, positive, update_rule


@update_rule
def _update(state: State, epoch: int, rows: int, rng: np.random.Generator) -> bool:
    w, g, squares = state.weights, state.gradient, state.vectors[0]
    rate = np.float32(state.params[0])
    for i in range(len(w)):
        squares[i] += g[i] * g[i]
        w[i] -= rate * g[i] / np.sqrt(squares[i])
    return True


class AdaGrad(BuiltIn):
    """A rate for each weight, from the sum of its squared gradients (Duchi, Hazan and Singer 2011).

        G ← G + g²,  d = −rate · g / √G

    G starts at `initial_sum`.
    """

    needs_gradient = True

    def __init__(self, weights: np.ndarray, rng: np.random.Generator, rate: float = 3, initial_sum: float = 1) -> None:
        state = gradient_state(weights, [positive("rate", rate)], vectors=1)
        state.vectors[0] = number("initial_sum", initial_sum, 1e-30)
        super().__init__(_update, state, rng)
