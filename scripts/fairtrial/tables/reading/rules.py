"""Reading a second file as the training file was read. The rules are plain JSON values, so they can be stored."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError
from fairtrial.tables.formats.files import read_grid
from fairtrial.tables.formats.grid import Cells, Grid, as_numpy
from fairtrial.tables.formats.spelling import folded, looks_like_number, number_text, tidy
from fairtrial.tables.formats.workbooks import check_calculated
from fairtrial.tables.reading.columns import (
    EXACT_INTEGERS,
    Column,
    Scanned,
    categories,
    counted_as_missing,
    declared_missing,
    numbers,
    scan,
    sentinels_in,
    unguarded,
)
from fairtrial.tables.reading.dates import read_dates
from fairtrial.tables.reading.layout import cut_out_table
from fairtrial.tables.reading.missing import ALWAYS_MISSING
from fairtrial.tables.reading.names import are_numbered, column_list
from fairtrial.tables.reading.numbers import PROBE_CELLS, choose_mark, proven_marks, read_both_ways
from fairtrial.tables.reading.table import Reading
from fairtrial.tables.reading.totals import data_rows
from fairtrial.wording import flag, listed, quoted

Use = Literal["feature", "date", "target", "group", "weight"]
USES: tuple[Use, ...] = ("feature", "date", "target", "group", "weight")
SWITCHES = ["false", "true"]
SHARED_OPTIONS = {"sheet", "delimiter", "encoding", "header", "missing", "not_missing"}


class ColumnRule(TypedDict):
    name: str
    use: Use
    levels: list[str] | None  # None for numbers and dates
    decimal: str | None  # None if the training file does not show it
    day_first: bool | None  # likewise


class Rules(TypedDict):
    options: dict[str, Any]  # of TableOptions
    unnamed_columns: int | None  # how many the training file has, if it has no header
    columns: list[ColumnRule]


@dataclass
class Applied:
    grid: Grid
    # By the training file's names. Dates are seconds. Levels are the rule's, followed by any new ones.
    columns: dict[str, Column] = field(default_factory=dict)
    date_faults: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def learn_rules(reading: Reading, options: TableOptions) -> Rules:
    names = [judged.column.name for judged in reading.columns]
    shared = options.model_dump(mode="json", include=SHARED_OPTIONS)
    shared |= {"target": reading.having("target")[0].name, "header": options.header or not are_numbered(names)}
    columns = [
        ColumnRule(
            name=judged.column.name,
            use=use,
            levels=None if judged.dates else judged.column.levels,
            decimal=judged.column.decimal,
            day_first=judged.dates.day_first if judged.dates else None,
        )
        for judged in reading.columns
        for use in USES
        if use == ("date" if judged.offers_dates else judged.role)
    ]
    return Rules(options=shared, unnamed_columns=None if shared["header"] else len(names), columns=columns)


def apply_rules(path: Path, rules: Rules, uses: Collection[Use] = USES) -> Applied:
    """The file needs the columns that have these `uses`. A faulty or absent column of dates is only reported."""
    options = TableOptions(**rules["options"])
    missing = declared_missing(options.missing)
    wanted = [rule for rule in rules["columns"] if rule["use"] in uses]
    whole = cut_out_table(read_grid(path, options), options.header, options.target, missing)
    applied = apply_to_grid(matching_columns(whole, wanted, rules["unnamed_columns"]), wanted, options)
    return replace(applied, date_faults={name: f"{path}: {fault}" for name, fault in applied.date_faults.items()})


def apply_to_grid(grid: Grid, wanted: list[ColumnRule], options: TableOptions, skip_totals: bool = True) -> Applied:
    """`grid` is what `matching_columns` gives."""
    missing = declared_missing(options.missing)
    check_calculated(grid, set())
    cells = dict(zip(grid.names or [], grid.columns, strict=True))
    found = [rule for rule in wanted if rule["name"] in cells]
    numeric = [rule for rule in found if rule["levels"] is None]
    scans = {rule["name"]: scan(rule["name"], as_amounts(cells[rule["name"]]), missing) for rule in numeric}
    marks = {name: proven_marks(scanned.readings) for name, scanned in scans.items() if scanned.all_numbers}
    file_marks = set().union(*marks.values())
    written_alike = all(marks.get(rule["name"], set()) <= {rule["decimal"]} for rule in numeric if rule["decimal"])

    def read(rule: ColumnRule) -> Column:
        if rule["levels"] is not None:
            return as_labels(rule, cells[rule["name"]], missing, set(options.not_missing))
        scanned = scans[rule["name"]]
        if rule["use"] == "date" and not scanned.all_numbers:
            return categories(scanned.name, scanned.text, [])
        return as_numbers(
            scanned, {rule["decimal"]} if rule["decimal"] and written_alike else file_marks, missing, grid
        )

    columns = {rule["name"]: read(rule) for rule in found}
    rows, notes = data_rows(list(columns.values()), grid) if skip_totals else (np.ones(len(grid.lines), bool), [])
    applied = Applied(grid.take(np.flatnonzero(rows)), notes=grid.notes + notes)
    for rule in wanted:
        name = rule["name"]
        column = columns.get(name) or Column(name, np.full(len(rows), np.nan))
        column = replace(column, values=column.values[rows])
        if rule["use"] == "date":
            dates = read_dates(column, rows[rows], applied.grid, None, usual_order=rule["day_first"])
            unread = ~np.isnan(column.values) & np.isnan(dates.seconds) & (not dates.fault)
            words = applied.grid.columns[(grid.names or []).index(name)].text.filter(unread) if unread.any() else []
            column = Column(name, dates.seconds, notes=counted_as_missing(name, words))
            if fault := dates.fault if name in columns else f"There is no column {quoted(name)}.":
                applied.date_faults[name] = fault
        applied.columns[name] = column
        applied.notes += column.notes
    return applied


def matching_columns(grid: Grid, wanted: list[ColumnRule], unnamed_columns: int | None) -> Grid:
    """The wanted columns alone, under the training file's names."""
    names = grid.names or []
    if unnamed_columns not in (None, len(names)):
        raise UserError(
            f"The table has {len(names)} columns and the training file {unnamed_columns}. With no header there to "
            "match them by, they must be the same."
        )
    by_name = dict(zip(names, grid.columns, strict=True))
    exact = {rule["name"] for rule in wanted} & set(names)
    by_folded = {folded(name): cells for name, cells in by_name.items() if name not in exact}
    found = {rule["name"]: by_name.get(rule["name"]) or by_folded.get(folded(rule["name"])) for rule in wanted}
    if absent := [rule["name"] for rule in wanted if not found[rule["name"]] and rule["use"] != "date"]:
        raise UserError(f"The table lacks {listed(absent)}, which the training file has. {column_list(names)}")
    present = {name: cells for name, cells in found.items() if cells}
    return replace(grid, names=list(present), columns=list(present.values()))


