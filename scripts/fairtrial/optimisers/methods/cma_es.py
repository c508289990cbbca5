"""CMA-ES, from Hansen's own library, `cma`."""

import warnings

import numpy as np

from fairtrial.optimisers.methods.params import choice, count, positive
from fairtrial.optimisers.problem import Objective

with warnings.catch_warnings(action="ignore"):
    import cma

MOST_WEIGHTS_FOR_FULL_COVARIANCE = 100
_EIGEN_MULTIPLY_ADDS = 4.5  # times n³: the symmetric QR algorithm, with vectors
_WORST_LOSS = 1e100


class CMAES:
    """A Gaussian whose mean, size and covariance follow its best samples (Hansen and Ostermeier 2001).

    It starts at the trial's weights with deviation `spread`, and a step reports its mean. `members` is by default
    4 + ⌊3 ln n⌋ for n weights. The `separable` form (Ros and Hansen 2008) adapts only the variances, and is the
    default above 100 weights. The full form is charged 2n² multiply-adds for each member, to draw it and to learn from
    it, and 4.5n³ for each eigendecomposition.
    """

    def __init__(
        self,
        weights: np.ndarray,
        rng: np.random.Generator,
        spread: float = 0.1,
        members: int | None = None,
        separable: bool | None = None,
    ) -> None:
        choice("separable", separable, [None, False, True])
        self.separable = len(weights) > MOST_WEIGHTS_FOR_FULL_COVARIANCE if separable is None else bool(separable)
        options = {
            "CMA_diagonal": self.separable,
            "randn": lambda *shape: rng.standard_normal(shape),
            "seed": np.nan,  # leaves NumPy's global generator alone
            "verbose": -9,
            # The default for large n compares two losses in a direction that another batch chose.
            "AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA,
            "CMA_mirrors": 0,
        }
        if members is not None:
            options["popsize"] = count("members", members, 4, 4096)
        self.strategy = cma.CMAEvolutionStrategy(weights, positive("spread", spread), options)
        self.decompositions = 0

    def step(self, objective: Objective) -> np.ndarray:
        strategy = self.strategy
        with warnings.catch_warnings(action="ignore"):  # of flat losses and tiny steps, once it has converged
            members = strategy.ask()
            losses = np.nan_to_num(objective.loss(members), nan=_WORST_LOSS, posinf=_WORST_LOSS)
            strategy.tell(members, losses.tolist())
        if not self.separable:
            new, self.decompositions = strategy.sm.count_eigen - self.decompositions, strategy.sm.count_eigen
            objective.charge(2 * len(members) * strategy.N**2 + new * _EIGEN_MULTIPLY_ADDS * strategy.N**3)
        return strategy.mean
