"""FLAML's search, with its default learners."""

import sys
from typing import Any

from flaml import AutoML
from job import JOB, for_peers, hand_in

inputs, targets, held_out = for_peers()
options: dict[str, Any] = {"task": "regression", "metric": "rmse"}
if not JOB.regression:
    options = {"task": "classification", "metric": "log_loss"}
if JOB.time:
    options["split_type"] = "time"
elif JOB.group:
    options |= {"split_type": "group", "groups": inputs[JOB.group].factorize(use_na_sentinel=False)[0]}

# LightGBM refuses names such as `Jitter:RAP`.
inputs.columns = held_out.columns = [f"x{number}" for number in range(inputs.shape[1])]
search = AutoML()
search.fit(inputs, targets, time_budget=JOB.seconds, n_jobs=1, seed=0, **options)
if missing := {"lgbm", "xgboost", "catboost", "rf", "extra_tree"} - set(search.estimator_list):
    sys.exit(f"FLAML left out {', '.join(missing)}.")
predictions = search.predict(held_out) if JOB.regression else search.predict_proba(held_out)
tried = [name for name, loss in search.best_loss_per_estimator.items() if loss < float("inf")]
hand_in(predictions, None if JOB.regression else search.classes_, method=search.best_estimator, models=tried)
