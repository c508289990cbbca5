"""What the page says below a model study's scores on one dataset: settings, coefficients and the ensemble."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.models.report.words import member_shares
from fairtrial.models.results import ModelResults
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Cell, Section
from fairtrial.report.page.cells import best_first, rows_like
from fairtrial.report.page.datasets import settings_section
from fairtrial.stats.comparisons import p_value
from fairtrial.wording import number, percent

MOST_COEFFICIENTS = 500


def variant_blocks(results: ModelResults, summary: pd.DataFrame) -> Iterator[Block]:
    first = summary.iloc[0]
    yield _settings(results, first)
    scores = rows_like(results.analysis.scores, first, results.cell)
    for method in best_first(results, summary)["method"]:
        yield from _coefficients(results, scores[(scores["method"] == method) & (scores["status"] == "ok")])
    if len(results.analysis.ensemble_members) and len(shares := member_shares(results, first)):
        columns = {"Method": show.method(), "Share": show.figure("share", percent)}
        table = show.table(
            "Mean share of the ensemble", shares.reset_index(), columns, "ensemble_members.csv has each trial's."
        )
        yield Section("What the ensemble is made of", [table], folded=True)


def _settings(results: ModelResults, first: pd.Series) -> Section:
    runs = rows_like(results.runs, first, results.cell).sort_values("trial")
    paths = runs[runs["status"] == "ok"].groupby(["method", "setting"])["path"].first()
    details = {key: results.run(path).details for key, path in paths.items()}

    def detail(key: str) -> show.Column:
        return lambda row: Cell(str(details.get((row.method, row.setting), {}).get(key, "")), "number")

    columns = {"Iterations": show.whole("best_iteration"), "Width": detail("width"), "Parameters": detail("parameters")}
    note = "Width and parameters, where given, are those of the first split."
    chooser = results.measures[first["measure"]].short
    if not results.judge_of(first["dataset"]).chooses:
        loss = "RMSE in the target's unit" if first["task"] == "regression" else "cross-entropy in nats"
        chooser, note = "loss", f"The loss is {loss}. {note}"
    columns[f"Validation {chooser}"] = show.figure("validation", partial(number, digits=4))
    return settings_section(results, first, columns, note)


def _coefficients(results: StudyResults, trials: pd.DataFrame) -> Iterator[Block]:
    if not len(trials):
        return
    first = trials.iloc[0]
    details = results.run(first["path"]).details
    terms = details.get("coefficients")
    fields = ["term", "estimate", "standard_error", "p"]
    # A plug-in may use the same key for something else.
    if not (terms and isinstance(terms, list) and all(isinstance(t, dict) and set(fields) <= set(t) for t in terms)):
        return
    columns = {
        "Term": show.words("term", "name"),
        "Estimate": show.figure("estimate"),
        "Standard error": show.figure("standard_error"),
        "p": show.figure("p", p_value),
    }
    response = "standard deviations of the target" if first["task"] == "regression" else "log odds"
    note = f"In {response}, per standard deviation of the feature."
    if details.get("separable"):
        note += " The classes can be separated perfectly, so the estimates have no standard errors."
    if len(terms) > MOST_COEFFICIENTS:
        note += f" The first {MOST_COEFFICIENTS} of {len(terms):,} are shown; {first['path']} has all."
    table = show.table(
        f"Fitted on split {first['trial']}", pd.DataFrame(terms[:MOST_COEFFICIENTS])[fields], columns, note
    )
    yield Section(f"Coefficients of {first['method']}", [table], folded=True, aside=str(len(terms)))
