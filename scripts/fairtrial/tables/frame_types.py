"""Gives what was read from a DataFrame the labels, the dtypes and the spellings that it had there.

A column's type has its `label`, its `dtype`, and for categories, text and booleans their `values`.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from fairtrial.tables.dataset import Dataset
from fairtrial.tables.formats.spelling import number_text, tidy

FrameType = Mapping[str, Any]


def with_own_types(frame: pd.DataFrame, types: Mapping[str, FrameType]) -> pd.DataFrame:
    if not types:
        return frame
    labels = [types[name]["label"] for name in frame]
    if len(set(map(type, labels))) > 1:  # scikit-learn refuses a mixture.
        labels = list(map(str, labels))
    columns = {label: _restored(frame[name], types[name]) for label, name in zip(labels, frame, strict=True)}
    return pd.DataFrame(columns, index=frame.index)


def class_labels(dataset: Dataset) -> np.ndarray:
    """As its DataFrame had them, or else as pandas would read them from its file."""
    own, classes = dataset.frame_types.get(dataset.target_name, {}), dataset.classes
    numbers = list(map(as_number, classes))
    if own.get("values"):
        labels = own_values(classes, own["values"])
    elif set(classes) <= {"true", "false"}:
        labels = [name == "true" for name in classes]
    elif not any(isinstance(number, str) for number in numbers):
        labels = numbers
    else:
        labels = [dataset.class_spellings.get(name, name) for name in classes]
    is_text = any(isinstance(label, str) for label in labels)
    return np.array(list(map(str, labels)), object) if is_text else np.array(labels)


def own_values(levels: Sequence[str], values: Sequence[Any]) -> list[Any]:
    """The one of `values` that each level was read from. A level that has none is of their kind, if it can be."""
    by_spelling = {spell(str(value)): value for spell in (_plainest, tidy) for value in values}
    numbers = bool(values) and not any(isinstance(value, str | bool) for value in values)
    return [by_spelling.get(level, as_number(level) if numbers else level) for level in levels]


def as_number(level: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(level)
    return level


def _plainest(text: str) -> str:
    number = as_number(text)
    return tidy(text).lower() if isinstance(number, str) else number_text(float(number))


def _restored(column: pd.Series, own: FrameType) -> pd.Series:
    dtype, values = own["dtype"], own.get("values", [])
    if column.dtype.kind == "f" and dtype == "text" and values and all(value.isdecimal() for value in values):
        # Codes that were kept as text. Their categories must not depend on which rows are at hand.
        column, own = column.map(number_text, na_action="ignore").astype("category"), {"ordered": False}
        dtype = "category"
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = own_values(column.cat.categories.tolist(), values)
        column = column.cat.rename_categories(levels)
        if dtype == "category":
            known = set(values)
            return column.cat.set_categories([*values, *(new for new in levels if new not in known)], own["ordered"])
        if dtype in ("bool", "boolean") and all(isinstance(level, bool) for level in levels):
            return column.astype(object).astype("boolean" if column.isna().any() else dtype)
    elif column.dtype.kind == "M":
        with suppress(TypeError):
            return column.dt.tz_localize("UTC").dt.tz_convert(pd.DatetimeTZDtype.construct_from_string(dtype).tz)
    elif dtype.startswith("timedelta"):
        return pd.to_timedelta(column, unit="s")
    elif dtype.lower().startswith(("int", "uint", "float", "double")):
        with suppress(TypeError, ValueError):  # New rows may have gaps or fractions, which whole numbers cannot hold.
            typed = column.astype(dtype)
            return typed if typed.dtype.kind == "f" or typed.astype(float).equals(column) else column
    return column
