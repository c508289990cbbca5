"""A pandas DataFrame as an Arrow table, which is then read as a parquet file is. Each column says what it was."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairtrial.errors import UserError
from fairtrial.tables.formats.parquet import FRAME_TYPE
from fairtrial.tables.formats.spelling import folded
from fairtrial.wording import quoted

MOST_VALUES_KEPT = 1000


def as_frame(table: Any) -> pd.DataFrame | None:
    """Of pandas, or of a library that converts to it, as Polars and Arrow do."""
    table = table.to_pandas() if hasattr(table, "to_pandas") else table
    return table if isinstance(table, pd.DataFrame) else None


def name_of(label: Any) -> str:
    return " ".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def with_index(frame: pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    """The index is no data, but for those of its levels that are `wanted` and are no columns."""
    absent = set(map(folded, wanted)) - {folded(name_of(label)) for label in frame}
    levels = [name for name in frame.index.names if name is not None and folded(name_of(name)) in absent]
    return frame.reset_index(levels) if levels else frame


def arrow_table(frame: pd.DataFrame) -> pa.Table:
    fields: dict[str, pa.Field] = {}
    columns = []
    for label, column in frame.items():
        if (name := name_of(label)) in fields:
            raise UserError(f"Two columns are named {quoted(name)}. Rename one.")
        columns.append(cells := _cells(column))
        described = {"label": int(label) if isinstance(label, int | np.integer) else name} | _described(column, cells)
        fields[name] = pa.field(name, cells.type, metadata={FRAME_TYPE: json.dumps(described)})
    return pa.Table.from_arrays(columns, schema=pa.schema(fields.values()))


def _cells(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        return _cells(column.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    elif isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    elif column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif column.dtype == np.float16:
        column = column.astype(np.float32)
    try:
        cells = pa.array(column, from_pandas=True)
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        if isinstance(column.dtype, pd.IntervalDtype) or pa.types.is_nested(cells.type):
            raise pa.ArrowTypeError
    except (pa.ArrowException, OverflowError):  # It mixes kinds of value, or has some that Arrow does not know.
        cells = pa.array([str(cell) for cell in column], pa.string(), mask=column.isna().to_numpy())
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        return cells.cast(pa.timestamp(cells.type.unit))  # in UTC
    return cells.cast(pa.string()) if pa.types.is_large_string(cells.type) or pa.types.is_null(cells.type) else cells


def _described(column: pd.Series, cells: pa.Array) -> dict[str, Any]:
    """As `data.frame_types` takes it."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = [each if isinstance(each, int | float) else str(each) for each in column.cat.categories.tolist()]
        return {"dtype": "category", "values": values, "ordered": bool(column.cat.ordered)}
    if pa.types.is_string(cells.type):
        distinct = cells.drop_null().unique()
        return {"dtype": "text", "values": sorted(distinct.to_pylist()) if len(distinct) <= MOST_VALUES_KEPT else []}
    if pa.types.is_boolean(cells.type):
        return {"dtype": "bool" if column.dtype == bool else "boolean", "values": [False, True]}
    return {"dtype": str(column.dtype)}
