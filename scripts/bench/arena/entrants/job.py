"""What the scripts in this folder share. Each runs in an empty folder with a job.json, and needs nothing of `bench`."""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd

JOB = SimpleNamespace(**json.loads(Path("job.json").read_text()))
"""The fields of `tables.Table`, and `seconds`: the time limit, if there is one."""


def parsed(name: str) -> pd.DataFrame:
    frame = pd.read_csv(Path(JOB.folder, name), na_values=[" "], dtype=dict.fromkeys(JOB.strings, object))
    for column, form in JOB.dates.items():
        frame[column] = pd.to_datetime(frame[column], format=form, utc=True).dt.tz_localize(None)
    return frame


def for_peers() -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """The training inputs and targets, in the order of time if there is one, and the held-out inputs."""
    train = parsed("train.csv")
    if JOB.time:
        train = train.sort_values(JOB.time, kind="stable", ignore_index=True)
    return train.drop(columns=JOB.target), train[JOB.target], parsed("held-out.csv").drop(columns=JOB.target)


def hand_in(predictions: Any, classes: Any, **facts: Any) -> None:
    """`classes` names the columns of probabilities. It is None for a regression."""
    names = ["prediction"] if classes is None else list(map(str, classes))
    pd.DataFrame(predictions).to_csv("predictions.csv", header=names, index=False)
    Path("facts.json").write_text(json.dumps(facts))
