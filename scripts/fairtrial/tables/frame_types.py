"""Gives what was read from a DataFrame or a parquet file the labels, the dtypes and the spellings that it had there.

A column's type has its `dtype`; for categories, text and booleans their `values`; and in a DataFrame its `label`.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from fairtrial.tables.dataset import Dataset
from fairtrial.tables.features import arrays_of, category_type
from fairtrial.tables.formats.spelling import number_text, tidy

FrameType = Mapping[str, Any]


def with_own_types(table: pd.DataFrame, names: list[str], types: Mapping[str, FrameType]) -> pd.DataFrame:
    arrays = arrays_of(table)
    labels = [types.get(name, {}).get("label", name) for name in names]
    if len(set(map(type, labels))) > 1:  # scikit-learn refuses a mixture.
        labels = list(map(str, labels))
    columns = [_restored(arrays[name], types[name]) if name in types else arrays[name] for name in names]
    return pd.DataFrame(dict(zip(labels, columns, strict=True)), index=range(len(table)))


def class_labels(dataset: Dataset) -> np.ndarray:
    """As its DataFrame had them, or else as pandas would read them from its file."""
    own, classes = dataset.frame_types.get(dataset.target_name, {}), dataset.classes
    numbers = list(map(as_number, classes))
    if "values" in own:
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
    by_spelling = _by_spelling(*values)
    numbers = bool(values) and not isinstance(values[0], str | bool)
    return [by_spelling.get(level, as_number(level) if numbers else level) for level in levels]


def as_number(level: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(level)
    return level


@lru_cache(maxsize=1024, typed=True)
def _by_spelling(*values: Any) -> dict[str, Any]:
    return {spell(str(value)): value for spell in (_plainest, tidy) for value in values}


def _plainest(text: str) -> str:
    number = as_number(text)
    return tidy(text).lower() if isinstance(number, str) else number_text(float(number))


def _restored(array: Any, own: FrameType) -> Any:
    dtype, values = own["dtype"], own.get("values", [])
    if dtype == "float64":
        return array
    if dtype == "category" and array.dtype.kind == "f":
        array = pd.Categorical([None if np.isnan(value) else number_text(value) for value in array.tolist()])
    if isinstance(array, pd.Categorical):
        levels = own_values(array.categories.tolist(), values)
        if dtype in ("bool", "boolean") and all(isinstance(level, bool) for level in levels):
            switches = pd.array([*levels, None], "boolean")[array.codes]
            return switches if dtype == "boolean" or switches.isna().any() else switches.to_numpy(bool)
        declared = values if dtype == "category" else []
        code_of = {value: code for code, value in enumerate(dict.fromkeys([*declared, *levels]))}
        codes = np.array([*map(code_of.get, levels), -1])[array.codes]
        return pd.Categorical.from_codes(codes, dtype=category_type(*code_of, ordered=own.get("ordered", False)))
    if dtype.startswith("timedelta"):
        array = pd.to_timedelta(array, unit="s").array
    # Times get the unit of training, as pandas would choose one by the rows at hand.
    if array.dtype.kind in "mM":
        with suppress(TypeError, ValueError):
            return array.astype(dtype) if dtype.startswith(("timedelta", "datetime")) else array
    elif dtype.lower().startswith(("int", "uint", "float", "double")):
        # New rows may have gaps or fractions, which whole numbers cannot hold.
        with suppress(TypeError, ValueError), np.errstate(all="ignore"):
            cast = array.astype(dtype) if dtype in np.sctypeDict else pd.array(array, "Float64").astype(dtype)
            if cast.dtype.kind == "f" or np.array_equal(np.asarray(cast.astype(float)), array, equal_nan=True):
                return cast
    return array
