"""Main effects, unpenalised: least squares, and logistic regression for two or more classes.

Both fit in the span of the centred features. Where features are collinear or outnumber the rows, that gives the
solution of smallest norm, and the standard errors are those of that solution.
"""

from typing import Any, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_softmax, ndtr, softmax, stdtr

# A direction of the features counts as none if its singular value is below this share of the largest.
RANK_TOLERANCE = 1e-7
NEWTON_STEPS = 100
# Newton's method ends when the mean cross-entropy has this little left to fall.
LOSS_TOLERANCE = 1e-14
# Keeps a singular Hessian solvable. It shortens steps, and does not move the optimum.
DAMPING = 1e-12
# Separable classes have no best fit. Going further than this loss would only round probabilities to 0 and 1.
SEPARATED_LOSS = 1e-4
# With more coefficients the Hessian costs too much: L-BFGS takes over, and there are no standard errors.
MOST_NEWTON_COEFFICIENTS = 1500


class LinearRegressor:
    is_linear = True

    def __init__(self, random_state: int | None = None) -> None:
        """Nothing here is random."""

    def fit(
        self,
        x: np.ndarray,
        y: np.ndarray,
        feature_names: list[str] | None = None,
        sample_weight: np.ndarray | None = None,
    ) -> Self:
        x, y, shares = _weighty(x, y, sample_weight)
        basis, to_coefficients = _orthogonal_basis(x, shares)
        weights = basis.T @ (shares * y) / len(y)
        self.coefficients_ = to_coefficients @ weights
        residual_df = len(y) - len(weights)
        variance = np.sum(shares * (y - basis @ weights) ** 2) / residual_df if residual_df else np.nan
        errors = np.sqrt(variance / len(y) * np.sum(to_coefficients**2, axis=1))
        self.details_ = {"coefficients": _table(_terms(x, feature_names), self.coefficients_, errors, residual_df)}
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.coefficients_[0] + x @ self.coefficients_[1:]


class LinearClassifier:
    """Each class's log odds against the first class are linear in the features."""

    is_linear = True

    def __init__(self, random_state: int | None = None) -> None:
        """Nothing here is random."""

    def fit(
        self,
        x: np.ndarray,
        y: np.ndarray,
        feature_names: list[str] | None = None,
        class_names: list[str] | None = None,
        sample_weight: np.ndarray | None = None,
    ) -> Self:
        classes = int(np.max(y)) + 1
        x, y, shares = _weighty(x, y, sample_weight)
        basis, to_coefficients = _orthogonal_basis(x, shares)
        likelihood = _Likelihood(basis, np.asarray(y, dtype=int)[:, None] == np.arange(classes), shares)
        newton = likelihood.size <= MOST_NEWTON_COEFFICIENTS
        weights = likelihood.newton() if newton else likelihood.lbfgs()
        self.coefficients_ = weights.reshape(likelihood.shape) @ to_coefficients.T
        separable = likelihood.separates(weights)
        errors = np.full(self.coefficients_.shape, np.nan)
        if newton and not separable:
            covariance = likelihood.solve_hessian(weights, np.eye(likelihood.size)) / len(y)
            for row, block in enumerate(np.einsum("kikj->kij", covariance.reshape(likelihood.shape * 2))):
                errors[row] = np.sqrt(np.maximum(np.sum(to_coefficients @ block * to_coefficients, axis=1), 0))
        terms = _terms(x, feature_names)
        if len(errors) > 1:
            names = class_names or [f"class {label}" for label in range(len(errors) + 1)]
            terms = [f"{term} ({name} against {names[0]})" for name in names[1:] for term in terms]
        table = _table(terms, self.coefficients_.ravel(), errors.ravel(), None)
        self.details_ = {"coefficients": table, "separable": separable}
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return softmax(_with_first_class(self.coefficients_[:, 0] + x @ self.coefficients_[:, 1:].T), axis=1)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.predict_proba(x).argmax(axis=1)


