"""The columns that options name, and the checks of the target and of those that hold times, folds and weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError
from fairtrial.stats.classes import NO, YES
from fairtrial.tables.dataset import Task
from fairtrial.tables.formats.grid import Grid
from fairtrial.tables.formats.spelling import looks_like_number, number_text
from fairtrial.tables.reading import dates
from fairtrial.tables.reading.columns import Column
from fairtrial.tables.reading.kinds import counts_time
from fairtrial.tables.reading.names import find_column, find_columns
from fairtrial.wording import count, flag, listed, quoted

Role = Literal["feature", "target", "group", "time", "fold", "weight", "left out"]
NAMED_ROLES: tuple[Role, ...] = ("target", "group", "time", "fold", "weight")
FEWEST_ROWS = 20
MOST_CLASSES = 100
MOST_INFERRED_CLASSES = 10
RARE_CLASS_ROWS = 5
SHARE_OF_A_CLASS = 0.05


@dataclass
class Choices:
    """The options that name columns, with each name as the table has it."""

    roles: dict[str, Role]
    drop: set[str]
    keep: set[str]
    categorical: set[str]
    text: set[str]
    is_regression: bool
    panel: str

    def having(self, *roles: Role) -> set[str]:
        return {name for name, role in self.roles.items() if role in roles}

    @cached_property
    def labels(self) -> set[str]:
        """The columns that are categories, whatever they hold."""
        return (self.categorical - self.having("time", "weight")) | self.having("group", "fold") | self.text

    @cached_property
    def amounts(self) -> set[str]:
        """Those that are no categories, whatever their file declares."""
        return self.having("time", "weight") | (self.having("target") if self.is_regression else set())

    @cached_property
    def ignored(self) -> set[str]:
        return self.drop - self.having("time", "fold", "weight")


def resolve(options: TableOptions, names: list[str]) -> Choices:
    roles: dict[str, Role] = {}
    for role in NAMED_ROLES:
        if wanted := getattr(options, role):
            name = find_column(wanted, names, role)
            if name in roles:
                raise two_uses(name, roles[name], role)
            roles[name] = role
    drop, keep, categorical, text = (
        find_columns(getattr(options, key), names, key) for key in ("drop", "keep", "categorical", "text")
    )
    panel = find_column(options.panel, names, "panel") if options.panel else ""
    if panel in roles:
        raise two_uses(panel, roles[panel], "panel")
    if panel in drop:
        raise UserError(f"Column {quoted(panel)} is given as both --drop and --panel.")
    categorical |= {panel} if panel else set()
    chosen = Choices(roles, drop, keep, categorical, text, options.task == "regression", panel)
    if both := chosen.having("target") & drop:
        raise two_uses(min(both), "target", "drop")
    if both := chosen.having("time", "fold", "weight") & keep:
        raise two_uses(min(both), roles[min(both)], "keep")
    if both := text & roles.keys():
        raise two_uses(min(both), roles[min(both)], "text")
    for options_at_odds, both in {
        "--drop and --keep": drop & keep,
        "--drop and --text": drop & text,
        "a category and --text": categorical & text,
    }.items():
        if both:
            raise UserError(f"Column {quoted(min(both))} is given as both {options_at_odds}.")
    return chosen


def two_uses(name: str, role: Role, option: str) -> UserError:
    return UserError(f"Column {quoted(name)} is the {role}, so it cannot also be given as --{option}.")


def refuse_first(faulty: np.ndarray, role: Role, column: Column, grid: Grid, need: str) -> None:
    if faulty.any():
        row = int(faulty.argmax())
        cell = grid.cell(column.name, row)
        raise UserError(
            f"The {role} column {quoted(column.name)} {f'has {quoted(cell)}' if cell else 'is empty'} on "
            f"{grid.place(row)}, but each row needs {need}. Correct it, or delete the row."
        )


def read_times(column: Column, rows: np.ndarray, grid: Grid, day_first: bool | None) -> dates.Dates | None:
    """None if the times are plain numbers, such as years. Only `rows`, those with a target, need a time."""
    need = "a date such as 2024-01-31, or a number"
    refuse_first(rows & np.isnan(column.values), "time", column, grid, need)
    numbers = column.values[rows]
    if numbers.min() == numbers.max():
        raise UserError(f"The time column {quoted(column.name)} has one value only, so no row is later than another.")
    are_dates = column.is_time or column.levels is not None or counts_time(column.name, numbers)
    if not are_dates and dates.compact_days(numbers).mean() < 0.8:
        if end_in_a_year(numbers):
            refuse_first(rows, "time", column, grid, "its year first, as in 2024-01-31, to be put in order")
        return None
    times = dates.read_dates(column, rows, grid, day_first)
    if times.fault:
        raise UserError(times.fault)
    refuse_first(rows & np.isnan(times.seconds), "time", column, grid, need)
    if np.all(times.seconds[rows] // dates.SECONDS_A_DAY == 0):
        refuse_first(rows, "time", column, grid, "a date as well as a time of day")
    first = int(rows.argmax())
    if column.levels and dates.SHORT_YEAR.search(cell := grid.cell(column.name, first)):
        read_as = dates.iso_text(times.seconds[first])
        column.notes.append(f"Column {quoted(column.name)} has years of two digits: {quoted(cell)} is {read_as}.")
    return times


def end_in_a_year(numbers: np.ndarray) -> bool:
    """31012024 and 01.2024 pass for numbers, and would be put in the wrong order."""
    digits = np.round(numbers * 10_000) if numbers.max() < 13 else numbers
    years = digits % 10_000
    return bool(np.all((years >= 1900) & (years <= 2100)) and np.ptp(digits) >= 10_000)


def check_folds(column: Column, rows: np.ndarray, grid: Grid) -> None:
    refuse_first(rows & np.isnan(column.values), "fold", column, grid, "a fold")
    if len(np.unique(column.values[rows])) < 2:
        raise UserError(f"The fold column {quoted(column.name)} has one value only. At least two folds are needed.")


def check_weights(column: Column, rows: np.ndarray, grid: Grid) -> None:
    need = "a number that is 0 or more"
    if column.levels is not None:
        words = [code for code, level in enumerate(column.levels) if not looks_like_number(level)]
        refuse_first(np.isin(column.values, words), "weight", column, grid, need)
    refuse_first(rows & ~(column.values >= 0), "weight", column, grid, need)
    if not column.values[rows].any():
        raise UserError(
            f"The weight column {quoted(column.name)} is 0 in every row, from {grid.place(int(rows.argmax()))} on."
        )


def infer_task(target: Column) -> tuple[Task, list[str]]:
    if target.levels is not None:
        return "classification", []
    known = target.known
    distinct = np.unique(known)
    if len(distinct) == 2:
        return "classification", []
    if len(distinct) < 2 or np.any(distinct != np.round(distinct)):
        return "regression", []
    found = f"The target {quoted(target.name)} has {len(distinct)} different whole numbers"
    are_floats = target.dtype.lower().startswith(("float", "double", "timedelta"))
    if len(distinct) <= min(MOST_INFERRED_CLASSES, len(known) / 2) and not are_floats:
        return "classification", [f"{found}, taken as classes. If they are amounts or grades, give --task=regression."]
    if len(distinct) <= min(3 * MOST_INFERRED_CLASSES, max(len(known) / 5, MOST_INFERRED_CLASSES * are_floats)):
        return "regression", [f"{found}, taken as amounts. If they are classes, give --task=classification."]
    return "regression", []


def target_fault(target: Column, task: Task) -> str | None:
    """Why no study can be run on this target, if none can."""
    known, name = target.known, quoted(target.name)
    if len(known) == 0:
        return f"The target {name} has no values. Choose another with --target."
    if len(known) < FEWEST_ROWS:
        return (
            f"Too few rows: {len(known)} with a target, and at least {FEWEST_ROWS} are needed to train, validate "
            "and test."
        )
    if known.min() == known.max():
        value = number_text(float(known[0])) if target.levels is None else target.levels[int(known[0])]
        return f"The target {name} is constant: every row has {quoted(value)}. Choose another with --target."
    if target.levels is None:
        return None
    if task == "regression":
        word = next((level for level in target.levels if not looks_like_number(level)), target.levels[0])
        return f"Regression needs numbers, but the target {name} has categories such as {quoted(word)}."
    if dates.are_dates(target.levels) and len(target.levels) > MOST_INFERRED_CLASSES:
        return f"The target {name} holds dates. Turn them into numbers, or choose another with --target."
    if len(target.levels) > min(MOST_CLASSES, len(known) / 2):
        return (
            f"The target {name} has {len(target.levels):,} classes ({listed(target.levels, 3)}) in {len(known):,} "
            f"rows. The limit is {MOST_CLASSES}, and one for every two rows. If it holds amounts, write them as plain "
            "numbers and give --task=regression."
        )
    return None


def gap_words(target: Column, grid: Grid) -> dict[str, int]:
    """How the missing cells that are not empty are written, each with its number of rows."""
    cells = grid.columns[(grid.names or []).index(target.name)].text
    counts = pc.value_counts(cells.filter(np.isnan(target.values))).to_pylist()
    return {each["values"]: each["counts"] for each in counts if each["values"] not in ("", *(target.levels or []))}


def written_as(target: Column, grid: Grid) -> str:
    """For a sentence on the rows that have no target."""
    words = [word for word in gap_words(target, grid) if not looks_like_number(word)]
    return f", written as {listed(words)}" * bool(words)


def lost_class(target: Column, grid: Grid, missing: set[str]) -> str | None:
    """Among the classes WEAK and STRONG, NULL may be one more, and among EU and APAC so may NA."""
    classes = target.levels or []
    if not classes or (len(classes) > 1 and {name.casefold() for name in classes} <= YES | NO):
        return None
    for word, rows in gap_words(target, grid).items():
        is_alike = any(all(map(style, [word, *classes])) for style in (str.isupper, str.islower, str.istitle))
        if is_alike and word.isalpha() and word not in missing and rows >= SHARE_OF_A_CLASS * len(target.values):
            return (
                f"Column {quoted(target.name)} has {quoted(word)} in {count(rows, 'row')}, beside {listed(classes)}. "
                f"Give {flag('not-missing', word)} if it is a class, or {flag('missing', word)} to drop those rows."
            )
    return None


def target_notes(target: Column, unplaced: int, grid: Grid) -> list[str]:
    notes = []
    if unknown := len(target.values) - len(target.known) - unplaced:
        name = quoted(target.name)
        notes.append(f"Dropped {count(unknown, 'row')} with no value of the target {name}{written_as(target, grid)}.")
    if target.levels is not None:
        counts = np.bincount(target.known.astype(int), minlength=len(target.levels))
        if rare := [level for level, count in zip(target.levels, counts, strict=True) if count < RARE_CLASS_ROWS]:
            notes.append(
                f"Classes with fewer than {RARE_CLASS_ROWS} rows cannot be in every part of a split: {listed(rare)}."
            )
    return notes
