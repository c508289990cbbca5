"""Choices on the other folds: a run without validation rows is completed from the same setting's other runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fairtrial.models.stopping import best_iteration, cross_entropy, rmse
from fairtrial.store.layout import Run

_OF_THE_RUN_ALONE = ("stages", "staged_prediction")


def round_of(run: Run) -> int | None:
    """The round of folds whose other runs choose for it. None if validation rows have chosen."""
    return run.recipe.get("split", {}).get("round")


def completed(run: Run, of_its_setting: Sequence[Run]) -> Run:
    """As if the other folds of its round had been its validation rows. None of them has a row of its own."""
    if run.status != "ok" or round_of(run) is None:
        return run
    others = [other for other in of_its_setting if round_of(other) == round_of(run) and other.key != run.key]
    others = sorted((other for other in others if other.status == "ok"), key=lambda other: other.labels["trial"])
    if not others:
        return replace(run, status="failed", message="No other fold of this setting is ok, to choose on.", arrays={})
    stage = best_iteration(_mean_curve(others, "smooth")) if "stages" in run.arrays else None
    arrays = {name: values for name, values in run.arrays.items() if name not in _OF_THE_RUN_ALONE}
    for name in (name for name in ("rows", "truth", "weights") if f"test_{name}" in arrays):
        arrays[f"validation_{name}"] = np.concatenate([other.arrays[f"test_{name}"] for other in others])
    arrays["validation_prediction"] = np.concatenate([_prediction_at(other, stage) for other in others])
    arrays["test_prediction"] = _prediction_at(run, stage)
    loss = rmse if arrays["test_prediction"].ndim == 1 else cross_entropy
    pooled = loss(arrays["validation_truth"], arrays["validation_prediction"], arrays.get("validation_weights"))
    details, iteration = dict(run.details), int(run.arrays["stages"][_place_of(run, stage)]) if stage else None
    if iteration and (factors := details.pop("score_factors", None)):
        details["score_factor"], iteration = factors[iteration - 1], None
        del arrays["history"], arrays["smooth"]
    elif stage:
        arrays |= {name: _mean_curve(others, name) for name in ("history", "smooth")}
    figures = run.figures | {"best_iteration": iteration, "validation_loss": pooled}
    return replace(run, figures=figures, details=details, arrays=arrays)


def same_setting(path: Path) -> list[Path]:
    """The files of all trials of this run's setting, as its study's runs.csv lists them. None if that lacks it."""
    folder = path.absolute().parent.parent.parent.parent.parent
    if not (folder / "runs.csv").is_file():
        return []
    runs = pd.read_csv(folder / "runs.csv", usecols=["setting", "path"], dtype=str, keep_default_na=False)
    beside = runs[[folder / Path(own).parent == path.absolute().parent for own in runs["path"]]]
    setting = beside.loc[beside["path"].str.endswith(f"/{path.name}"), "setting"]
    return [folder / own for own in beside.loc[beside["setting"].isin(setting), "path"].unique()]


def _mean_curve(runs: Sequence[Run], name: str) -> np.ndarray:
    """A run that has stopped stays as it was."""
    curves = [run.arrays[name] for run in runs]
    iterations = np.arange(max(map(len, curves)))
    known = [(np.flatnonzero(np.isfinite(curve)), curve[np.isfinite(curve)]) for curve in curves]
    return np.mean([np.interp(iterations, *points, left=np.nan) for points in known], axis=0)


def _place_of(run: Run, stage: int) -> int:
    return int(np.abs(np.log(run.arrays["stages"] / stage)).argmin())


def _prediction_at(run: Run, stage: int | None) -> np.ndarray:
    if stage is None:
        return run.arrays["test_prediction"]
    return run.arrays["staged_prediction"][_place_of(run, stage)].copy()
