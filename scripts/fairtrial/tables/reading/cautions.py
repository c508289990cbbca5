"""Warnings about columns that are read as written, but may not mean what they say."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairtrial.tables.formats.grid import Grid
from fairtrial.tables.formats.spelling import number_text
from fairtrial.tables.reading.columns import Column
from fairtrial.wording import flag, listed, quoted

NINES = [10.0**digits - 1 for digits in range(2, 10)]
USUAL_SENTINELS = [
    *NINES,
    *(-nines for nines in NINES),
    *(-1.0, -9.0, -200.0, -777.0, -888.0, -99.9, -99.99, -999.25, -999.9, -9999.9, 999.9, 9999.9),
    *(-32768.0, -2147483648.0, 1e20, 1e30, -1e30),
]
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
TOTAL_LABEL = re.compile(r"(.* )?(sub-?)?totals?:?|(zwischen)?summe|gesamt(ergebnis)?", re.IGNORECASE)
LEVELS_SEARCHED = 10_000


def huge_value_notes(columns: list[Column]) -> list[str]:
    names = [column.name for column in columns if np.any(np.abs(column.values) > LARGEST_FLOAT32)]
    return [
        f"There are values beyond {LARGEST_FLOAT32:.1e} in {listed(names, 20)}. Methods that work in float32, such as "
        "XGBoost, may fail on them. Rescale them, or give --missing if they stand for missing data."
    ] * bool(names)


def class_named_na_notes(target: Column, grid: Grid) -> list[str]:
    """Among codes such as EU and APAC, NA may be North America."""
    if not target.levels or not all(re.fullmatch("[A-Z]{2,5}", level) for level in target.levels):
        return []
    if not any(grid.cell(target.name, row) == "NA" for row in np.flatnonzero(np.isnan(target.values)).tolist()):
        return []
    return [f"The target {quoted(target.name)} has 'NA', counted as missing. If it is a class, give --not-missing=NA."]


def sentinel_notes(columns: list[Column]) -> list[str]:
    found: dict[str, list[str]] = {}
    for column in columns:
        for value in likely_sentinels(column.known) if column.levels is None else []:
            found.setdefault(number_text(value), []).append(column.name)
    return [
        f"The value {value} stands apart in {listed(names)}, and may be a sentinel for missing data. It is used as a "
        f"number unless you give {flag('missing', value)}."
        for value, names in found.items()
    ]


def label_notes(column: Column) -> Iterator[str]:
    name, levels = quoted(column.name), column.levels or []
    for code, level in enumerate(levels[:LEVELS_SEARCHED]):
        if TOTAL_LABEL.fullmatch(level) and np.mean(column.values == code) < 0.25:
            yield (
                f"Column {name} has {quoted(level)}. Such rows are read as data: if they are sums of other rows, "
                "delete them."
            )
            break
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


def likely_sentinels(known: np.ndarray) -> list[float]:
    """Usual sentinels that stand apart from the rest of a column."""
    least, most = float(known.min(initial=np.inf)), float(known.max(initial=-np.inf))
    within = [value for value in USUAL_SENTINELS if least <= value <= most]
    if not within or not (usual := np.isin(known, within)).any():
        return []
    suspects = []
    for value, count in zip(*np.unique(known[usual], return_counts=True), strict=True):
        ordinary = abs(value) < 99  # -1, -9 are also ordinary values, so they need more to go on
        if ordinary and count < max(3, 0.01 * len(known)):
            continue
        rest = known[~usual | (np.abs(known) < abs(value))]
        if len(rest) == 0 or rest.min() == rest.max():
            continue
        low, high = rest.min(), rest.max()
        far_outside = max(low - value, value - high) > high - low
        only_negative = value < 0 <= low
        counts = np.unique(rest, return_counts=True)[1]
        is_spike = value < 0 and count >= 3 * counts.max()
        if (only_negative and len(counts) > 10) if ordinary else (far_outside or only_negative or is_spike):
            suspects.append(float(value))
    return suspects
