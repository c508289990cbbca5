"""A model study's work, as tasks name it. Each imports what it needs, so that planning stays quick."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairtrial.config.data_settings import StepSettings
    from fairtrial.data.dataset import Dataset
    from fairtrial.data.splitters import Split
    from fairtrial.studies.models.prepared import Prepared
    from fairtrial.studies.models.settings import SmoothingSettings
    from fairtrial.studies.training import Training


def prepare_rows(
    dataset: "Dataset", split: "Split", steps: "StepSettings | None", drop: Sequence[str] = ()
) -> "Prepared":
    from fairtrial.studies.models.prepared import prepare

    return prepare(dataset, split, steps, drop)


def prepare_frame(dataset: "Dataset", split: "Split", drop: Sequence[str] = ()) -> "Prepared":
    from fairtrial.studies.models.prepared import as_read

    return as_read(dataset, split, drop)


def fit_model(path: Path, smoothing: "SmoothingSettings", coding: str) -> "Training":
    from fairtrial.studies.models.fit import run_fit
    from fairtrial.studies.models.prepared import Prepared
    from fairtrial.studies.training import Training

    data = Prepared.load(path)
    return Training(data.task, lambda model, params, seed, _: run_fit(model, params, data, smoothing, coding, seed))
