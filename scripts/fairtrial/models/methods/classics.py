"""A penalised linear model and a random forest, both scikit-learn's, under one set of params for either task."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge

from fairtrial.errors import NEAR_MISS, nearest_hint
from fairtrial.models.methods.params import number
from fairtrial.tables.features import mean_and_deviation

NUMBERS_SCALE = 0.3  # So a number is penalised about as much as a level or a word is.


class ClippedRidge:
    """For messy tables. Numbers are standardised and clipped, so that no outlier swamps a fit or a prediction.

    Levels stay 0 or 1, so that a rare one is shrunk the most. The terms of text, after the named columns, stay too.
    """

    is_linear = takes_raw_inputs = True

    def __init__(self, model: Any, clip: float) -> None:
        self.model, self.clip = model, clip

    def fit(self, x: Any, y: np.ndarray, feature_names: Sequence[str], sample_weight: Any = None) -> Self:
        named = _dense(x[:, : len(feature_names)])
        # A missing level has become the level's share, so a column of levels has at most three values.
        are_levels = [own[0] == 0 and own[-1] == 1 and len(own) <= 3 for own in map(np.unique, named.T)]
        self.numbers_ = np.flatnonzero(np.logical_not(are_levels))
        self.others_ = np.setdiff1d(np.arange(x.shape[1]), self.numbers_)
        self.scales_ = np.array([mean_and_deviation(named[:, place]) for place in self.numbers_]).reshape(-1, 2).T
        self.model.fit(self._inputs(x), y, sample_weight=sample_weight)
        return self

    def predict(self, x: Any) -> np.ndarray:
        return self.model.predict(self._inputs(x))

    def predict_proba(self, x: Any) -> np.ndarray:
        return self.model.predict_proba(self._inputs(x))

    def _inputs(self, x: Any) -> Any:
        means, deviations = self.scales_
        numbers = ((_dense(x[:, self.numbers_]) - means) / deviations).clip(-self.clip, self.clip) * NUMBERS_SCALE
        parts = [numbers, x[:, self.others_]]
        return sparse.hstack(parts, "csr") if sparse.issparse(x) else np.hstack(parts)


def _dense(x: Any) -> np.ndarray:
    return x.toarray() if sparse.issparse(x) else x


def ridge_regressor(alpha: float = 1.0, clip: float | None = None) -> Any:
    return _clipped(Ridge(_penalty(alpha)), clip)


def ridge_classifier(alpha: float = 1.0, clip: float | None = None) -> Any:
    model = LogisticRegression(max_iter=2000)
    if "alpha" in model.get_params():  # from scikit-learn 1.10, which deprecates C
        return _clipped(model.set_params(alpha=_penalty(alpha)), clip)
    return _clipped(model.set_params(C=1 / _penalty(alpha)), clip)


def _clipped(model: Any, clip: float | None) -> Any:
    return model if clip is None else ClippedRidge(model, number("clip", clip))


def forest_regressor(**params: Any) -> Any:
    from sklearn.ensemble import RandomForestRegressor  # A slow import that ridge does not need.

    return _forest(RandomForestRegressor(), params)


def forest_classifier(**params: Any) -> Any:
    from sklearn.ensemble import RandomForestClassifier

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
