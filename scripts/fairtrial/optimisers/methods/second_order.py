"""The methods that use curvature: L-BFGS and Levenberg–Marquardt."""

import numpy as np
from scipy.linalg.lapack import dposv

from fairtrial.kernels.compiling import inlined
from fairtrial.optimisers.methods.built_in import ALGEBRA, BuiltIn, State, population_state, update_rule
from fairtrial.optimisers.methods.params import count, number, positive
from fairtrial.optimisers.problem import Objective

# Rows of `vectors`. The pairs (s, y) follow, in a ring.
_START_GRADIENT, _DIRECTION, _FIRST_PAIR = range(3)
# Entries of `scalars`. The α of the two-loop recursion follow.
_STEPS, _PAIRS, _TRIES, _START_LOSS, _START_SLOPE, _LENGTH, _TOO_SHORT, _TOO_LONG, _FIRST_ALPHA = range(9)
_MIN_CURVATURE = 1e-10
_ROUNDING = 1e-7  # of a float32 loss


@inlined
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += np.float64(a[i]) * b[i]
    return total


@inlined
def _add(a: np.ndarray, factor: float, b: np.ndarray) -> None:
    for i in range(len(a)):
        a[i] += np.float32(factor) * b[i]


@inlined
def _row_of_pair(state: State, index: int) -> int:
    return _FIRST_PAIR + 2 * (index % int(state.params[0]))


@inlined
def _begin_search(state: State) -> None:
    """From the point just scored, head along −Hg, by the two-loop recursion."""
    search, g, d = state.scalars, state.gradient, state.vectors[_DIRECTION]
    for i in range(len(g)):
        state.vectors[_START_GRADIENT, i] = g[i]
        d[i] = -g[i]
    newest = int(search[_PAIRS]) - 1
    kept = min(newest + 1, int(state.params[0]))
    state.account[ALGEBRA] += 4 * kept * len(g)
    scale = 1 / max(1.0, np.sqrt(_dot(g, g)))
    for age in range(kept):
        row = _row_of_pair(state, newest - age)
        s, y = state.vectors[row], state.vectors[row + 1]
        curvature = _dot(s, y)
        search[_FIRST_ALPHA + age] = _dot(s, d) / curvature
        _add(d, -search[_FIRST_ALPHA + age], y)
        if age == 0:
            scale = curvature / _dot(y, y)
    for i in range(len(d)):
        d[i] *= np.float32(scale)
    for age in range(kept - 1, -1, -1):
        row = _row_of_pair(state, newest - age)
        s, y = state.vectors[row], state.vectors[row + 1]
        _add(d, search[_FIRST_ALPHA + age] - _dot(y, d) / _dot(s, y), s)
    search[_START_LOSS], search[_START_SLOPE] = state.losses[0], _dot(g, d)
    search[_TRIES], search[_LENGTH], search[_TOO_SHORT], search[_TOO_LONG] = 1.0, 1.0, 0.0, 0.0


@inlined
def _move(state: State, slope: float) -> None:
    """Take the point just scored, and remember the curvature on the way there."""
    search, point = state.scalars, state.points[0]
    if search[_LENGTH] * (slope - search[_START_SLOPE]) > _MIN_CURVATURE:
        row = _row_of_pair(state, int(search[_PAIRS]))
        s, y = state.vectors[row], state.vectors[row + 1]
        for i in range(len(point)):
            s[i] = np.float32(search[_LENGTH]) * state.vectors[_DIRECTION, i]
            y[i] = state.gradient[i] - state.vectors[_START_GRADIENT, i]
        search[_PAIRS] += 1
    for i in range(len(point)):
        state.weights[i] = point[i]


@update_rule
def _search(state: State, epoch: int, rows: int, rng: np.random.Generator) -> bool:
    """Judge one point of the line search."""
    search, direction = state.scalars, state.vectors[_DIRECTION]
    _, max_tries, sufficient_decrease, sufficient_curvature = state.params
    step_is_over, can_begin = False, search[_TRIES] == 0

    if not can_begin:
        length, slope = search[_LENGTH], _dot(state.gradient, direction)
        promised = sufficient_decrease * length * min(search[_START_SLOPE], 0.0)
        low_enough = state.losses[0] <= search[_START_LOSS] + promised
        flat_enough = slope >= sufficient_curvature * search[_START_SLOPE]
        step_is_over = (low_enough and flat_enough) or search[_TRIES] >= max_tries
        if step_is_over:
            search[_STEPS] += 1
            search[_TRIES] = 0
            if low_enough:
                _move(state, slope)
                # Where every step is an epoch, the next batch is this one, and its gradient is already known.
                can_begin = search[_STEPS] == epoch and epoch > 1
            else:
                search[_PAIRS] = 0
        else:
            search[_TOO_SHORT if low_enough else _TOO_LONG] = length
            search[_LENGTH] = (search[_TOO_SHORT] + search[_TOO_LONG]) / 2 if search[_TOO_LONG] else 2 * length
            search[_TRIES] += 1

    if can_begin:
        _begin_search(state)
    for i in range(len(direction)):
        offset = np.float32(search[_LENGTH]) * direction[i] if search[_TRIES] else np.float32(0)
        state.points[0, i] = state.weights[i] + offset
    return step_is_over


