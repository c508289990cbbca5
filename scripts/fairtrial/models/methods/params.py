"""The built-in models' parameters: their other names, and checks of their values."""

import math
from numbers import Real
from typing import Any

# Mostly scikit-learn's names, each with the library's main name.
ALIASES = {
    "xgboost": {"learning_rate": "eta", "reg_lambda": "lambda", "reg_alpha": "alpha", "min_split_loss": "gamma"},
    "lightgbm": {
        "eta": "learning_rate",
        "reg_alpha": "lambda_l1",
        "reg_lambda": "lambda_l2",
        "min_child_samples": "min_data_in_leaf",
        "min_child_weight": "min_sum_hessian_in_leaf",
        "min_split_gain": "min_gain_to_split",
        "subsample": "bagging_fraction",
        "subsample_freq": "bagging_freq",
        "colsample_bytree": "feature_fraction",
        "boosting_type": "boosting",
    },
    "catboost": {"eta": "learning_rate", "max_depth": "depth", "reg_lambda": "l2_leaf_reg", "colsample_bylevel": "rsm"},
}


def number(name: str, value: Any, zero: bool = False, below: float = math.inf) -> float:
    """`zero` says whether that is allowed."""
    if isinstance(value, bool) or not isinstance(value, Real) or not (0 < float(value) < below or (zero and not value)):
        limits = ("of at least 0" if zero else "above 0") + (f" and below {below}" if below < math.inf else "")
        raise ValueError(f"{name} must be a number {limits}, not {value!r}")
    return float(value)


def whole(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Real) or float(value) < 1 or float(value) % 1 != 0:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(float(value))
