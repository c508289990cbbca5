"""Resilient backpropagation: Riedmiller and Braun (1993), and the variants of Igel and Hüsken (2000).

Each weight has a step size D, at first uniform between `initial_step_low` and `initial_step_high`. With g' the stored
previous gradient:

    gg' > 0:  D ← min(increase · D, max_step)
    gg' < 0:  D ← max(decrease · D, min_step)

Where gg' ≥ 0, d = −sign(g) · D and g is stored. The variants differ in what they do where gg' < 0.
"""

from typing import ClassVar

import numpy as np

from fairtrial.optimisers.methods.built_in import BuiltIn, State, gradient_state, number, positive, update_rule

_STEP_ON, _WAIT, _UNDO, _UNDO_IF_WORSE = range(4)


@update_rule
def _update(state: State, epoch: int, rows: int, rng: np.random.Generator) -> bool:
    w, g = state.weights, state.gradient
    step_size, stored, d = state.vectors[0], state.vectors[1], state.vectors[2]
    increase, decrease = np.float32(state.params[0]), np.float32(state.params[1])
    min_step, max_step = np.float32(state.params[2]), np.float32(state.params[3])
    on_flip = state.params[4]

    loss_per_row = state.losses[0] / rows
    undo = on_flip == _UNDO or (on_flip == _UNDO_IF_WORSE and loss_per_row > state.scalars[0])
    state.scalars[0] = loss_per_row

    zero = np.float32(0)
    for i in range(len(w)):
        sign = np.sign(g[i])
        agreement = sign * stored[i]  # The product of two small gradients would round to 0.
        size = step_size[i]
        size = min(increase * size, max_step) if agreement > 0 else size
        size = max(decrease * size, min_step) if agreement < 0 else size
        held = (agreement < 0) & (on_flip != _STEP_ON)
        undone = -d[i] if undo else zero
        change = undone if held else -sign * size
        stored[i] = zero if held else g[i]
        step_size[i] = size
        d[i] = change
        w[i] += change
    return True


class _Rprop(BuiltIn):
    needs_gradient = True
    on_flip: ClassVar[int]

    def __init__(
        self,
        weights: np.ndarray,
        rng: np.random.Generator,
        initial_step_low: float = 0.005,
        initial_step_high: float = 0.2,
        increase: float = 1.2,
        decrease: float = 0.5,
        min_step: float = 0,
        max_step: float = 50,
    ) -> None:
        low = positive("initial_step_low", initial_step_low)
        high = number("initial_step_high", initial_step_high, low)
        params = [
            number("increase", increase, 1),
            number("decrease", decrease, 0, 1),
            number("min_step", min_step, 0, positive("max_step", max_step)),
            max_step,
            self.on_flip,
        ]
        state = gradient_state(weights, params, vectors=3, scalars=1)
        state.vectors[0] = rng.uniform(low, high, len(weights))
        super().__init__(_update, state, rng)


class RpropMinus(_Rprop):
    """Where the gradient's sign flips: d = −sign(g) · D, and g is stored."""

    on_flip = _STEP_ON


class IRpropMinus(_Rprop):
    """Where the gradient's sign flips: d = 0, and 0 is stored."""

    on_flip = _WAIT


class RpropPlus(_Rprop):
    """Where the gradient's sign flips: d = −d', which undoes the last change, and 0 is stored."""

    on_flip = _UNDO


class IRpropPlus(_Rprop):
    """Where the gradient's sign flips: d = −d' if the loss per row has risen, else d = 0; and 0 is stored."""

    on_flip = _UNDO_IF_WORSE
