"""A penalised linear model and a random forest, both scikit-learn's, under one set of params for either task."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from fairtrial.errors import NEAR_MISS, nearest_hint


def ridge_regressor(alpha: float = 1.0) -> Ridge:
    return Ridge(_penalty(alpha))


def ridge_classifier(alpha: float = 1.0) -> LogisticRegression:
    model = LogisticRegression(max_iter=2000)
    if "alpha" in model.get_params():  # from scikit-learn 1.10, which deprecates C
        return model.set_params(alpha=_penalty(alpha))
    return model.set_params(C=1 / _penalty(alpha))


def forest_regressor(**params: Any) -> RandomForestRegressor:
    return _forest(RandomForestRegressor(), params)


def forest_classifier(**params: Any) -> RandomForestClassifier:
    return _forest(RandomForestClassifier(), params)


def _penalty(alpha: Any) -> float:
    if isinstance(alpha, bool) or not isinstance(alpha, int | float) or alpha <= 0:
        raise ValueError(f"alpha must be a number above 0, not {alpha!r}. `linear` has no penalty.")
    return alpha


def _forest(forest: BaseEstimator, params: dict[str, Any]) -> Any:
    for name in params.keys() - (known := forest.get_params()).keys():
        raise ValueError(f"it takes no param '{name}'. {nearest_hint(name, known, NEAR_MISS)}".strip())
    # A space draws both, and scikit-learn refuses a share of rows without the bootstrap.
    return forest.set_params(**params | ({} if params.get("bootstrap", True) else {"max_samples": None}))
