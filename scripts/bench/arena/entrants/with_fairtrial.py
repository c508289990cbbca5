"""fairtrial's default, which is told nothing of the table but its target."""

from pathlib import Path

import pandas as pd
from job import JOB, hand_in

import fairtrial

train, held_out = (pd.read_csv(Path(JOB.folder, name)) for name in ("train.csv", "held-out.csv"))
# The peers are told the task. The target's type does that here.
train[JOB.target] = train[JOB.target].astype(float if JOB.regression else "category")
limit = {"minutes": JOB.seconds / 60} if JOB.seconds else {}
result = fairtrial.compare(train, target=JOB.target, cores=1, **limit)
model = result.refit()

inputs = held_out.drop(columns=JOB.target)
advice = result.recommendations.iloc[0].filter(["method", "measure", "expected", "expected_low", "expected_high"])
predictions = model.predict(inputs) if JOB.regression else model.predict_proba(inputs)
hand_in(predictions, None if JOB.regression else model.classes_, **advice.to_dict())
