"""What to use in a model study: which models count as simpler, which variant, and what a refit would fit."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fairtrial.analysis.audit import Finding
from fairtrial.analysis.decision import OPPOSITE, Contest, Decision, clearly_cheaper
from fairtrial.analysis.results import StudyResults, best_setting, rows_like
from fairtrial.files import write_text
from fairtrial.models.choices import FILE, FORMAT
from fairtrial.models.scoring import Judge
from fairtrial.models.study import CONSTANT, ModelStudy
from fairtrial.report.sentences import no_model_helps
from fairtrial.store.archive import read_meta
from fairtrial.wording import MOST_NAMES, listing, quoted

LEAST_SECONDS = 1  # Shorter fits count as this long, so that the clock's noise picks no method.
MANNERS = {"off": "without preprocessing", "on": "with preprocessing"}
EFFECTS = {"better": "helped", "worse": "hurt", "equivalent": "did not matter", "undecided": "undecided"}
# The steps that a study can turn off: those that lose a column first, as the likeliest to do harm.
STEPS = {
    "drop_unassociated": "dropped, as unrelated to the target",
    "drop_correlated": "dropped, as nearly a copy of another",
    "drop_near_constant": "dropped, as nearly constant",
    "drop_repeats": "dropped repeated training rows",
    "clip_outliers": "pulled outliers back",
    "reduce_skew": "took the logarithm",
    "fill_missing": "filled missing cells",
}
GAINS = [
    *("dataset", "task", "method", "measure", "off", "on", "gain", "low", "high"),
    *("low_adjusted", "high_adjusted", "verdict", "not_ok"),
]


def simpler_models(study: ModelStudy, scores: pd.DataFrame, leader: str) -> list[str]:
    """`unit-mean`, the built-in linear models, the leader's own kind on fewer columns, and those far quicker."""
    methods, own = study.methods, study.methods[leader]
    names = sorted(methods, key=lambda name: (name != leader, name))
    linear = [name for name in names if (methods[name].use or name) in ("linear", "ridge")]
    alike = [name for name in names if (methods[name].use or name) == (own.use or leader)]
    leaner = [name for name in alike if set(methods[name].drop) > set(own.drop)]
    if leader in study.naive:
        return []
    if leader in linear:
        return [*study.naive, *leaner]
    seconds = scores.groupby("method")["tuning_seconds"].mean().clip(lower=LEAST_SECONDS)
    return [*study.naive, *linear, *leaner, *clearly_cheaper(seconds, leader)]


def gains_of(study: ModelStudy, scores: pd.DataFrame, contest: Contest) -> Iterator[dict[str, Any]]:
    """Rows of GAINS on one dataset, whose verdicts are adjusted together. `contest` is of both variants."""
    methods = sorted(name for name in set(scores["method"]) if study.is_preprocessed(name))
    labels, not_ok = scores.iloc[0][["dataset", "task", "measure"]].to_dict(), scores.groupby("method")["not_ok"].sum()
    for method, own in zip(methods, contest.judge([(f"{name} on", f"{name} off") for name in methods]), strict=True):
        gain = own if contest.measure.higher_is_better else own.turned()
        figures = {"off": contest.means[own.b], "on": contest.means[own.a], "gain": gain.difference}
        yield vars(gain) | labels | figures | {"method": method, "verdict": own.verdict, "not_ok": not_ok[method]}


def choose_variant(study: ModelStudy, decisions: list[Decision], effects: dict[str, str]) -> Decision:
    """Of one dataset's decisions, that without preprocessing, unless preprocessing is shown to help.

    To take whichever looks better would flatter its score, even on validation rows: those are other trials' test rows.
    """
    off, on = decisions[0], decisions[-1]
    worth = [(bool(each.method), not each.unbeaten) for each in (off, on)]
    if worth[0] != worth[1]:
        chosen = on if worth[1] > worth[0] else off
    else:
        # A method that has a score only with preprocessing has no verdict on it.
        helped = "better" in (effects.get(off.method), effects.get(on.method)) or on.method in off.left_out
        chosen = on if helped and on.measure.sign * (on.means[on.leader] - off.means[off.leader]) > 0 else off
    switch, method, effect = chosen.cell["preprocessing"], chosen.method, effects.get(chosen.method)
    is_choice = method and study.is_preprocessed(method) and study.preprocessing != ["off"]
    other = None
    if effect:
        other = (MANNERS["on"], effect) if switch == "off" else (MANNERS["off"], OPPOSITE[effect])
    return replace(chosen, title=chosen.dataset, manner=MANNERS[switch] if is_choice else "", otherwise=other)


def effect_findings(results: StudyResults, gains: pd.DataFrame) -> Iterator[Finding]:
    for (dataset, verdict), own in gains[gains["verdict"].isin(["better", "worse"])].groupby(["dataset", "verdict"]):
        size = "up to " * (len(own) > 1) + results.measure_of(own).text(own["gain"].abs().max())
        sentence = f"Preprocessing {EFFECTS[verdict]} {listing(own['method'], MOST_NAMES)}, by {size}."
        if verdict == "worse" and (taken := steps_taken(results, dataset)):
            named = {step: listing(map(quoted, filter(None, taken[step])), MOST_NAMES) for step in taken}
            steps = (f"`{step}`" + f" on {columns}" * bool(columns) for step, columns in named.items())
            sentence += f" These steps changed the data: {'; '.join(steps)}."
        yield Finding(dataset, "preprocessing", "", sentence)


def steps_taken(results: StudyResults, dataset: str) -> dict[str, dict[str, int]]:
    """For each step that did anything, the number of splits in which it touched each column, the highest first."""
    touched: dict[str, Counter[str]] = defaultdict(Counter)
    for path in results.files.datasets[dataset].prepared.get("on", []):
        for entry in read_meta(Path(path))["record"]:
            touched[entry["step"]].update(entry["features"] or [""])
    return {step: dict(touched[step].most_common()) for step in STEPS if step in touched}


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
