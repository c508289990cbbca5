"""AutoGluon's default preset, or `best` if there is a time limit."""

import sys
from typing import Any

from autogluon.tabular import TabularPredictor
from job import JOB, for_peers, hand_in

FAMILIES = "LightGBM", "CatBoost", "XGBoost", "RandomForest", "ExtraTrees", "NeuralNetFastAI", "NeuralNetTorch"

inputs, targets, held_out = for_peers()
options: dict[str, Any] = {}
if JOB.time or JOB.group:
    options["validation_structure"] = {"time_on": JOB.time} if JOB.time else {"group_on": JOB.group}
if JOB.seconds:
    # In minutes on one core, stacking and its trial run would take the time of the first layer's models.
    options |= {"presets": "best", "time_limit": JOB.seconds, "dynamic_stacking": False, "num_stack_levels": 0}
    options["ag_args_ensemble"] = {"fold_fitting_strategy": "sequential_local"}
elif JOB.time:
    # The latest rows validate, so without this the model would never learn from them.
    options |= {"refit_full": "best", "set_best_to_refit_full": True}

kind = "regression" if JOB.regression else "binary" if targets.nunique() == 2 else "multiclass"
predictor = TabularPredictor(JOB.target, kind, "rmse" if JOB.regression else "log_loss", path="models")
predictor.fit(inputs.join(targets), num_cpus=1, num_gpus=0, **options)

models = predictor.model_names()
failed = [row.model for row in predictor.model_failures().itertuples() if row.exc_type != "TimeLimitExceeded"]
if not JOB.seconds:
    failed += [family for family in FAMILIES if not any(model.startswith(family) for model in models)]
if failed:
    sys.exit(f"AutoGluon skipped {', '.join(failed)}.")
predictions = predictor.predict(held_out) if JOB.regression else predictor.predict_proba(held_out)
hand_in(predictions, None if JOB.regression else predictions.columns, method=predictor.model_best, models=models)
