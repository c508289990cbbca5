"""Backpropagation, with and without momentum."""

import numpy as np

from fairtrial.optimisers.methods.built_in import (
    BuiltIn,
    State,
    count,
    fraction,
    gradient_state,
    positive,
    update_rule,
)


@update_rule
def _update(state: State, epoch: int, rows: int, rng: np.random.Generator) -> bool:
    w, g, d = state.weights, state.gradient, state.vectors[0]
    first_rate, final_rate, decay_epochs, momentum = state.params
    decayed = (min(epoch, decay_epochs) - 1) / (decay_epochs - 1)
    rate = np.float32(first_rate * (final_rate / first_rate) ** decayed)
    for i in range(len(w)):
        d[i] = -rate * g[i] + np.float32(momentum) * d[i]
        w[i] += d[i]
    return True


class Momentum(BuiltIn):
    """Gradient descent with momentum (Rumelhart, Hinton and Williams 1986).

        d = −ηg + momentum · d'

    η falls geometrically from `rate` in epoch 1 to `final_rate` in epoch `decay_epochs`, and stays there.
    """

    needs_gradient = True

    def __init__(
        self,
        weights: np.ndarray,
        rng: np.random.Generator,
        rate: float = 0.8,
        final_rate: float = 0.005,
        decay_epochs: int = 25,
        momentum: float = 0.2,
    ) -> None:
        params = [
            positive("rate", rate),
            positive("final_rate", final_rate),
            count("decay_epochs", decay_epochs, 2, 1_000_000),
            fraction("momentum", momentum),
        ]
        super().__init__(_update, gradient_state(weights, params, vectors=1), rng)


class Backprop(Momentum):
    """Plain gradient descent, d = −ηg, with the same schedule for η as `Momentum`."""

    def __init__(
        self,
        weights: np.ndarray,
        rng: np.random.Generator,
        rate: float = 0.8,
        final_rate: float = 0.005,
        decay_epochs: int = 25,
    ) -> None:
        super().__init__(weights, rng, rate, final_rate, decay_epochs, momentum=0)
