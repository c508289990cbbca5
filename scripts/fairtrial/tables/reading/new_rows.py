"""Rows to predict for, read by the training table's rules. No row is dropped for the values that it holds."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.formats.files import read_grid
from fairtrial.tables.formats.frames import arrow_table, name_of, with_index
from fairtrial.tables.formats.grid import Grid
from fairtrial.tables.formats.parquet import arrow_grid
from fairtrial.tables.formats.spelling import folded, tidy
from fairtrial.tables.reading.columns import Column, declared_missing
from fairtrial.tables.reading.layout import cut_out_table
from fairtrial.tables.reading.names import are_numbered
from fairtrial.tables.reading.rules import ColumnRule, Rules, apply_to_grid, matching_columns
from fairtrial.wording import count, listed, quoted

# How the training file happened to be saved. A new file may differ in these.
FILE_OPTIONS = ("sheet", "delimiter", "encoding", "header")
Read = tuple[dict[str, Column], list[str]]  # the columns by the training table's names, and notes


def rules_for(dataset: Dataset, names: Collection[str]) -> Rules:
    """For these of its features and dates. A public dataset has no rules of its own."""
    own = dataset.reading_rules or {"options": {"target": dataset.target_name, "header": True}, "columns": []}
    learned = {rule["name"]: rule for rule in own["columns"]}
    levels = dict(zip(dataset.feature_names, dataset.levels, strict=True))
    columns = [
        ColumnRule(
            name=name,
            use="feature" if name in levels else "date",
            levels=levels.get(name),
            decimal=learned.get(name, {}).get("decimal"),
            day_first=learned.get(name, {}).get("day_first"),
        )
        for name in dataset.column_order or dataset.feature_names
        if name in names
    ]
    return Rules(options=own["options"], unnamed_columns=own.get("unnamed_columns"), columns=columns)


def read_frame(frame: pd.DataFrame, rules: Rules) -> Read:
    wanted = [rule["name"] for rule in rules["columns"]]
    frame = with_index(frame, wanted)
    names = [tidy(name_of(label)) for label in frame]
    if rules["unnamed_columns"] and not all(name.isdecimal() and name != "0" for name in names):
        names = _numbered(len(names), rules)
    if not len(frame):
        raise UserError("The table has no rows.")
    folded_names = set(map(folded, wanted))
    if set(map(folded, names)) >= folded_names:  # Other columns may hold anything. If one lacks, the message lists all.
        frame = frame.iloc[:, (kept := [place for place, name in enumerate(names) if folded(name) in folded_names])]
        names = [names[place] for place in kept]
    table = arrow_table(frame.set_axis(names, axis="columns"))
    grid = replace(arrow_grid(table, table.schema), lines=np.arange(len(frame)))
    return _read(matching_columns(grid, rules["columns"], None), rules)


def read_file(path: Path, rules: Rules, given: Mapping[str, Any]) -> Read:
    """`given` has the options of `TableOptions` that replace the training file's."""
    options = rules["options"] | dict(given)
    options["missing"] = [*rules["options"].get("missing", []), *given.get("missing", [])]
    columns = [
        rule | {key: given[key] for key in ("decimal", "day_first") if key in given} for rule in rules["columns"]
    ]
    rules = rules | {"options": options, "columns": columns}  # type: ignore[assignment]
    try:
        raw, grid = _cut_out(path, rules, options)
    except UserError:
        usual = {key: given.get(key) for key in FILE_OPTIONS}
        usual["header"] = given.get("header", True if not rules["unnamed_columns"] else None)
        if all(options.get(key) == value for key, value in usual.items()):
            raise
        raw, grid = _cut_out(path, rules, options | usual)
    read, notes = _read(grid, rules)
    lines = np.concatenate([grid.lines, empty := raw.lines[_empty_records(raw, grid)]])
    order, filler = np.argsort(lines), np.full(len(empty), np.nan)
    read = {name: replace(each, values=np.concatenate([each.values, filler])[order]) for name, each in read.items()}
    if len(blank := np.flatnonzero(np.all([np.isnan(each.values) for each in read.values()], axis=0))):
        places = replace(grid, lines=lines[order]).places(blank)
        notes.append(f"Every cell that the model uses is missing on {places}. Such a row gets a prediction too.")
    return read, notes


def _cut_out(path: Path, rules: Rules, values: Mapping[str, Any]) -> tuple[Grid, Grid]:
    """The file's whole grid, and that of the wanted columns' data."""
    options = TableOptions(**values)
    raw = read_grid(path, options)
    # The target's name helps to find a sheet and its header, but new rows need not have it.
    hint = next((rule["name"] for rule in rules["columns"]), options.target)
    if raw.unit != "line" and raw.names is None and hint != options.target:
        raw = read_grid(path, options.model_copy(update={"target": hint}))
    grid = cut_out_table(raw, options.header, hint, declared_missing(options.missing))
    if rules["unnamed_columns"] and are_numbered(grid.names or []):
        grid = replace(grid, names=_numbered(len(grid.columns), rules))
    return raw, matching_columns(grid, rules["columns"], None)


def _numbered(width: int, rules: Rules) -> list[str]:
    """The names of columns that can be matched by their places alone."""
    names = [str(place + 1) for place in range(rules["unnamed_columns"] or 0)]
    if width not in (len(names), len(names) - 1):
        raise UserError(
            f"The table has {count(width, 'column')} and the training file {len(names)}. With no header there to "
            "match them by, they must be the same, with or without the target."
        )
    return names if width == len(names) else [name for name in names if name != rules["options"]["target"]]


def _empty_records(raw: Grid, data: Grid) -> np.ndarray:
    """Lines such as `,,,` below the header. pandas reads them as rows, so predictions must keep their places."""
    if raw.widths is None:
        return np.array([], int)
    filled = raw.filled().any(axis=1)
    header = raw.lines[filled & (raw.lines < data.lines[0])].max(initial=0)
    return np.flatnonzero(~filled & (raw.lines > header) & (raw.widths >= np.median(raw.widths[filled])))


def _read(grid: Grid, rules: Rules) -> Read:
    if absent := [rule["name"] for rule in rules["columns"] if rule["name"] not in (grid.names or [])]:
        raise UserError(f"The table lacks {listed(absent)}, which the training table has.")
    applied = apply_to_grid(grid, rules["columns"], TableOptions(**rules["options"]), skip_totals=False)
    for fault in applied.date_faults.values():
        raise UserError(fault)
    notes = applied.notes
    for rule in rules["columns"]:
        column = applied.columns[rule["name"]]
        if new := (column.levels or [])[len(rule["levels"] or []) :]:
            rows = count(int(np.sum(column.values >= len(rule["levels"] or []))), "row")
            notes.append(f"Column {quoted(column.name)} has {listed(new)}, which the training table lacks ({rows}).")
    return applied.columns, notes