class _Likelihood:
    """The mean cross-entropy as a function of the weights: for each class but the first, one a column of `basis`."""

    def __init__(self, basis: np.ndarray, is_class: np.ndarray, shares: np.ndarray) -> None:
        self.basis, self.is_class, self.shares = basis, is_class, shares
        self.shape = (self.is_class.shape[1] - 1, basis.shape[1])
        self.size = self.shape[0] * self.shape[1]

    def log_probabilities(self, weights: np.ndarray) -> np.ndarray:
        return log_softmax(_with_first_class(self.basis @ weights.reshape(self.shape).T), axis=1)

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = self.log_probabilities(weights)
        residuals = (np.exp(logs) - self.is_class)[:, 1:] * self.shares[:, None]
        return -(self.shares * logs[self.is_class]).mean(), (residuals.T @ self.basis).ravel() / len(logs)

    def separates(self, weights: np.ndarray) -> bool:
        """Whether every row's own class is likelier than all others together. Then no finite weights are best."""
        return bool(self.log_probabilities(weights)[self.is_class].min() > np.log(0.5) + 1e-9)

    def solve_hessian(self, weights: np.ndarray, right_side: np.ndarray) -> np.ndarray:
        p = np.exp(self.log_probabilities(weights))[:, 1:]
        hessian = np.empty(self.shape * 2)
        for j in range(self.shape[0]):
            for k in range(j + 1):
                curvature = self.shares * p[:, j] * ((j == k) - p[:, k])
                hessian[j, :, k] = hessian[k, :, j] = (self.basis.T * curvature) @ self.basis / len(p)
        damped = hessian.reshape(self.size, self.size) + DAMPING * np.eye(self.size)
        return cho_solve(cho_factor(damped), right_side)

    def newton(self) -> np.ndarray:
        weights = np.zeros(self.size)
        loss, gradient = self.loss_and_gradient(weights)
        for _ in range(NEWTON_STEPS):
            step = self.solve_hessian(weights, gradient)
            if gradient @ step / 2 < LOSS_TOLERANCE or (loss < SEPARATED_LOSS and self.separates(weights)):
                break
            for length in 0.5 ** np.arange(40):
                new_loss, gradient = self.loss_and_gradient(weights - length * step)
                if new_loss < loss:
                    break
            else:
                break
            weights, loss = weights - length * step, new_loss
        return weights

    def lbfgs(self) -> np.ndarray:
        from scipy.optimize import minimize  # A slow import that few fits need.

        def end_if_separated(intermediate_result: Any) -> None:
            if intermediate_result.fun < SEPARATED_LOSS and self.separates(intermediate_result.x):
                raise StopIteration

        return minimize(
            self.loss_and_gradient,
            np.zeros(self.size),
            jac=True,
            method="L-BFGS-B",
            callback=end_if_separated,
            options={"maxiter": 2000, "gtol": 1e-8, "ftol": 1e-12},
        ).x


def _weighty(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that weigh anything, and their weights with a mean of 1."""
    if weights is None:
        return x, y, np.ones(len(y))
    kept = weights > 0
    return x[kept], y[kept], weights[kept] / weights[kept].mean()


def _orthogonal_basis(x: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Uncorrelated columns of weighted mean square 1, the first constant, that span the features and the intercept.

    Also the matrix that turns weights of those columns into the intercept and the features' coefficients.
    """
    varies = np.ptp(x, axis=0) > 0
    means, roots = (x * shares[:, None]).mean(axis=0), np.sqrt(shares)[:, None]
    left, singular, right = np.linalg.svd(np.where(varies, x - means, 0) * roots, full_matrices=False)
    rank = min(np.count_nonzero(singular > RANK_TOLERANCE * singular[0]), len(x) - 1)
    slopes = varies[:, None] * right[:rank].T / singular[:rank] * np.sqrt(len(x))
    to_coefficients = np.block([[np.ones(1), -means @ slopes], [np.zeros((x.shape[1], 1)), slopes]])
    return np.column_stack([np.ones(len(x)), left[:, :rank] * np.sqrt(len(x)) / roots]), to_coefficients


def _with_first_class(log_odds: np.ndarray) -> np.ndarray:
    return np.column_stack([np.zeros(len(log_odds)), log_odds])


def _terms(x: np.ndarray, feature_names: list[str] | None) -> list[str]:
    return ["(intercept)", *(feature_names or (f"x{number + 1}" for number in range(x.shape[1])))]


def _table(terms: list[str], estimates: np.ndarray, errors: np.ndarray, df: int | None) -> list[dict[str, Any]]:
    """Two-sided t tests with `df` degrees of freedom, or else Wald's z tests. What is undefined is None."""
    table = []
    for term, estimate, error in zip(terms, estimates.tolist(), errors.tolist(), strict=True):
        row = {"term": term, "estimate": estimate, "standard_error": None, "p": None}
        if error > 0:
            statistic = -abs(estimate / error)
            row |= {"standard_error": error, "p": 2 * float(ndtr(statistic) if df is None else stdtr(df, statistic))}
        table.append(row)
    return table
