"""refit.json: for each dataset and method, what a refit would fit. The stage `tables` writes it."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairtrial.errors import UserError
from fairtrial.files import write_text

if TYPE_CHECKING:
    from fairtrial.models.results import ModelResults

FILE, FORMAT = "refit.json", 1


def write_choices(results: "ModelResults") -> Path:
    study, folder = results.study, results.folder
    methods = {}
    for name, method in study.trained.items():
        named = method.use or name
        use = (
            study.built_ins.get(named, {"any": named})
            if isinstance(named, str)
            else named.model_dump(exclude_none=True)
        )
        methods[name] = {"use": use, "depends": method.depends}
    choices = {
        "format": FORMAT,
        # Plug-ins' paths start from where the workflow ran. The project may have moved since, or the folder alone.
        "ran_in": [os.path.relpath(Path.cwd(), folder.resolve()), str(Path.cwd())],
        "folder": str(folder),
        "methods": methods,
        "datasets": {name: _of_dataset(results, name) for name in results.datasets},
    }
    return write_text(folder / FILE, json.dumps(choices, indent=1))


def read_choices(folder: Path) -> dict[str, Any] | None:
    try:
        return json.loads((folder / FILE).read_bytes())
    except (OSError, ValueError):
        return None


def refuse_unusable(choices: dict[str, Any] | None, folder: Path) -> dict[str, Any]:
    if choices is None:
        raise UserError(
            f"{folder} has no sound {FILE}. Only a study of models has one, once this release has made its tables. "
            "Name the study's own folder, or run the study again."
        )
    if choices["format"] > FORMAT:
        raise UserError(f"{folder} was written by a later fairtrial. Upgrade this one.")
    return choices


def _of_dataset(results: "ModelResults", dataset: str) -> dict[str, Any]:
    advice = results.analysis.recommendations.set_index("dataset").loc[dataset]
    runs, positive = results.runs[results.runs["dataset"] == dataset], results.judge_of(dataset).positive
    methods = {}
    for method, own in runs.groupby("method"):
        own = own[own["preprocessing"] == advice["preprocessing"]] if method == advice["method"] else own
        if (best := _best_setting(own)) is not None:
            members = [_member(results, best, 1)] if method in results.study.trained else _blend(results, best, runs)
            methods[method] = {"threshold": _median(best.get("threshold", [])), "members": members}
    return {
        "table": os.path.relpath(results.files.datasets[dataset].table, results.folder),
        "positive": positive,
        "recommended": advice["method"],
        "methods": methods,
    }


def _best_setting(runs: pd.DataFrame) -> pd.DataFrame | None:
    """The runs of the setting with the best mean validation score, among those that are ok in every trial."""
    sound = [own for _, own in runs.groupby(["preprocessing", "setting"]) if (own["status"] == "ok").all()]
    return min(sound, key=lambda own: tuple(own[["cost", "second_cost"]].mean().fillna(np.inf)), default=None)


def _blend(results: "ModelResults", ensembles: pd.DataFrame, runs: pd.DataFrame) -> list[dict[str, Any]]:
    """Each setting that any trial's ensemble holds, with its mean share."""
    held = pd.DataFrame([member for path in ensembles["path"] for member in results.run(path).details["members"]])
    shares = held.groupby(["method", "setting"])["share"].sum() / len(ensembles)
    sound = runs[(runs["status"] == "ok") & (runs["preprocessing"] == ensembles["preprocessing"].iloc[0])]
    settings = sound.groupby(["method", "setting"])
    return [_member(results, settings.get_group(key), float(share)) for key, share in shares.items()]


def _member(results: "ModelResults", runs: pd.DataFrame, weight: float) -> dict[str, Any]:
    """`runs` are those of one setting. The first gives the params and the seed."""
    first, length = runs.sort_values("trial").iloc[0], _median(runs["best_iteration"])
    factors = [results.run(first["path"]).details.get("score_factor")]
    if factors[0] is not None:
        factors = [results.run(path).details.get("score_factor") for path in runs["path"]]
    return {key: first[key] for key in ("method", "preprocessing", "setting")} | {
        "run": first["path"],
        "weight": weight,
        "length": None if length is None else int(length + 0.5),
        "score_factor": _median(factors),
    }


def _median(values: Any) -> float | None:
    known = pd.Series(values, dtype=float).dropna()
    return float(known.median()) if len(known) else None
