"""A table as read and judged: every column with its values, its kind and its role."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from fairtrial.config.table_options import TableOptions
from fairtrial.data.dataset import Task
from fairtrial.data.formats.files import read_grid
from fairtrial.data.formats.workbooks import check_calculated
from fairtrial.data.tables.cautions import block_label_notes, sentinel_notes, target_copy_notes
from fairtrial.data.tables.columns import Column, declared_missing, numbers_as_categories, read_columns
from fairtrial.data.tables.kinds import Kind, kind_of
from fairtrial.data.tables.layout import cut_out_table
from fairtrial.data.tables.names import are_numbered, find_column, find_columns
from fairtrial.data.tables.target import FEWEST_GROUPS, infer_task, target_fault, target_notes
from fairtrial.data.tables.totals import subtotal_notes, without_total_row
from fairtrial.data.wording import flag, quoted
from fairtrial.errors import UserError

Role = Literal["feature", "target", "group", "left out"]


@dataclass
class Judged:
    column: Column
    type: str
    role: Role
    reason: str | None = None  # why it is neither a feature nor the target


@dataclass
class Reading:
    form: str
    columns: list[Judged]
    notes: list[str] = field(default_factory=list)
    task: Task | None = None
    fault: str | None = None  # why no study can be run on it

    def having(self, role: Role) -> list[Column]:
        return [judged.column for judged in self.columns if judged.role == role]


@dataclass
class Choices:
    """The options that name columns, with each name as the table has it."""

    target: str | None
    group: str | None
    drop: set[str]
    keep: set[str]
    categorical: set[str]


def resolve(options: TableOptions, names: list[str]) -> Choices:
    chosen = Choices(
        options.target and find_column(options.target, names, "target"),
        options.group and find_column(options.group, names, "group"),
        find_columns(options.drop, names, "drop"),
        find_columns(options.keep, names, "keep"),
        find_columns(options.categorical, names, "categorical"),
    )
    if chosen.target and chosen.target in {chosen.group, *chosen.drop}:
        option = "group" if chosen.target == chosen.group else "drop"
        raise UserError(f"Column {quoted(chosen.target)} is the target, so it cannot also be given as --{option}.")
    if both := chosen.drop & chosen.keep:
        raise UserError(f"Column {quoted(min(both))} is given as both --drop and --keep.")
    return chosen


def read_table(path: Path, options: TableOptions) -> Reading:
    missing = declared_missing(options.missing)
    grid = cut_out_table(read_grid(path, options), options.header, options.target, missing)
    names = grid.names or []
    chosen = resolve(options, names)
    labels = chosen.categorical | ({chosen.group} if chosen.group else set())
    for name, cells in zip(names, grid.columns, strict=True):
        if name == chosen.target and options.task == "regression":
            cells.nominal = False
    check_calculated(grid, chosen.drop)
    columns = list(read_columns(grid, names, missing, options.decimal, labels, chosen.drop))
    columns, notes = without_total_row(columns, grid)
    has_header = not are_numbered(names)
    judged = [judge(column, kind_of(column, position, has_header), chosen) for position, column in enumerate(columns)]
    reading = Reading(grid.form, judged, grid.notes + notes)
    keep_the_only_feature(reading)
    for column in columns:
        if column.name not in chosen.drop:
            reading.notes += column.notes + subtotal_notes(column) + block_label_notes(column)
    reading.notes += sentinel_notes(reading.having("feature") + reading.having("target"))
    if chosen.target:
        settle_target(reading, options.task)
    return reading


def judge(column: Column, kind: Kind, chosen: Choices) -> Judged:
    name = column.name
    plain = "numeric" if column.levels is None else "categorical"
    if name == chosen.target:
        return Judged(column, "empty" if kind.type == "empty" else plain, "target")
    if name == chosen.group:
        return Judged(column, plain, "group", "it holds the groups")
    if name in chosen.drop:
        return Judged(column, kind.type, "left out", "it was dropped on request")
    if name in chosen.keep | chosen.categorical and kind.type != "empty":
        kind = Kind(plain)
    if kind.objection:
        remedy = "" if kind.type == "empty" else f" To use it, give {flag('keep', name)}."
        column.notes.append(f"Column {quoted(name)} is left out: {kind.objection}.{remedy}")
        return Judged(column, kind.type, "left out", kind.objection)
    if kind.doubt:
        column.notes.append(
            f"Column {quoted(name)} is used as a feature, but {kind.doubt}. To leave it out, give {flag('drop', name)}."
        )
    return Judged(column, kind.type, "feature")


def keep_the_only_feature(reading: Reading) -> None:
    """In a table of x and y, x = 1, 2, 3, … is the feature and not a row number."""
    first = reading.columns[0]
    if len(reading.columns) == 2 and first.reason and "numbers the rows" in first.reason:
        first.column.notes.pop()
        reading.columns[0] = Judged(first.column, "numeric", "feature")


def settle_target(reading: Reading, task: Task | None) -> None:
    judged = next(each for each in reading.columns if each.role == "target")
    target = judged.column
    if task is None:
        task, notes = infer_task(target)
        reading.notes += notes
    known = ~np.isnan(target.values)
    reading.notes += target_copy_notes(reading.having("feature"), target)
    if task == "classification" and target.levels is None:
        target = numbers_as_categories(target)
    reading.task = task
    reading.fault = target_fault(target, task) or table_fault(reading, known)
    if not reading.fault or len(target.known) < len(known):
        reading.notes += target_notes(target)


def table_fault(reading: Reading, known: np.ndarray) -> str | None:
    if not reading.having("feature"):
        others = [f"{quoted(each.column.name)}: {each.reason}" for each in reading.columns if each.reason]
        if not others:
            return f"The table has only the target column. It was read as {reading.form}; if wrongly, give --delimiter."
        return f"No column is left to predict from ({'; '.join(others[:5])}). Name one with --keep."
    for group in reading.having("group"):
        values = group.values[known]
        if unknown := int(np.isnan(values).sum()):
            return (
                f"The group column {quoted(group.name)} is missing in {unknown:,} of the rows, so their side of a "
                "split cannot be told. Fill it in, or delete those rows."
            )
        if (count := len(np.unique(values))) < FEWEST_GROUPS:
            return (
                f"Too few groups: {quoted(group.name)} has {count}, and training, validation and test rows need "
                "one each."
            )
    return None
