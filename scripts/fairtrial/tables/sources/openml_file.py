"""Reads the table of one OpenML task, from a mirror or as downloaded: a header, and the target in the last column."""

import json
import lzma
import zlib
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairtrial.errors import UserError
from fairtrial.tables.dataset import Dataset, Task
from fairtrial.tables.features import typed
from fairtrial.tables.reading.kinds import IDENTIFIERS, MOST_LEVELS, Kind, Sign, identifier_sign

METADATA_KEY = b"fairtrial"  # under it, a downloaded parquet file records its `task`, `left_out` and `notes`
MISSING_MARKS = ["", "?", "NA", "NaN", "nan"]
FREE_TEXT_WORDS = 4


def read_openml_file(path: str, task: Task | None) -> Dataset:
    """`task` is the type that a list of suites gives this task, if one does."""
    table, recorded = _read_table(path)
    if table.shape[1] < 2:
        raise UserError(f"{path} needs at least two comma-separated columns, with the target last.")
    notes = recorded.get("notes", [])
    numbers = [name for name in table if _is_numeric(table[name])]
    if infinite := int(np.isinf(table[numbers].astype(np.float64)).to_numpy().sum()):
        table[numbers] = table[numbers].replace([np.inf, -np.inf], np.nan)
        notes.append(f"Infinite values, taken as missing: {infinite}.")
    *columns, target_name = table.columns
    labelled = table[target_name].notna()
    if unlabelled := int((~labelled).sum()):
        table = table[labelled]
        notes.append(f"Rows dropped for having no target: {unlabelled}.")
    response = table[target_name]
    if response.nunique() < 2:
        raise UserError(f"{path}: the target '{target_name}' (the last column) has fewer than two different values.")

    task = task or recorded.get("task")
    if task is None:
        task = "regression" if _is_numeric(response) and response.nunique() > 2 else "classification"
        notes.append(f"Taken as {task} from the target's values. A row in the mirror's suites.csv can say otherwise.")
    if task == "regression" and not _is_numeric(response):
        raise UserError(f"{path}: the task is regression, but the last column, '{target_name}', is not numeric.")
    target, classes = _code(response) if task == "classification" else (_floats(response), [])

    kinds = {name: _kind(table[name]) for name in columns}
    left_out = {name: kind.objection for name, kind in kinds.items() if kind.objection}
    names = [name for name in columns if name not in left_out]
    if not names:
        raise UserError(f"{path} has no usable feature: every column is empty or an identifier.")
    return Dataset(
        table=pd.DataFrame({name: _typed(table[name], kinds[name]) for name in names}),
        target=target,
        target_name=target_name,
        task=task,
        classes=classes,
        left_out=recorded.get("left_out", {}) | left_out,
        many_levels=[name for name in names if kinds[name].type == "many-level"],
        notes=notes,
        source_rows=np.flatnonzero(labelled) if unlabelled else None,
    )


def _read_table(path: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    try:
        if path.endswith((".parquet", ".pq")):
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                stored = file.read()
            recorded = json.loads((stored.schema.metadata or {}).get(METADATA_KEY, "{}"))
            return stored.to_pandas().rename(columns=str), recorded
        table = pd.read_csv(path, na_values=MISSING_MARKS, keep_default_na=False, low_memory=False)
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        raise UserError(f"Cannot read {path}: {str(error).strip()}. Fetch or copy it again.") from error
    # pandas makes an index of the first cells when rows are longer than the header.
    if not table.index.equals(pd.RangeIndex(len(table))):
        raise UserError(f"{path} has more cells in a row than names in its header.")
    return table, {}


def _is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def _floats(column: pd.Series) -> np.ndarray:
    return column.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)


def _code(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each value's index among the sorted levels, NaN where it is missing, and those levels."""
    numeric = _is_numeric(column)
    codes, levels = pd.factorize(_floats(column) if numeric else column.astype("string"), sort=True)
    labels = [str(level).removesuffix(".0") if numeric else str(level) for level in levels]
    return np.where(codes < 0, np.nan, codes), labels


def _kind(column: pd.Series) -> Kind:
    if _is_numeric(column):
        return Kind("numeric")
    values = column.dropna().astype("string")
    distinct = values.nunique()
    if not distinct:
        return Kind("empty", "empty")
    if distinct > len(values) / 2 and values.str.split().str.len().mean() >= FREE_TEXT_WORDS:
        return Kind("text")
    if identifier_sign(str(column.name), *_code(column)) is Sign.UNIQUE:
        return IDENTIFIERS[Sign.UNIQUE]
    return Kind("many-level" if distinct > MOST_LEVELS else "categorical")


def _typed(column: pd.Series, kind: Kind) -> Any:
    if kind.type == "numeric":
        return _floats(column)
    return typed(*_code(column)) if kind.type == "categorical" else column.astype("string").array
