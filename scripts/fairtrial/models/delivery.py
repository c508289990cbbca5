"""What a refit of each method delivers: its members, their weights and lengths, and the threshold."""

import json
import os
from pathlib import Path
from typing import Any

import pandas as pd

from fairtrial.analysis.decision import Decision
from fairtrial.analysis.results import StudyResults, best_setting, rows_like
from fairtrial.files import write_text
from fairtrial.models.choices import FILE, FORMAT
from fairtrial.models.scoring import Judge
from fairtrial.models.study import CONSTANT
from fairtrial.report.sentences import no_model_helps


def write_choices(results: StudyResults, judges: dict[str, Judge]) -> Path:
    study, folder = results.study, results.folder
    methods = {}
    for name, method in study.trained.items():
        named = method.use or name
        if isinstance(named, str):
            use = study.built_ins.get(named, {"any": named})
        else:
            use = named.model_dump(exclude_none=True)
        methods[name] = {"use": use, "depends": method.depends}
    for name in sorted(set(results.runs["method"]) - {*study.trained, *study.blends}):  # the naive ones
        methods[name] = {"use": study.built_ins[CONSTANT], "depends": []}
    choices = {
        "format": FORMAT,
        # Plug-ins' paths start from where the workflow ran. The project may have moved since, or the folder alone.
        "ran_in": [os.path.relpath(Path.cwd(), folder.resolve()), str(Path.cwd())],
        "folder": str(folder),
        "methods": methods,
        "datasets": {
            each.dataset: _of_dataset(results, each, judges[each.dataset]) for each in results.analysis.decisions
        },
    }
    return write_text(folder / FILE, json.dumps(choices, indent=1))


def _of_dataset(results: StudyResults, decision: Decision, judge: Judge) -> dict[str, Any]:
    dataset, methods = decision.dataset, {}
    runs = results.runs_of(dataset)
    for method, own in runs.groupby("method"):
        own = rows_like(own, decision.cell, results.cell) if method == decision.method else own
        if (best := best_setting(own, ["preprocessing", "setting"])) is not None:
            members = _blend(results, best, runs) if method in results.study.blends else [_member(results, best, 1)]
            doubts = [found.finding for found in results.doubts(dataset, str(method))]
            methods[method] = {"threshold": _median(best.get("threshold", [])), "members": members, "cautions": doubts}
    return {
        "table": os.path.relpath(results.files.datasets[dataset].table, results.folder),
        "positive": judge.positive,
        "recommended": decision.method,
        "cautions": [no_model_helps(decision.unbeaten)] if decision.unbeaten else [],  # for all its methods
        "methods": methods,
    }


def _blend(results: StudyResults, ensembles: pd.DataFrame, runs: pd.DataFrame) -> list[dict[str, Any]]:
    """Each setting that any trial's ensemble holds, with its mean share."""
    held = pd.DataFrame([member for path in ensembles["path"] for member in results.run(path).details["members"]])
    shares = held.groupby(["method", "setting"])["share"].sum() / len(ensembles)
    sound = runs[(runs["status"] == "ok") & (runs["preprocessing"] == ensembles["preprocessing"].iloc[0])]
    settings = sound.groupby(["method", "setting"])
    return [_member(results, settings.get_group(key), float(share)) for key, share in shares.items()]


def _member(results: StudyResults, runs: pd.DataFrame, weight: float) -> dict[str, Any]:
    """`runs` are those of one setting. The first gives the params and the seed."""
    first, length = runs.sort_values("trial").iloc[0], _median(runs["best_iteration"])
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


def predict_seconds(results: StudyResults, decision: Decision, method: str) -> float | None:
    """CPU seconds that the method's refitted model takes for 1,000 rows, as its runs measured them."""
    return None