def as_amounts(cells: Cells) -> Cells:
    """Where the training file has 0 and 1, another program may write false and true."""
    first = {cell.lower() for cell in cells.text[:PROBE_CELLS].to_pylist()}
    if first & set(SWITCHES) and first <= {"", *SWITCHES}:
        places = pc.index_in(pc.utf8_lower(cells.text), pa.array(SWITCHES))
        return Cells(pc.coalesce(places.cast(pa.string()), cells.text))
    return replace(cells, nominal=False)


def as_numbers(scanned: Scanned, likely_marks: set[str], missing: set[str], grid: Grid) -> Column:
    if scanned.words.any():
        row = int(scanned.words.argmax())
        word = scanned.text[row].as_py()
        raise UserError(
            f"Column {quoted(scanned.name)} holds numbers in the training file, but {grid.place(row)} has "
            f"{quoted(word)}. Correct it, or give {flag('missing', word)} if it marks a missing value."
        )
    mark, notes = choose_mark(scanned.name, scanned.text, scanned.readings, None, likely_marks, grid)
    return numbers(scanned, mark, sentinels_in(missing), notes, grid)


def as_labels(rule: ColumnRule, cells: Cells, missing: set[str], not_missing: set[str]) -> Column:
    """Each cell in the training file's spelling: 1.0 is the level 1 among numbers, and TRUE is true."""
    codes = {level: code for code, level in enumerate(rule["levels"] or [])}
    known, numbered = set(codes), all(map(looks_like_number, codes))
    gaps, sentinels = missing | ({""} if cells.nominal else ALWAYS_MISSING - not_missing), sentinels_in(missing)
    written = unguarded(cells.text).dictionary_encode()
    readings = read_both_ways(written.dictionary, None)
    typed = cells.stored_as_number is None or not cells.stored_as_number.any()
    usual = readings.under((typed and rule["decimal"]) or ".")
    values = np.where(np.isnan(usual), np.fmin(readings.point, readings.comma), usual)
    own_levels = list(codes)
    own_numbers = read_both_ways(pa.array(own_levels, pa.string()), None).point.tolist()

    def code_of(text: str, value: float) -> float:
        if text not in known:
            if text in gaps or (numbered and value in sentinels):
                return np.nan
            if numbered and text.lower() in SWITCHES and known <= {"0", "1"}:
                text = str(SWITCHES.index(text.lower()))
            elif numbered and abs(value) < EXACT_INTEGERS:
                text = number_text(value)
            elif known <= set(SWITCHES) and (text.lower() in SWITCHES or value in (0, 1)):
                text = SWITCHES[int(value)] if value in (0, 1) else text.lower()
            elif not typed or text.endswith(".0"):  # Read without its words, a column of 01, 02 and X became numbers.
                alike = [level for level, number in zip(own_levels, own_numbers, strict=True) if number == value]
                text = alike[0] if len(alike) == 1 else text
        return codes.setdefault(text, len(codes))

    texts = map(tidy, written.dictionary.to_pylist())
    by_spelling = np.array(list(map(code_of, texts, values.tolist())), dtype=np.float64)
    return Column(rule["name"], by_spelling[as_numpy(written.indices)], list(codes))
