"""Other names of the boosters' parameters, mostly scikit-learn's, each with the library's main name."""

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