class LBFGS(BuiltIn):
    """A quasi-Newton step from the last `memory` pairs of changes in weights and gradient (Liu and Nocedal 1989).

    Along d = −Hg, the length t starts at 1 and is doubled or bisected until the weak Wolfe conditions hold:

        f(w + td) ≤ f(w) + c₁ t g·d      and      ∇f(w + td)·d ≥ c₂ g·d

    If the last of `max_tries` lengths fails the first, the weights stay and the pairs are forgotten. Both gradients of
    a pair come from one batch, so the rule is also defined for small batches.

    Finding d is charged as 4 multiply-adds for each weight and pair.
    """

    def __init__(
        self,
        weights: np.ndarray,
        rng: np.random.Generator,
        memory: int = 10,
        max_tries: int = 20,
        c1: float = 1e-4,
        c2: float = 0.9,
    ) -> None:
        memory = count("memory", memory, 1, 1000)
        params = [memory, count("max_tries", max_tries, 1, 1000), number("c1", c1, 0, 1), number("c2", c2, c1, 1)]
        # The point that the search tries is not the weights.
        state = population_state(
            np.array([weights]), params, vectors=_FIRST_PAIR + 2 * memory, scalars=_FIRST_ALPHA + memory
        )
        super().__init__(_search, state, rng)


class LevenbergMarquardt:
    """A damped Gauss–Newton step (Levenberg 1944, Marquardt 1963):

        d = −(JᵀJ + μ · rows · I)⁻¹ Jᵀr

    μ starts at `damping`. If d lowers the batch's loss it is taken, and μ is divided by `factor`, down to
    `min_damping`. Otherwise μ is multiplied by `factor`, for at most `max_tries` tries in a step. A step that finds
    nothing passes on only one such rise, and a d too short to show in the loss lowers μ. Else one hopeless batch would
    stall the run for good. Under cross-entropy, JᵀJ is that loss's Gauss–Newton matrix.

    With fewer residuals than weights, the same d comes from the smaller matrix JJᵀ. If J has sides s ≤ l, the matrix
    is charged as s²l/2 multiply-adds, and each try as s³/6 + s² + sl. Its time goes into BLAS, so it is not
    compiled.
    """

    def __init__(
        self,
        weights: np.ndarray,
        rng: np.random.Generator,
        damping: float = 0.01,
        min_damping: float = 1e-9,
        factor: float = 10,
        max_tries: int = 10,
    ) -> None:
        self.weights = weights
        self.min_damping = positive("min_damping", min_damping)
        self.damping = max(positive("damping", damping), self.min_damping)
        self.factor, self.max_tries = number("factor", factor, 1), count("max_tries", max_tries, 1, 1000)

    def step(self, objective: Objective) -> np.ndarray:
        loss = objective.loss(self.weights)
        residuals, jacobian = objective.residuals_and_jacobian(self.weights)
        side, length = sorted(jacobian.shape)
        is_wide = len(residuals) < len(self.weights)
        gram = jacobian @ jacobian.T if is_wide else jacobian.T @ jacobian
        objective.charge(side**2 * length / 2)
        right_side, damping = residuals if is_wide else residuals @ jacobian, self.damping
        for _ in range(self.max_tries):
            objective.charge(side**3 / 6 + side**2 + side * length)
            damped = gram.copy()
            damped.flat[:: side + 1] += damping * objective.rows
            _, solved, is_singular = dposv(damped.T, right_side, overwrite_a=True)
            if not is_singular:
                move = solved @ jacobian if is_wide else solved
                promised = residuals @ gram @ solved if is_wide else right_side @ solved
                if loss == 0 or promised <= _ROUNDING * loss:
                    return self._ease(self.damping)
                if objective.loss(self.weights - move) < loss:
                    self.weights = self.weights - move
                    return self._ease(damping)
            damping *= self.factor
        self.damping *= self.factor
        return self.weights

    def _ease(self, damping: float) -> np.ndarray:
        self.damping = max(damping / self.factor, self.min_damping)
        return self.weights
