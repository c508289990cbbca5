"""A model study in sentences: for the headline, and for the methods paragraph."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from fairtrial.models.ensemble import ROUNDS
from fairtrial.models.results import ModelAnalysis, ModelResults
from fairtrial.models.scoring import measure_of
from fairtrial.models.study import ModelStudy
from fairtrial.report.page.cells import MOST_CELLS, rows_like
from fairtrial.stats.choice import MOST_NAMES
from fairtrial.stats.metrics import METRICS
from fairtrial.wording import count, listing, percent

WILD_R2 = -1
UNIT_FREE = measure_of(METRICS["r2"])  # for its number format
H2_ANSWERS = {"mlp": "yes", "xgboost": "the reverse", "neither": "no difference that matters", "undecided": "undecided"}


def hypothesis_findings(analysis: ModelAnalysis) -> Iterator[str]:
    if len(analysis.h1) > MOST_CELLS:
        parts = []
        for task, rows in analysis.h1.groupby("task"):
            holds = rows["two_digit_rule"].isin(["win", "tie"]).groupby(rows["preprocessing"])
            first, *other = holds.sum()
            size = count(rows["dataset"].nunique(), f"{task} dataset")
            parts.append(f"{first} of {size}" + "".join(f" ({on} with preprocessing)" for on in other))
        where = ", and on ".join(parts)
        yield f"Does mlp do as well as xgboost? To two digits, mlp equals or beats xgboost on {where}."
    if len(analysis.h2):
        answers = (
            _h2_answer(row, analysis.h2[analysis.h2["task"] == row.task]) for row in analysis.h2_across.itertuples()
        )
        yield " ".join(["Does preprocessing help mlp more than xgboost?", *answers])


def _h2_answer(across: Any, by_dataset: pd.DataFrame) -> str:
    helped = by_dataset["helped_more"].tolist()
    if len(helped) == 1:
        return f"On {by_dataset['dataset'].iloc[0]}: {H2_ANSWERS[helped[0]]}."
    counts = listing(f"{answer} on {helped.count(key)}" for key, answer in H2_ANSWERS.items() if key in helped)
    sentence = f"Of {len(helped)} {across.task} datasets, {counts}"
    if len(helped) > MOST_CELLS and pd.notna(across.low):
        mean, low, high = (UNIT_FREE.text(gap, signed=True) for gap in (across.interaction, across.low, across.high))
        sentence += f"; mlp's mean extra gain is {mean} (95% interval {low} to {high})"
    return f"{sentence}."


def wild_scores(scores: pd.DataFrame) -> Iterator[str]:
    """R² has no lower bound, so one extrapolation can outweigh all other trials."""
    wild = scores[(scores["measure"] == "r2") & (scores["score"] < WILD_R2)].sort_values("score", kind="stable")
    if len(wild):
        worst = wild.iloc[0]
        yield (
            f"Test R² falls as low as {UNIT_FREE.text(worst['score'])} in single trials on "
            f"{listing(wild['dataset'].unique(), MOST_NAMES)} ({listing(wild['method'].unique(), MOST_NAMES)}), "
            "which can swamp a mean. Look at the medians, and for far outliers in the data."
        )


STEPS = {
    "drop_repeats": "dropped repeated training rows",
    "drop_near_constant": "dropped features whose commonest value filled {near_constant_share:.1%} of cells",
    "fill_missing": "filled missing cells with the median or commonest level",
    "reduce_skew": "took logarithms of features with skewness beyond ±{skew_limit:g}",
    "clip_outliers": "clipped values beyond both {outlier_iqrs:g} interquartile ranges "
    "and the outer {outlier_percentile:g}%",
    "drop_correlated": "dropped features correlated above {correlation_limit:g} with an earlier one",
    "drop_unassociated": "dropped features with no marginal association with the response (p > {association_p:g})",
}
CODINGS = {"integer": "coded as integers", "one-hot": "one-hot coded", "native": "handed over as categories"}
ORIGINS = {
    "ridge": "a linear or logistic regression with an L2 penalty (scikit-learn)",
    "forest": "a random forest (scikit-learn)",
    "lightgbm": "gradient-boosted trees (LightGBM)",
    "catboost": "gradient-boosted trees (CatBoost)",
    "modern-mlp": "a multilayer perceptron trained with a recipe after RealMLP (Holzmüller et al. 2024)",
}


def protocol_sentences(results: ModelResults) -> Iterator[str]:
    study = results.study
    settings = study.steps.model_dump()
    yield from _built_ins(study)
    steps = listing(text.format(**settings) for step, text in STEPS.items() if settings[step])
    if "on" in study.preprocessing and steps:
        both = (
            "Every method ran with and without preprocessing, which"
            if len(study.preprocessing) > 1
            else "Preprocessing"
        )
        yield f"{both} was learned from the training rows alone and {steps.replace('.0%', '%')}."
    yield from _inputs(study)
    if frames := [name for name, method in sorted(study.methods.items()) if method.input == "frame"]:
        yield f"None of this applied to {listing(frames)}, which got the table as it was read."
    smoothing = study.smoothing
    loss = "validation loss (RMSE or cross-entropy)"
    if smoothing.window > 1:
        narrowing = " that narrowed at the ends" if smoothing.narrowing else ""
        loss += f", smoothed by a centred {smoothing.window}-point moving average{narrowing}"
    yield f"Iterative models were scored at the iteration with the lowest {loss}."
    if smoothing.patience:
        yield f"Training ended after {count(smoothing.patience, 'iteration')} without a new minimum."
    if any(method.grid or method.ranges for method in study.methods.values()):
        chooser = "that loss" if study.metric is None else "its score on the validation rows"
        yield f"In each trial, each method's setting was chosen by {chooser}."
    if study.methods != study.trained:
        yield (
            "In each trial, the ensemble was a weighted mean of all methods' settings, chosen greedily with "
            f"replacement in up to {ROUNDS} rounds on the validation rows (Caruana et al. 2004)."
        )
    tasks = sorted(set(results.analysis.audit["task"]), reverse=True)
    scores = " or ".join(f"{results.measure_by_task[task].short} ({task})" for task in tasks)
    yield f"The score was {scores} on the test rows, with no refit."
    if "threshold" in results.runs:
        yield "Each run's threshold between two classes was chosen on its validation rows."
    if any(entry.weight for entry in study.datasets):
        yield "Where rows had weights, these counted in fitting, in the validation loss and in the score."


def _built_ins(study: ModelStudy) -> Iterator[str]:
    uses = {name: str(method.use or name) for name, method in sorted(study.trained.items())}
    if known := [f"{name} was {ORIGINS[use]}" for name, use in uses.items() if use in ORIGINS]:
        yield f"Of these methods, {'; '.join(known)}."


def _inputs(study: ModelStudy) -> Iterator[str]:
    by_coding = defaultdict(list)
    for name, method in sorted(study.trained.items()):
        if method.input != "frame":
            by_coding[CODINGS[method.coding or study.coding]].append(name)
    ways = [words + f" for {listing(names)}" * (len(by_coding) > 1) for words, names in by_coding.items()]
    if ways:
        yield f"Any categories were {'; '.join(ways)}."
        yield "Unless a method scaled its own, features and numeric responses were standardised on the training rows."


def members(results: ModelResults, recommendation: pd.Series) -> Iterator[str]:
    if recommendation["method"] not in results.study.trained:
        shares = member_shares(results, recommendation)
        yield f"It mixes {listing((f'{name} ({percent(share)})' for name, share in shares.items()), MOST_NAMES)}."


def member_shares(results: ModelResults, cell: pd.Series) -> pd.Series:
    """Each method's share of the ensemble on one dataset and variant, over the trials; the largest first."""
    own = rows_like(results.analysis.ensemble_members, cell, ["dataset", "preprocessing"])
    return (own.groupby("method")["share"].sum() / own["trial"].nunique()).sort_values(ascending=False, kind="stable")


def metric_notes(results: ModelResults) -> Iterator[str]:
    scores = results.analysis.scores.drop_duplicates("path")
    if "clipped" in scores and (clipped := scores.groupby("method")["clipped"].sum()).any():
        counts = listing(f"{number:,.0f} of {method}" for method, number in clipped.items() if number)
        yield f"The metric cannot take some predictions, which were clipped: {counts}."
    for entry in results.study.datasets:
        judge = results.judge_of(name := str(entry.name))
        matters = judge.metric.name in ("f1", "average_precision") or judge.metric.function
        if matters and entry.positive is None and judge.positive is not None:
            positive = results.dataset(name).classes[judge.positive]
            yield f"{name}: the positive class is '{positive}'. `positive` names another."
