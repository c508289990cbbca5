"""A table as read and judged: every column with its values, its kind and its role."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fairtrial.config.table_options import TableOptions
from fairtrial.tables.dataset import Task
from fairtrial.tables.formats.files import read_grid
from fairtrial.tables.formats.grid import Grid
from fairtrial.tables.formats.spelling import without_guard
from fairtrial.tables.formats.workbooks import check_calculated
from fairtrial.tables.reading import cautions, roles
from fairtrial.tables.reading.codes import plain_codes, without_codes
from fairtrial.tables.reading.columns import Column, declared_missing, numbers_as_categories, read_columns, restricted
from fairtrial.tables.reading.dates import Dates, read_dates
from fairtrial.tables.reading.declared import read_declared
from fairtrial.tables.reading.kinds import IDENTIFIERS, Kind, Sign, kind_of
from fairtrial.tables.reading.layout import cut_out_table, data_rows, keep_rows
from fairtrial.tables.reading.names import are_numbered
from fairtrial.tables.reading.roles import Choices, Role
from fairtrial.wording import count, flag, quoted

FEWEST_GROUPS = 3
DROPPED = "it was dropped on request"


@dataclass
class Judged:
    column: Column
    type: str
    role: Role
    reason: str | None = None  # why no model gets it
    names_subjects: bool = False
    dates: Dates | None = None  # if it holds dates, and is the time column or a feature

    @property
    def use(self) -> str:
        """As the rules of reading name it."""
        if self.reason or self.role == "target":
            return self.role
        return "date" if self.dates else "text" if self.type in ("text", "many-level") else "feature"


@dataclass
class Reading:
    form: str
    columns: list[Judged]
    notes: list[str] = field(default_factory=list)
    task: Task | None = None
    fault: str | None = None  # why no study can be run on it
    test_rows: int | None = None  # in the separate test file, if one was read
    class_spellings: list[str] = field(default_factory=list)  # each class, as the file first writes it
    panel: str = ""
    delimiter: str | None = None
    named_texts: list[str] = field(default_factory=list)
    unplaced: int = 0  # rows that were dropped for want of a time or a group

    def having(self, role: Role) -> list[Column]:
        return [judged.column for judged in self.columns if judged.role == role]

    @property
    def plain_features(self) -> list[Column]:
        """The numbers and the categories."""
        return [judged.column for judged in self.columns if judged.role == judged.use == "feature"]


def read_table(path: Path, options: TableOptions, placed_only: bool = False, keep_codes: bool = False) -> Reading:
    """With `placed_only`, rows with no time or no group take no part. Otherwise they are a fault.

    With `keep_codes`, one such as -999 stays a number, however plainly it stands apart.
    """
    missing = declared_missing(options.missing)
    grid = cut_out_table(read_grid(path, options), options.header, options.target, missing)
    names = grid.names or []
    chosen = roles.resolve(options, names)
    if grid.is_typed:
        columns = list(read_declared(grid, chosen, missing, options.decimal))
    else:
        check_calculated(grid, chosen.ignored)
        for name, cells in zip(names, grid.columns, strict=True):
            cells.nominal &= name not in chosen.amounts
        columns = list(
            read_columns(grid, names, missing, options.decimal, chosen.labels, chosen.ignored, options.not_missing)
        )
        rows, notes = data_rows(columns, grid)
        columns, grid = [restricted(column, rows) for column in columns], keep_rows(grid, rows)
        grid.notes += notes
    if not keep_codes:
        columns = [with_codes_missing(column, chosen, options) for column in columns]
    has_header = not are_numbered(names)
    judged = [judge(column, kind_of(column, position, has_header), chosen) for position, column in enumerate(columns)]
    reading = Reading(grid.form, judged, list(grid.notes), panel=chosen.panel, delimiter=grid.delimiter)
    reading.named_texts = sorted(chosen.text)
    keep_the_only_feature(reading)
    if placed_only:
        skip_unplaced_rows(reading, grid, options.day_first)
    read_roles_and_dates(reading, grid, options.day_first)
    for column in columns:
        if column.name not in chosen.ignored:
            reading.notes += [*column.notes, *cautions.label_notes(column)]
    used = reading.plain_features + reading.having("target")
    reading.notes += cautions.code_notes(used + reading.having("time") + reading.having("weight"), options.not_missing)
    reading.notes += cautions.huge_value_notes(used)
    for target in reading.having("target"):
        settle_target(reading, target, options.task, grid)
        reading.fault = roles.lost_class(target, grid, missing) or reading.fault
        if reading.task == "classification" and not reading.fault:
            values, firsts = np.unique(target.values, return_index=True)
            reading.class_spellings = [
                without_guard(grid.cell(target.name, row)) for row in firsts[~np.isnan(values)].tolist()
            ]
    return reading


def with_codes_missing(column: Column, chosen: Choices, options: TableOptions) -> Column:
    role = chosen.roles.get(column.name)
    if column.levels is not None or column.is_time or column.name in chosen.drop or role not in (None, "target"):
        return column
    codes = plain_codes(column, may_be_classes=role == "target" and not chosen.is_regression)
    return without_codes(column, codes, options.not_missing, is_target=role == "target")


def skip_unplaced_rows(reading: Reading, grid: Grid, day_first: bool | None) -> None:
    """They lose their target, and are then dropped like other rows that have none."""
    (target,) = reading.having("target")
    for column in reading.having("time") + reading.having("group"):
        rows = ~np.isnan(target.values)
        has_dates = column.levels and any(column is own for own in reading.having("time"))
        places = read_dates(column, rows, grid, day_first).seconds if has_dates else column.values
        if (unplaced := np.isnan(places) & rows).any():
            target.values = np.where(unplaced, np.nan, target.values)
            reading.unplaced += int(unplaced.sum())
            reading.notes.append(f"Dropped {count(int(unplaced.sum()), 'row')} with no value of {quoted(column.name)}.")


def read_roles_and_dates(reading: Reading, grid: Grid, day_first: bool | None) -> None:
    """Rows with no target are dropped later, so they need no time, fold or weight."""
    targets = [target for target in reading.having("target") if len(target.known)]
    rows = ~np.isnan(targets[0].values) if targets else np.ones(len(grid.lines), dtype=bool)
    for judged in reading.columns:
        column = judged.column
        if judged.role == "fold":
            roles.check_folds(column, rows, grid)
        elif judged.role == "weight":
            roles.check_weights(column, rows, grid)
        elif judged.role == "time":
            judged.dates = roles.read_times(column, rows, grid, day_first)
            judged.type = "date" if judged.dates else judged.type
        elif judged.type == "date" and judged.role == "feature":
            judged.dates = read_dates(column, rows, grid, day_first)
            reading.notes += [judged.dates.fault] if judged.dates.fault else []


def judge(column: Column, kind: Kind, chosen: Choices) -> Judged:
    name = column.name
    plain = "numeric" if column.levels is None else "categorical"
    role = chosen.roles.get(name)
    if role == "target":
        return Judged(column, "empty" if kind.type == "empty" else plain, "target")
    if role == "time" and name not in chosen.drop:
        return Judged(column, plain, role)
    if role:
        return Judged(column, plain, role, f"it holds the {role}s")
    if name in chosen.drop:
        return Judged(column, kind.type, "left out", DROPPED, kind.names_subjects)
    if name in chosen.keep | chosen.categorical and kind.type != "empty":
        kind = Kind(plain)
    if name in chosen.text and kind.type != "empty":
        kind = Kind("text")
    if kind.objection:
        remedy = "" if kind.type == "empty" else f" To use it, give {flag('keep', name)}."
        column.notes.append(f"Column {quoted(name)} is left out: {kind.objection}.{remedy}")
        return Judged(column, kind.type, "left out", kind.objection, kind.names_subjects)
    if kind.doubt:
        column.notes.append(
            f"Column {quoted(name)} is used as a feature, but {kind.doubt}. To leave it out, give {flag('drop', name)}."
        )
    return Judged(column, kind.type, "feature", names_subjects=kind.names_subjects)


def keep_the_only_feature(reading: Reading) -> None:
    """In a table of x and y, x = 1, 2, 3, … is the feature and not a row number."""
    first = reading.columns[0]
    if len(reading.columns) == 2 and first.reason == IDENTIFIERS[Sign.ROW_NUMBER].objection:
        first.column.notes.pop()
        reading.columns[0] = Judged(first.column, "numeric", "feature")


def settle_target(reading: Reading, target: Column, task: Task | None, grid: Grid) -> None:
    if task is None:
        task, notes = roles.infer_task(target)
        reading.notes += notes
    known = ~np.isnan(target.values)
    reading.notes += cautions.target_copy_notes(reading.having("feature"), target)
    if task == "classification" and target.levels is None:
        target = numbers_as_categories(target)
    reading.task = task
    reading.fault = roles.target_fault(target, task) or table_fault(reading, known)
    if not reading.fault or len(target.known) < len(known):
        reading.notes += roles.target_notes(target, reading.unplaced, grid)


def table_fault(reading: Reading, known: np.ndarray) -> str | None:
    if not any(judged.use in ("feature", "date", "text") for judged in reading.columns):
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
        if (groups := len(np.unique(values))) < FEWEST_GROUPS:
            return (
                f"Too few groups: {quoted(group.name)} has {groups}, and training, validation and test rows need "
                "one each."
            )
    return None
