"""What a model study's audit learns from its runs: scores too good to be true, and methods that were held back."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairtrial.analysis.audit import MANY_REPEATS
from fairtrial.analysis.leaks import columns_behind
from fairtrial.analysis.study import Analysis
from fairtrial.models.prepared import columns_named
from fairtrial.wording import listing, quoted

if TYPE_CHECKING:
    from fairtrial.models.results import ModelResults

NEAR_PERFECT = 0.995  # R² or AUC
Finding = tuple[str, str, str, str]  # dataset, kind, column, sentence


def findings_in_runs(results: "ModelResults", analysis: Analysis) -> Iterator[Finding]:
    study, named = results.study, set(analysis.audit_findings.query("kind == 'leak'")["dataset"])
    best = analysis.scores.groupby([*results.cell, "method"])["test_score"].mean().groupby("dataset").max()
    for facts in analysis.audit.itertuples():
        name = facts.dataset
        if best[name] >= NEAR_PERFECT and name not in named:
            columns = columns_behind(results.dataset(name))
            score = f"{'R²' if facts.task == 'regression' else 'AUC'} {best[name]:.3f}"
            advice = "If that is not known at the time of a prediction, it is a leak: leave it out with --drop."
            yield (
                name,
                "near-perfect",
                ", ".join(columns),
                f"The best score is near-perfect ({score}), and rests on {listing(map(quoted, columns))}. {advice}",
            )
        drops_all = "on" in study.preprocessing and study.steps.drop_repeats and not study.steps.spare_natural_repeats
        if drops_all and facts.natural_repeats >= MANY_REPEATS * facts.rows:
            sentence = "Preprocessing dropped rows that repeat by nature, which erases how often each outcome occurs."
            yield name, "dropped repeats", "", f"{sentence} `steps: {{spare_natural_repeats: true}}` keeps them."
        yield from _unstopped_boosters(results, name)
    for method, settings in study.methods.items():
        for column in settings.drop:
            if not any(columns_named(results.dataset(name), [column]) for name in results.datasets):
                yield results.datasets[0], "idle", column, f"`drop` of {method} names '{column}', which no dataset has."


def _unstopped_boosters(results: "ModelResults", dataset: str) -> Iterator[Finding]:
    runs = results.runs_of(dataset).query("status == 'ok'")
    if runs["best_iteration"].isna().all():
        return
    for name, path in runs.groupby("method")["path"].first().items():
        if results.run(path).details.get("no_early_stopping"):
            yield (
                dataset,
                "no early stopping",
                "",
                f"{name} is a booster that runs a fixed number of rounds, while other methods stop at their best. "
                "That can make it look worse than it is. Use the built-in lightgbm, xgboost or catboost.",
            )
