"""Which model to use on one dataset, and whether with preprocessing."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairtrial.analysis.differences import Referee
from fairtrial.analysis.recommendations import clearly_cheaper, recommendation
from fairtrial.analysis.results import by_preference
from fairtrial.models.prepared import Prepared
from fairtrial.stats.choice import MOST_NAMES
from fairtrial.wording import listing, quoted

if TYPE_CHECKING:
    from fairtrial.models.results import ModelResults

LEAST_SECONDS = 1  # Shorter fits count as this long, so that the clock's noise picks no method.
# The steps that a study can turn off: those that lose a column first, as the likeliest to do harm.
STEPS = {
    "drop_unassociated": "step 8, `drop_unassociated`, dropped",
    "drop_correlated": "step 7, `drop_correlated`, dropped",
    "drop_near_constant": "step 2, `drop_near_constant`, dropped",
    "drop_repeats": "step 1, `drop_repeats`, dropped",
    "clip_outliers": "step 6, `clip_outliers`, clipped",
    "reduce_skew": "step 5, `reduce_skew`, took logarithms of",
    "fill_missing": "step 4, `fill_missing`, filled",
}


def chosen_variants(scores: pd.DataFrame) -> pd.DataFrame:
    """Each trial chooses off or on by its own validation rows. Pooled, these would be other trials' test rows."""
    return by_preference(scores, "preprocessing").drop_duplicates(["method", "trial"])


def recommend_model(results: "ModelResults", scores: pd.DataFrame, referee: Referee) -> dict[str, Any]:
    chosen = chosen_variants(scores)
    mostly_on = (chosen["preprocessing"] == "on").groupby(chosen["method"]).mean() > 0.5
    switches = mostly_on.map({True: "on", False: "off"})

    def manner(method: str) -> str:
        if results.study.methods[method].input == "frame" or results.study.preprocessing == ["off"]:
            return ""
        return f", {'with' if mostly_on[method] else 'without'} preprocessing"

    row = recommendation(results, referee.contest(chosen), partial(_preferred, results, chosen), manner)
    row["reason"] = " ".join([row["reason"], *_harm(results, scores, referee)])
    return {"dataset": scores["dataset"].iloc[0], "preprocessing": switches.get(row["method"], "")} | row


def _preferred(results: "ModelResults", chosen: pd.DataFrame, leader: str) -> list[str]:
    """The built-in linear models, then the leader's own kind on fewer columns, then those that are far quicker."""
    methods, own = results.study.methods, results.study.methods[leader]
    names = sorted(methods, key=lambda name: (name != leader, name))
    linear = [name for name in names if (methods[name].use or name) in ("linear", "ridge")]
    alike = [name for name in names if (methods[name].use or name) == (own.use or leader)]
    leaner = [name for name in alike if set(methods[name].drop) > set(own.drop)]
    if leader in linear:
        return leaner
    seconds = chosen.groupby("method")["tuning_seconds"].mean().clip(lower=LEAST_SECONDS)
    return [*linear, *leaner, *clearly_cheaper(seconds, leader)]


def _harm(results: "ModelResults", scores: pd.DataFrame, referee: Referee) -> Iterator[str]:
    if scores["preprocessing"].nunique() < 2:
        return
    contest = referee.contest_of_variants(scores)
    methods = [name for name in results.methods if results.study.methods[name].input != "frame"]
    judged = contest.judge_pairs([(f"{method} on", f"{method} off") for method in methods])
    lost = {
        method: abs(gap.mean)
        for method, (gap, judgement) in zip(methods, judged, strict=True)
        if judgement.verdict == "worse" and abs(gap.mean) > contest.margin_of(f"{method} on", f"{method} off")
    }
    if lost:
        size = f"by {'up to ' * (len(lost) > 1)}{contest.measure.text(max(lost.values()))}"
        steps = "; ".join(_steps_taken(results, scores["dataset"].iloc[0]))
        yield f"Preprocessing hurt {listing(lost, MOST_NAMES)}, {size}{': ' * bool(steps)}{steps}."


def _steps_taken(results: "ModelResults", dataset: str) -> Iterator[str]:
    """What the steps did in any trial, with the columns that they touched most often first."""
    touched: dict[str, Counter[str]] = defaultdict(Counter)
    for path in results.files.datasets[dataset].prepared["on"]:
        for entry in Prepared.load(Path(path)).record:
            touched[entry["step"]].update(entry["features"])
    for step in (step for step in STEPS if step in touched):
        columns = listing((quoted(name) for name, _ in touched[step].most_common()), MOST_NAMES)
        yield f"{STEPS[step]} {columns or 'rows'}"
