"""Columns that may tie rows together: a time, the code of a subject, or the unit of a panel."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fairtrial.tables.dataset import Dataset
from fairtrial.tables.features import standardised
from fairtrial.tables.reading.kinds import SERIAL_WORDS, SUBJECT_WORDS, names_subjects, words_in

FEWEST_SUBJECTS = 5
FEWEST_CODES = 10  # for a column to show by the target that it is one of codes
FEWEST_TIMES = 3
MOST_GAPS = (
    0.25  # A column with more empty cells tells of an event, such as a cancellation, and does not place the rows.
)
STUDIED_WORDS = {"subject", "subj", "patient", "participant", "respondent", "speaker", "animal"}
PERSON_WORDS = STUDIED_WORDS | SUBJECT_WORDS | {"person", "individual", "client", "student", "member", "household"}
TIME_WORDS = {"time", "timestamp", "date", "day", "week", "month", "quarter", "year", "period"}
ATTRIBUTE_WORDS = {"birth", "birthday", "birthdate", "born", "dob", "hire", "hired", "founded", "built", "since"}

Columns = Mapping[str, np.ndarray]  # by name; float64, and NaN where a cell is empty


def is_named(name: str, nouns: set[str]) -> bool:
    """`patient`, `PatientNo` and `patientid` name patients. `patient_age` does not."""
    words = [word.removesuffix("id") for word in words_in(name) if word not in {*SERIAL_WORDS, "id", "name", "num"}]
    return len(words) == 1 and words[0] in nouns


def code_columns(dataset: Dataset) -> dict[str, np.ndarray]:
    """The categories and the whole numbers whose values repeat."""
    found = {}
    for name, column in dataset.table.items():
        is_whole = column.dtype.kind == "f" and not (column.dropna() % 1).any()
        has_levels = isinstance(column.dtype, pd.CategoricalDtype) or name in dataset.many_levels
        if (is_whole or has_levels) and column.isna().mean() <= MOST_GAPS:
            codes, values = pd.factorize(column, sort=True)
            if FEWEST_SUBJECTS <= len(values) < 0.9 * column.count():
                found[str(name)] = np.where(codes < 0, np.nan, codes)
    return found


def subject_columns(dataset: Dataset, codes: Columns) -> Iterator[str]:
    """Those of `codes` that seem to say whom each row is of, by their name or by how the target goes with them."""
    for name, values in codes.items():
        column = dataset.table[name]
        if name in dataset.subjects or is_named(name, PERSON_WORDS) or names_subjects(name):
            yield name
        elif (
            column.dtype.kind == "f"
            or column.astype("category").cat.categories.str.contains(r"^\S*\d\S*$").mean() > 0.9
        ):
            known = ~np.isnan(values)
            if acts_as_subject(name, values[known], dataset.target[known], bool(dataset.classes)):
                yield name


def acts_as_subject(name: str, values: np.ndarray, target: np.ndarray, has_classes: bool) -> bool:
    """Rows with one code have much the same target, and those with the next code have not."""
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if len(sizes) < FEWEST_CODES or len(values) < 2 * len(sizes) or np.any(values % 1):
        return False
    # By code, and within it at random, so that neighbours in the file do not stand for their code.
    order = np.lexsort([np.random.default_rng(0).random(len(codes)), codes])
    steps = np.diff(target[order] if has_classes else standardised(rankdata(target))[order])
    distances, same_code = (steps != 0) * 1.0 if has_classes else steps**2, np.diff(codes[order]) == 0
    within, between = distances[same_code].mean(), distances[~same_code].mean()
    if np.count_nonzero(distances[~same_code]) < FEWEST_CODES / 2:
        return False
    if names_subjects(name) or words_in(name)[-1] in SERIAL_WORDS:
        return within < 0.6 * between
    return len(sizes) >= 2 * FEWEST_CODES and within < 0.15 * between


def time_columns(dataset: Dataset, codes: Columns) -> dict[str, np.ndarray]:
    """Those that may say when each row came about, as seconds or their own numbers.

    A date of birth is an attribute, and so is a number such as `year`, unless the table is laid out by it.
    """
    found = {}
    for name, column in dataset.table.items():
        words, is_date = set(words_in(str(name))), column.dtype.kind == "M"
        if not (is_date or (column.dtype.kind == "f" and words & TIME_WORDS)):
            continue
        if column.isna().mean() > MOST_GAPS or column.nunique() < FEWEST_TIMES or words & {"birth", "born", "dob"}:
            continue
        times = ((column - column.min()).dt.total_seconds() if is_date else column).to_numpy()
        is_in_order = column.dropna().is_monotonic_increasing or column.dropna().is_monotonic_decreasing
        if (is_date and not words & ATTRIBUTE_WORDS) or is_in_order or panel_units(dataset, times, codes, runs=True):
            found[str(name)] = times
    return found


def panel_units(dataset: Dataset, times: np.ndarray, codes: Columns, runs: bool = False) -> list[str]:
    """The columns whose units each have rows at most of the table's times, the likeliest first.

    A unit has one row a time, unless the column seems to be one of subjects. With `runs`, only that will do, and the
    file must have each unit's rows in order.
    """
    subjects, found = set(subject_columns(dataset, codes)), []
    for name, values in codes.items():
        rows = pd.DataFrame({"unit": values, "time": times, "target": dataset.target}).dropna()
        units, pairs = rows.groupby("unit"), len(rows.drop_duplicates(["unit", "time"]))
        is_once = pairs >= 0.95 * len(rows)
        if (
            pairs >= 0.5 * units.ngroups * rows["time"].nunique() > 0
            and (is_once or (name in subjects and not runs))
            and not (runs and (units["time"].diff() <= 0).mean() > 0.05)
            and (units["target"].nunique() > 1).mean() > 0.1  # Else a unit's past gives the answer away.
            and not is_named(name, STUDIED_WORDS | TIME_WORDS | {"hour", "hr", "minute"})
        ):
            found.append((is_once, name in subjects, units.ngroups, name))
    return [name for *_, name in sorted(found, reverse=True)]
