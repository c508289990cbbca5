"""How the training file was read, and which columns of another match its own. Rules are plain JSON, to be stored."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd

from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError
from fairtrial.tables.features import typed, typed_dates
from fairtrial.tables.formats.grid import Grid
from fairtrial.tables.formats.spelling import folded, tidy
from fairtrial.tables.reading.columns import (
    Column,
)
from fairtrial.tables.reading.dates import date_mark, zone_of
from fairtrial.tables.reading.names import are_numbered, column_list
from fairtrial.tables.reading.table import Judged, Reading
from fairtrial.wording import listed

USES = ("feature", "date", "text", "target", "group", "weight")
CALENDAR_NAME = re.compile(r"(?<![a-z])(year|yr|date|timestamp)(?![a-z])", re.IGNORECASE)
SHARED_OPTIONS = {"sheet", "delimiter", "encoding", "header", "missing", "not_missing"}


class ColumnRule(TypedDict):
    name: str
    use: str  # of USES
    levels: list[str] | None  # None for numbers, dates and text
    decimal: str | None  # None if the training file does not show it
    day_first: bool | None  # likewise
    dtype: str  # as a DataFrame or a parquet file declared it, or else ""
    zoned: list[bool]  # whether its times had a zone; both if that is not known
    # A public dataset, and a model that an earlier release saved, may lack these.
    span: NotRequired[list[float]]  # the least and the most of its numbers, or of its dates as seconds
    is_time: NotRequired[bool]  # whether later values are to be expected
    unit: NotRequired[str]
    codes: NotRequired[list[float]]  # as `Column` has them
    date_mark: NotRequired[str]
    any_case: NotRequired[bool]  # whether its levels can be told apart in any letter case


def plain_rule(name: str, use: str, levels: list[str] | None) -> ColumnRule:
    return ColumnRule(name=name, use=use, levels=levels, decimal=None, day_first=None, dtype="", zoned=[False, True])


class Rules(TypedDict):
    options: dict[str, Any]  # of TableOptions
    unnamed_columns: int | None  # how many the training file has, if it has no header
    columns: list[ColumnRule]
    delimiter: NotRequired[str | None]  # the training file's, if it is delimited text


def learn_rules(reading: Reading, options: TableOptions) -> Rules:
    names = [judged.column.name for judged in reading.columns]
    shared = options.model_dump(mode="json", include=SHARED_OPTIONS)
    shared |= {"target": reading.having("target")[0].name, "header": options.header or not are_numbered(names)}
    columns = []
    for judged in reading.columns:
        column, dates, use = judged.column, judged.dates, judged.use
        rule = plain_rule(column.name, use, None if use in ("date", "text") else column.levels)
        rule["decimal"], rule["dtype"], rule["day_first"] = (
            column.decimal,
            column.dtype,
            dates.day_first if dates else None,
        )
        if dates and dates.zoned is not None:
            rule["zoned"] = np.unique(dates.zoned[~np.isnan(dates.seconds)]).tolist()
        if use in USES:
            columns.append(with_spelling(rule, judged))
    unnamed = None if shared["header"] else len(names)
    return Rules(options=shared, unnamed_columns=unnamed, columns=columns, delimiter=reading.delimiter)


def with_spelling(rule: ColumnRule, judged: Judged) -> ColumnRule:
    column = judged.column
    if levels := rule["levels"]:
        rule["any_case"] = len(set(map(str.casefold, levels))) == len(levels)
    elif rule["use"] != "text":
        rule["is_time"] = bool(judged.dates or judged.role == "time" or CALENDAR_NAME.search(column.name))
        rule["unit"], rule["date_mark"] = column.unit, date_mark(column)
        rule = with_span(rule, judged.dates.seconds if judged.dates else column.values)
    if column.codes is not None:
        rule["codes"] = column.codes
    return rule


def with_span(rule: ColumnRule, values: np.ndarray) -> ColumnRule:
    known = values[~np.isnan(values)]
    return {**rule, "span": [float(known.min()), float(known.max())]} if len(known) else rule


def overruled(rules: Rules, given: Mapping[str, Any]) -> Rules:
    """`given` has the options of `TableOptions` that say how a second file differs from the training file."""
    options = rules["options"] | dict(given)
    options |= {key: [*rules["options"].get(key, []), *given.get(key, [])] for key in ("missing", "not_missing")}
    marks = {key: given[key] for key in ("decimal", "day_first") if given.get(key) is not None}
    return rules | {"options": options, "columns": [rule | marks for rule in rules["columns"]]}  # type: ignore[return-value]


def cells_by_rule(grid: Grid, row: int, rules: Rules) -> list[tuple[ColumnRule, str]]:
    """What a row holds for the wanted columns, before the table is cut out."""
    cells, names = grid.texts(row, row + 1)[0], grid.names
    if names is None:
        names = [str(place + 1) for place in range(rules["unnamed_columns"] or 0)]
        names = [name for name in names if len(names) == len(cells) or name != rules["options"]["target"]]
    places = places_of([rule["name"] for rule in rules["columns"]], list(map(tidy, names[: len(cells)])))
    return [(rule, tidy(cells[places[rule["name"]]])) for rule in rules["columns"] if rule["name"] in places]


def has_known_label(grid: Grid, row: int, rules: Rules) -> bool:
    """Whether the row starts with one of training's levels, as `Average` may be."""
    label = tidy(next(filter(None, grid.texts(row, row + 1)[0])))
    return any(cell == label and cell in (rule["levels"] or []) for rule, cell in cells_by_rule(grid, row, rules))


def matching_columns(grid: Grid, wanted: list[ColumnRule], unnamed_columns: int | None) -> Grid:
    """The wanted columns alone, under the training file's names."""
    names = grid.names or []
    if unnamed_columns not in (None, len(names)):
        raise UserError(
            f"The table has {len(names)} columns and the training file {unnamed_columns}. With no header there to "
            "match them by, they must be the same."
        )
    places = places_of([rule["name"] for rule in wanted], names)
    needed = [rule["name"] for rule in wanted if rule["use"] not in ("date", "text")]
    refuse_absent([name for name in needed if name not in places], names)
    return replace(grid, names=list(places), columns=[grid.columns[place] for place in places.values()])


def places_of(wanted: list[str], names: list[str]) -> dict[str, int]:
    """Of those that are among `names`, exactly or else in another letter case."""
    exact, sought = {name: place for place, name in enumerate(names)}, set(wanted)
    by_folded = {folded(name): place for name, place in exact.items() if name not in sought}
    found = {name: exact[name] if name in exact else by_folded.get(folded(name)) for name in wanted}
    return {name: place for name, place in found.items() if place is not None}


def refuse_absent(absent: list[str], names: list[str]) -> None:
    if absent:
        raise UserError(f"The table lacks {listed(absent)}, which the training table has. {column_list(names)}")


def typed_column(column: Column, rule: ColumnRule) -> Any:
    """As a dataset's table has it."""
    if rule["use"] == "date":
        return typed_dates(column.values, zone_of(rule["dtype"]))
    if rule["use"] == "text":
        codes = np.fmax(column.values, -1).astype(int)
        return pd.array(column.levels or [], "string").take(codes, allow_fill=True)
    return typed(column.values, column.levels)
