"""Levenberg–Marquardt. Its time goes into BLAS, so it is not compiled."""

import numpy as np
from scipy.linalg.lapack import dposv

from fairtrial.optimisers.methods.built_in import count, number, positive
from fairtrial.optimisers.methods.interface import Objective

_ROUNDING = 1e-7  # of a float32 loss


class LevenbergMarquardt:
    """A damped Gauss–Newton step (Levenberg 1944, Marquardt 1963):

        d = −(JᵀJ + μ · rows · I)⁻¹ Jᵀr

    μ starts at `damping`. If d lowers the batch's loss it is taken, and μ is divided by `factor`, down to
    `min_damping`. Otherwise μ is multiplied by `factor`, for at most `max_tries` tries in a step. A step that finds
    nothing passes on only one such rise, and a d too short to show in the loss lowers μ. Else one hopeless batch would
    stall the run for good. Under cross-entropy, JᵀJ is that loss's Gauss–Newton matrix.

    With fewer residuals than weights, the same d comes from the smaller matrix JJᵀ. If J has sides s ≤ l, the matrix
    is charged as s²l/2 multiply-adds, and each try as s³/6 + s² + sl.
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
