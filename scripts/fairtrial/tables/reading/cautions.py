"""Warnings about columns that are read as written, but may not mean what they say."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairtrial.tables.formats.spelling import number_text
from fairtrial.tables.reading.codes import suspects
from fairtrial.tables.reading.columns import Column, declared_missing, sentinels_in
from fairtrial.tables.reading.layout import total_labels
from fairtrial.wording import flag, listed, quoted

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def huge_value_notes(columns: list[Column]) -> list[str]:
    names = [column.name for column in columns if np.any(np.abs(column.values) > LARGEST_FLOAT32)]
    return [
        f"There are values beyond {LARGEST_FLOAT32:.1e} in {listed(names, 20)}. Methods that work in float32, such as "
        "XGBoost, may fail on them. Rescale them, or give --missing if they stand for missing data."
    ] * bool(names)


def code_notes(columns: list[Column], not_missing: list[str]) -> list[str]:
    """Of those that were not taken as missing, unless the user said to keep them."""
    found: dict[str, list[str]] = {}
    kept = sentinels_in(declared_missing(not_missing))
    for column in columns:
        for value in (code for code, _ in suspects(column) if code not in kept):
            found.setdefault(number_text(value), []).append(column.name)
    return [
        f"The value {value} stands apart in {listed(names)}, and may be a code for missing data. It is used as a "
        f"number unless you give {flag('missing', value)}."
        for value, names in found.items()
    ]


def label_notes(column: Column) -> Iterator[str]:
    name, levels = quoted(column.name), column.levels or []
    if totals := total_labels(column):
        yield (
            f"Column {name} has {quoted(levels[totals[0]])}. Such rows are read as data, as they do not hold the sums "
            "of the rows above them. If they are sums all the same, delete them."
        )
    # Merged cells saved as text, and pivot tables, write a label on the first row of its block alone.
    if levels and not np.isnan(column.values[0]) and 2 <= len(levels) == len(column.known) <= len(column.values) / 2:
        yield (
            f"Column {name} has each value once, with empty cells below. These count as missing: "
            "if they mean 'as above', fill them in."
        )


def target_copy_notes(features: list[Column], target: Column) -> list[str]:
    rows = ~np.isnan(target.values)
    known = target.known
    codes, distinct = pd.factorize(known)
    examples = np.empty(len(distinct), np.int64)  # a row that has each value
    examples[codes] = np.arange(len(codes))

    def is_copy(values: np.ndarray) -> bool:
        recoding = values[examples]
        few_values = len(examples) <= len(known) / 5  # among many, any two columns pair up
        recoded = few_values and len(np.unique(recoding)) == len(recoding) and np.array_equal(recoding[codes], values)
        return len(recoding) > 1 and (recoded or (target.levels is None and np.array_equal(values, known)))

    return [
        f"Column {quoted(feature.name)} is the target under another name, so methods will look perfect. "
        f"To leave it out, give {flag('drop', feature.name)}."
        for feature in features
        if is_copy(feature.values if len(known) == len(rows) else feature.values[rows])
    ]
