"""The page's section on whether preprocessing mattered, and on what it did."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import pandas as pd

from fairtrial.models.results import ModelResults
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Bullets, Cell, Section, Table, Text
from fairtrial.report.standings import once_a_study
from fairtrial.stats.choice import MOST_NAMES
from fairtrial.store.archive import read_meta
from fairtrial.wording import count, listing

EFFECTS = {"better": "helped", "worse": "hurt", "equivalent": "did not matter", "undecided": "undecided"}
# The steps that only preprocessing takes, those that lose a column first.
ACTIONS = {
    "drop_unassociated": "Dropped, as unrelated to the target",
    "drop_correlated": "Dropped, as nearly a copy of another",
    "drop_near_constant": "Dropped, as nearly constant",
    "drop_repeats": "Dropped repeated training rows",
    "clip_outliers": "Pulled outliers back",
    "reduce_skew": "Took the logarithm",
    "fill_missing": "Filled missing cells",
}
EFFECT_COLUMNS = ["dataset", "method", "measure", "off", "on", "difference", "low", "high", "verdict"]
MOST_OPEN_ROWS = 12
MOST_COLUMNS = 40  # that are named in one row


@once_a_study
def effects(results: ModelResults) -> pd.DataFrame:
    """Each method's verdict with preprocessing against without. One dataset's verdicts are adjusted together."""
    methods = [name for name in results.methods if results.study.methods[name].input != "frame"]
    rows = []
    for dataset, scores in results.analysis.scores.groupby("dataset"):
        if scores["preprocessing"].nunique() < 2 or not methods:
            continue
        contest = results.analysis.referee.contest_of_variants(scores)
        pairs = [(f"{method} on", f"{method} off") for method in methods]
        for method, (on, off), (gap, judged) in zip(methods, pairs, contest.judge_pairs(pairs), strict=True):
            means = contest.scores[off].mean(), contest.scores[on].mean()
            rows.append((dataset, method, contest.measure, *means, gap.mean, judged.low, judged.high, judged.verdict))
    return pd.DataFrame(rows, columns=EFFECT_COLUMNS)


def harm(results: ModelResults, dataset: str) -> Iterator[str]:
    table = effects(results)
    if hurt := table.loc[(table["dataset"] == dataset) & (table["verdict"] == "worse"), "method"].tolist():
        yield f"Preprocessing hurt {listing(hurt, MOST_NAMES)} here."


def section(results: ModelResults, figures: list[Block]) -> Section:
    table, variants = effects(results), results.study.preprocessing
    if len(table):
        blocks: list[Block] = [*_summary(table), _folded_if_long(_verdicts(table), "Each verdict"), *figures]
    elif len(variants) == 1:
        only = "with" if variants == ["on"] else "without"
        blocks = [Text(f"Not tested: this study ran only {only} it. “preprocessing: [off, on]” tries both.")]
    else:
        blocks = [Text("No: every method takes the table as it was read.")]
    if "on" in variants:
        blocks.append(Section("What did it do?", list(_changes(results))))
    return Section("Did preprocessing matter?", blocks, label="Preprocessing", leads=len(table) > 0)


def _summary(table: pd.DataFrame) -> Iterator[Block]:
    counts = Counter(table["verdict"])
    if counts["better"] or counts["worse"]:
        opening = "Yes."
    else:
        opening = "Not that the data can show." if counts["undecided"] else "No."
    words = {verdict: f"it {effect}" for verdict, effect in EFFECTS.items()} | {"undecided": "the data cannot tell"}
    tally = listing(f"{words[verdict]} in {counts[verdict]}" for verdict in words if counts[verdict])
    yield Text(f"{opening} Each method ran with it and without. Of {count(len(table), 'such pair')}, {tally}.")
    decided = table[table["verdict"].isin(["better", "worse"])].groupby(["dataset", "verdict"])["method"]
    if sentences := [f"On {dataset} it {EFFECTS[verdict]} {listing(own)}." for (dataset, verdict), own in decided]:
        yield Bullets(sentences)


def _verdicts(table: pd.DataFrame) -> Table:
    def figure(field: str, signed: bool = False) -> show.Column:
        return lambda row: show.figure(field, lambda value: row.measure.text(value, signed))(row)

    columns = {
        "Dataset": show.words("dataset", "name"),
        "Method": show.method(),
        "Preprocessing": lambda row: Cell(EFFECTS[row.verdict], f"verdict {row.verdict}"),
        "Measure": lambda row: Cell(row.measure.short),
        "Without": figure("off"),
        "With": figure("on"),
        "Change": figure("difference", signed=True),
        "Interval": lambda row: show.interval(lambda end: row.measure.text(end, signed=True))(row),
    }
    note = "“Did not matter” means that any change is within the margin. Intervals allow for the number of methods."
    return show.table("Test scores without and with preprocessing", table, columns, note)


def _changes(results: ModelResults) -> Iterator[Block]:
    rows, untouched = [], []
    for dataset in results.datasets:
        paths = results.files.datasets[dataset].prepared.get("on", [])
        entries = [entry for path in paths for entry in read_meta(Path(path))["record"] if entry["step"] in ACTIONS]
        splits = Counter((entry["step"], column) for entry in entries for column in entry["features"] or [""])
        untouched += [dataset] * (bool(paths) and not splits)
        for step in ACTIONS:
            if own := {column: times for (name, column), times in splits.most_common() if name == step}:
                rows.append((dataset, step, _by_frequency(own, len(paths))))
    if untouched:
        yield Text(f"It changed nothing in {listing(untouched)}.")
    if rows:
        columns = {
            "Dataset": show.words("dataset", "name"),
            "What": lambda row: Cell(ACTIONS[row.step]),
            "Which columns, and in how many splits": show.words("columns", "setting"),
            "Key": show.words("step"),
        }
        frame = pd.DataFrame(rows, columns=["dataset", "step", "columns"])
        note = "Each split learns from its own training rows. To turn a step off, set its key to false under “steps”."
        yield _folded_if_long(show.table("What preprocessing did to which columns", frame, columns, note), "By dataset")


def _by_frequency(splits: dict[str, int], of: int) -> str:
    """Such as "a and b (5 of 5); c (2 of 5)". The columns come in that order."""
    alike = groupby(list(splits)[:MOST_COLUMNS], splits.__getitem__)
    parts = [f"{listing(columns, MOST_COLUMNS)} ({times} of {of})".strip() for times, columns in alike]
    return "; ".join(parts + [f"{len(splits) - MOST_COLUMNS:,} others"] * (len(splits) > MOST_COLUMNS))


def _folded_if_long(table: Table, title: str) -> Block:
    rows = len(table.rows)
    return table if rows <= MOST_OPEN_ROWS else Section(title, [table], folded=True, aside=count(rows, "row"))
