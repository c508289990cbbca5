"""Verdicts and a recommendation on one dataset, from results that were made elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from fairtrial.analysis.prediction_table import Predictions
from fairtrial.errors import UserError
from fairtrial.stats.choice import Choice, choose
from fairtrial.stats.comparisons import differences, pairs_to_compare
from fairtrial.stats.estimate import Estimate, corrected_t, judge
from fairtrial.stats.evidence import from_predictions
from fairtrial.stats.metrics import Measure
from fairtrial.stats.row_test import Design
from fairtrial.wording import listed

OPPOSITE = {"better": "worse", "worse": "better"}


@dataclass(frozen=True)
class Verdicts:
    measure: Measure  # with the margin that was used
    means: dict[str, float]  # the best first; NaN for a method that lacks a score
    pairs: pd.DataFrame
    choice: Choice
    notes: list[str]


def of_folds(scores: pd.DataFrame, test_share: float, measure: Measure) -> Verdicts:
    """`scores` has a row a fold and a column a method."""
    if len(scores.columns) < 2:
        raise UserError(f"There is one method, {listed(list(scores))}, so there is nothing to compare.")
    overlap, constant = test_share / (1 - test_share), scores.nunique() == 1

    def difference(a: str, b: str) -> Estimate:
        if scores[[a, b]].isna().any(axis=None):
            return Estimate(np.nan)
        gaps = differences(scores[a].to_numpy(), scores[b].to_numpy())
        # One fit on one test set, written down several times, is still one measurement.
        return corrected_t(gaps[:1] if constant[a] and constant[b] else gaps, overlap)

    found = _judged(scores.mean(skipna=False).to_dict(), difference, measure)
    if constant.sum() > 1:
        cause = "One fold gives" if len(scores) == 1 else "Scores that are the same in every fold give"
        found.notes.append(f"{cause} no measure of uncertainty. Held-out predictions would: see --truth.")
    if (found.pairs["low"] == found.pairs["high"]).any():
        found.notes.append("A difference is the same in every fold, so its interval has no width. Are scores rounded?")
    return found


def of_predictions(predictions: Predictions, margin: float | None) -> Verdicts:
    metric = predictions.metric
    trials = {name: [scored] for name, scored in predictions.methods.items()}
    test = from_predictions(metric, trials, Design("fixed", clusters=predictions.groups))
    margin = metric.default_margin if margin is None else margin
    measure = Measure(metric.name, metric.label, metric.higher_is_better, metric.relative, margin)
    return _judged({name: float(score[0]) for name, score in test.scores.items()}, test.difference, measure)


def _judged(means: dict[str, float], difference: Callable[[str, str], Estimate], measure: Measure) -> Verdicts:
    scored = {name: mean for name, mean in means.items() if np.isfinite(mean)}
    if not scored:
        raise UserError("Every method lacks a score or a prediction somewhere. Fill the gaps, or delete those rows.")
    lacking = sorted(means.keys() - scored.keys())
    difference = cache(difference)

    def margin(a: str, b: str) -> float:
        return measure.margin * ((abs(means[a]) + abs(means[b])) / 2 if measure.relative else 1)

    pairs = pairs_to_compare(means, None, "all")
    estimates = [difference(a, b) for a, b in pairs]
    judgements = judge(estimates, [margin(a, b) for a, b in pairs], measure.sign)
    rows = [
        {
            "a": a,
            "b": b,
            "difference": estimate.mean,
            "low": estimate.low,
            "high": estimate.high,
            "p": estimate.p,
            "p_holm": judgement.p_holm,
            "verdict": judgement.verdict,
            "low_adjusted": judgement.low,
            "high_adjusted": judgement.high,
            "detectable": judgement.detectable,
            "margin": margin(a, b),
        }
        for (a, b), estimate, judgement in zip(pairs, estimates, judgements, strict=True)
    ]
    verdicts = {pair: judgement.verdict for pair, judgement in zip(pairs, judgements, strict=True)}
    verdicts |= {(b, a): OPPOSITE.get(verdict, verdict) for (a, b), verdict in verdicts.items()}
    ordered = sorted(scored, key=lambda name: (-measure.sign * scored[name], name))
    choice = choose(scored, difference, margin(ordered[0], ordered[0]), measure.sign, lambda a, b: verdicts[a, b])
    notes = [f"No verdict on {listed(lacking)}: a score or a prediction is missing."] * bool(lacking)
    in_order = {name: scored.get(name, np.nan) for name in ordered + lacking}
    return Verdicts(measure, in_order, pd.DataFrame(rows), choice, notes)
