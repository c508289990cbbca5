"""What to use in a model study: which models count as simpler, and which variant."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fairtrial.analysis.audit import Finding
from fairtrial.analysis.decision import OPPOSITE, Contest, Decision, clearly_cheaper
from fairtrial.analysis.results import StudyResults
from fairtrial.models.study import ModelStudy
from fairtrial.store.archive import read_meta
from fairtrial.wording import MOST_NAMES, listing, quoted

LEAST_SECONDS = 1  # Shorter fits count as this long, so that the clock's noise picks no method.
# The simplest and quickest to predict come first, and the user's own last.
BY_SIMPLICITY = ["unit-mean", "linear", "ridge", "lightgbm", "xgboost", "catboost", "mlp", "modern-mlp", "forest"]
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
    is_timeless = study.blends or study.portfolio  # Such a study is the same on every machine.
    return [*study.naive, *linear, *leaner, *([] if is_timeless else clearly_cheaper(seconds, leader))]


def as_good_as(blend: str, study: ModelStudy, weighed: Decision) -> list[str]:
    """The single methods over which its lead is within the margin, the simplest first."""

    def simplicity(name: str) -> tuple[int, int]:
        use = study.methods[name].use or name
        return BY_SIMPLICITY.index(use) if use in BY_SIMPLICITY else len(BY_SIMPLICITY), -len(study.methods[name].drop)

    pairs = [weighed.of[name, blend] for name in weighed.may_be_best if name != blend]
    return sorted((own.a for own in pairs if own.is_no_worse(weighed.measure)), key=simplicity)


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
