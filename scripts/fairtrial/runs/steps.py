"""What each job computes, in a worker. This file's logic is in every run's key, so it only passes things on.

Imports are local, so that a worker loads no more than its jobs need.
"""

import random
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from fairtrial.data.dataset import Dataset
from fairtrial.protocols.outcome import Outcome


def read_dataset(reader: str, arguments: dict[str, Any]) -> Dataset:
    return resolve_name(reader)(**arguments)


def split_dataset(dataset: str, settings: dict[str, Any], seed: int, trial: int) -> Any:
    from fairtrial.config.fit_settings import SplitSettings
    from fairtrial.data.splits import make_split

    return make_split(Dataset.load(Path(dataset)), SplitSettings(**settings), seed, trial)


def prepare_for_models(dataset: str, split: str, steps: dict[str, Any] | None) -> Any:
    from fairtrial.config.fit_settings import StepSettings
    from fairtrial.data.preprocess import prepare
    from fairtrial.data.splits import Split

    settings = None if steps is None else StepSettings(**steps)
    return prepare(Dataset.load(Path(dataset)), Split.load(Path(split)), settings)


def prepare_for_optimisers(dataset: str, split: str) -> Any:
    from fairtrial.data.splits import Split
    from fairtrial.data.trial_data import encode

    return encode(Dataset.load(Path(dataset)), Split.load(Path(split)))


def fit_model(model_class: type, prepared: Any, recipe: dict[str, Any], _: None) -> Outcome:
    from fairtrial.config.fit_settings import SmoothingSettings
    from fairtrial.protocols.fit import run_fit

    protocol = recipe["protocol"]
    smoothing = SmoothingSettings(**protocol["smoothing"])
    return run_fit(model_class, recipe["params"], prepared, smoothing, protocol["coding"], _seeded(recipe["seed"]))


def run_optimiser(optimiser_class: type, data: Any, recipe: dict[str, Any], epoch_cap: int | None) -> Outcome:
    from fairtrial.protocols.trial import run_trial

    return run_trial(optimiser_class, *_trial_arguments(data, recipe), epoch_cap)


def run_pilot(optimiser_class: type, data: Any, recipe: dict[str, Any], _: None) -> Outcome:
    from fairtrial.protocols.budget import find_epoch_cap

    return Outcome(figures={"epoch_cap": find_epoch_cap(optimiser_class, *_trial_arguments(data, recipe))})


def _trial_arguments(data: Any, recipe: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any, int]:
    from fairtrial.config.trial_settings import TrialSettings

    protocol = recipe["protocol"]
    settings = TrialSettings(**protocol["settings"])
    return recipe["params"], data, protocol["hidden"], protocol["output"], settings, _seeded(recipe["seed"])


def _seeded(seed: int) -> int:
    """Also seed the global generators, so that a plug-in that draws from them is repeatable all the same."""
    random.seed(seed)
    np.random.seed(seed)
    return seed
