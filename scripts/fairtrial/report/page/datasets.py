"""The page's section on each dataset."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from fairtrial.analysis.measure import MEASURES
from fairtrial.analysis.scores import cell_columns
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.wording import capital, count, listing, number, p_value, score
from fairtrial.data.prepared import Prepared
from fairtrial.report.figure import Figure
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Bullets, Cell, Section, Text
from fairtrial.report.page.cells import best_first, is_small, rows_like, variant_title
from fairtrial.report.page.verdicts import cell_blocks
from fairtrial.runs.results import StudyResults

MOST_OPEN = 2  # with more datasets, each is folded away
MOST_COEFFICIENTS = 500


def dataset_sections(results: StudyResults, analysis: Analysis, figures: list[Figure]) -> list[Block]:
    sections: list[Block] = []
    for _, facts in analysis.audit.iterrows():
        name = facts["dataset"]
        own = [figure for figure in figures if figure.dataset == name]
        blocks = list(_description(results, facts))
        for _, summary in rows_like(analysis.summary, facts, ["dataset"]).groupby(cell_columns(results)):
            title = capital(variant_title(summary.iloc[0]))
            blocks.append(Section(title, list(_variant(results, analysis, summary, own))))
        blocks.append(Section("The data", show.galleries(figure for figure in own if figure.variant is None)))
        size = f"{facts['task']}, {count(facts['rows'], 'row')}, {count(facts['features'], 'feature')}"
        sections.append(Section(name, blocks, folded=len(analysis.audit) > MOST_OPEN, aside=size, style="dataset"))
    return sections


def _description(results: StudyResults, facts: pd.Series) -> Iterator[Block]:
    dataset = results.dataset(facts["dataset"])
    classes = f" ({count(len(dataset.classes), 'class', 'classes')})" if dataset.classes else ""
    sizes = [f"{facts[f'{part}_rows']:,.0f} {part}" for part in ("training", "validation", "test")]
    splits = "All trials share one split, with" if facts["fixed_split"] else "A split has about"
    target = f"The target is '{dataset.target_name}'{classes}."
    if results.study.kind == "optimisers" and dataset.outputs is not None:
        target = f"The network fits the file's {count(dataset.outputs.shape[1], 'output')}."
    yield Text(f"{target} {splits} {listing(sizes)} rows.")
    left_out = [f"Column '{column}' is left out: {reason.rstrip('.')}." for column, reason in dataset.left_out.items()]
    if notes := [*dataset.notes, *left_out]:
        yield Section("How the data was read", [Bullets(notes)], folded=len(notes) > 6)


def _variant(
    results: StudyResults, analysis: Analysis, summary: pd.DataFrame, figures: list[Figure]
) -> Iterator[Block]:
    first, cell = summary.iloc[0], cell_columns(results)
    if not is_small(results, analysis):  # else the leaderboard has them
        yield from cell_blocks(results, analysis, summary)
    yield from show.galleries(figure for figure in figures if figure.variant == first[cell[-1]])
    scores, settings = rows_like(analysis.scores, first, cell), rows_like(analysis.settings, first, cell)
    if results.study.kind == "models" or (settings["setting"] != "").any():
        tables = [_settings(results, settings, first), *_tuning(rows_like(analysis.tuning, first, cell))]
        yield Section("Settings tried", tables, folded=True, aside=str(len(settings)))
    if results.study.kind == "models":
        for method in best_first(summary)["method"]:
            yield from _coefficients(results, scores[(scores["method"] == method) & (scores["status"] == "ok")])
        yield _preprocessing(results.prepared_paths[first["dataset"]][first["preprocessing"]])


def _settings(results: StudyResults, settings: pd.DataFrame, first: pd.Series) -> Block:
    measure = MEASURES[first["measure"]]
    columns = {"Method": show.method(), "Setting": lambda row: Cell(row.setting.replace(",", ", "))}
    columns["Chosen"] = lambda row: Cell(f"{row.selected} of {row.trials}", "number")
    if results.study.kind == "models":
        runs = rows_like(results.runs, first, cell_columns(results)).sort_values("trial")
        paths = runs[runs["status"] == "ok"].groupby(["method", "setting"])["path"].first()
        details = {key: results.run(path).details for key, path in paths.items()}

        def detail(key: str) -> show.Column:
            return lambda row: Cell(str(details.get((row.method, row.setting), {}).get(key, "")), "number")

        columns |= {"Iterations": show.whole("best_iteration"), "Width": detail("width")}
        columns |= {
            "Parameters": detail("parameters"),
            "Validation loss": show.figure("validation", partial(number, digits=4)),
        }
        loss = "RMSE in the target's unit" if first["task"] == "regression" else "cross-entropy in nats"
        note = f"The loss is {loss}. Width and parameters, where given, are those of the first split."
    else:
        columns |= {"Best epoch": show.figure("best_epoch"), "Validation error": show.figure("validation")}
        note = ""
    columns |= {measure.label.replace("test", "Test"): show.figure("score", partial(score, measure=measure))}
    note = f"Each trial chooses on validation data alone. {note}"
    return show.table("Means over trials", settings, columns | {"Not ok": show.faults()}, note)


def _tuning(tuning: pd.DataFrame) -> Iterator[Block]:
    if not len(tuning) or tuning["settings_tried"].max() == 1:
        return
    measure, tried = MEASURES[tuning["measure"].iloc[0]], range(1, tuning["settings_tried"].max() + 1)
    rows = [
        [show.method_cell(method), *(Cell(score(value, measure), "number") for value in own["score"])]
        + [Cell("")] * (len(tried) - len(own))
        for method, own in tuning.groupby("method")
    ]
    caption = f"Expected {measure.label}, by the number of settings tried"
    note = "Validation data picks among that many settings, drawn at random from the grid."
    yield show.Table(caption, [Cell("Method"), *(Cell(str(size), "number") for size in tried)], rows, note)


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


def _preprocessing(paths: list[str]) -> Section:
    steps = [entry["text"] for entry in Prepared.load(Path(paths[0])).record]
    blocks: list[Block] = [Bullets(steps)] if steps else []
    lead = "On split 0; each split learns from its own training rows."
    blocks.insert(0, Text(lead if steps else "On split 0, nothing but the standardising that every run gets."))
    return Section("What preprocessing did", blocks, folded=True, aside=count(len(steps), "change"))
