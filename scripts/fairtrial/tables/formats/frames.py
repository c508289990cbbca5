"""DataFrames and Arrow arrays as columns that declare their types."""

import io
import json
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairtrial.errors import UserError
from fairtrial.tables.formats.grid import Cells, trimmed
from fairtrial.tables.formats.spelling import folded
from fairtrial.wording import quoted

FRAME_TYPE = b"fairtrial_frame_type"  # in the metadata of a parquet column that came from a DataFrame
MOST_VALUES_KEPT = 1000
PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


class Declared(Cells):
    """Numbers, booleans, strings, or times in UTC. They become text only for a message or for another file's rules."""

    def __init__(self, values: pa.Array, frame_type: dict[str, Any]) -> None:
        self.values, self.frame_type = values, frame_type  # The latter is as `tables.frame_types` takes it.
        self.is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
        self.is_time = pa.types.is_timestamp(values.type) or pa.types.is_date(values.type)

    @cached_property
    def text(self) -> pa.StringArray:
        return trimmed(self.values.cast(pa.string()))

    @property
    def stored_as_number(self) -> np.ndarray | None:  # type: ignore[override]
        return np.ones(len(self.values), dtype=bool) if self.is_number else None

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.values[rows] if isinstance(rows, slice) else self.values.take(rows), self.frame_type)

    def as_labels(self) -> Self:
        """A level is known by its spelling, so the float32 0.1 must not become 0.10000000149."""
        if not pa.types.is_float32(self.values.type):
            return self
        return type(self)(self.values.cast(pa.string()).cast(pa.float64()), self.frame_type)

    def numbers(self) -> np.ndarray:
        """Times are seconds since 1970."""
        if not self.is_time:
            return self.values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return (self.values.to_numpy(zero_copy_only=False) - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def declared(cells: pa.Array) -> Declared:
    """Raises Arrow's own error for what is neither a number, a time nor text."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        levels = declared(cells.dictionary)
        if levels.is_time or pa.types.is_duration(kind.value_type):
            return levels.take(cells.indices)
        values = levels.as_labels().values
        own = {"dtype": "category", "values": values.drop_null().to_pylist(), "ordered": kind.ordered}
        return Declared(values.take(cells.indices), own)
    if pa.types.is_timestamp(kind):
        zone = f", {kind.tz}" if kind.tz else ""
        return Declared(cells.cast(pa.timestamp(kind.unit)), {"dtype": f"datetime64[{kind.unit}{zone}]"})
    if pa.types.is_date(kind):
        return Declared(cells, {"dtype": "datetime64[us]"})
    if pa.types.is_duration(kind):
        seconds = cells.cast(pa.int64()).to_numpy(zero_copy_only=False) / PER_SECOND[kind.unit]
        return Declared(pa.array(seconds, from_pandas=True), {"dtype": f"timedelta64[{kind.unit}]"})
    if pa.types.is_boolean(kind):
        return Declared(cells, {"dtype": "boolean" if cells.null_count else "bool", "values": [False, True]})
    if pa.types.is_decimal(kind):  # Arrow's direct cast does not always give the nearest float.
        return declared(cells.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return Declared(cells, {"dtype": np.dtype(kind.to_pandas_dtype()).name})
    distinct = (text := cells.cast(pa.string())).drop_null().unique()
    values = sorted(distinct.to_pylist()) if len(distinct) <= MOST_VALUES_KEPT else []
    return Declared(text, {"dtype": "text", "values": values})


def declared_by(column: pd.Series) -> Declared:
    cells = declared(_arrow(column))
    if column.dtype.kind in "iufb" and not isinstance(column.dtype, pd.SparseDtype):  # It may be a nullable kind.
        cells.frame_type["dtype"] = (
            "boolean" if column.dtype.kind == "b" and column.dtype != bool else str(column.dtype)
        )
    return cells


def _arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.cat.codes.to_numpy(), _arrow(column.cat.categories.to_series())
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels, ordered=column.cat.ordered)
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    elif isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    elif column.dtype == np.float16:
        column = column.astype(np.float32)
    with suppress(pa.ArrowException, OverflowError):  # It mixes kinds of value, or has some that Arrow does not know.
        cells = pa.array(column, from_pandas=True)
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        if not (isinstance(cells.type, pa.BaseExtensionType) or pa.types.is_nested(cells.type)):
            return cells.cast(pa.string()) if pa.types.is_binary(cells.type) else cells
    return pa.array([str(cell) for cell in column], pa.string(), mask=column.isna().to_numpy())


def frame_as_parquet(table: Any, roles: Collection[str]) -> bytes:
    """`roles` are the columns that options name, which may be levels of the index."""
    if (frame := as_frame(table)) is None:
        raise UserError(f"should be a DataFrame or the path of a table, not a {type(table).__name__}.")
    if frame.empty:
        raise UserError("the DataFrame is empty.")
    fields: dict[str, pa.Field] = {}
    columns = []
    for label, column in with_index(frame, roles).items():
        if (name := name_of(label)) in fields:
            raise UserError(f"Two columns are named {quoted(name)}. Rename one.")
        cells = declared_by(column)
        own = {"label": int(label) if isinstance(label, int | np.integer) else name} | cells.frame_type
        fields[name] = pa.field(name, cells.values.type, metadata={FRAME_TYPE: json.dumps(own)})
        columns.append(cells.values)
    pq.write_table(pa.Table.from_arrays(columns, schema=pa.schema(fields.values())), stream := io.BytesIO())
    return stream.getvalue()


def as_frame(table: Any) -> pd.DataFrame | None:
    """Of pandas, or of a library that converts to it, as Polars and Arrow do."""
    table = table.to_pandas() if hasattr(type(table), "to_pandas") else table
    return table if isinstance(table, pd.DataFrame) else None


def name_of(label: Any) -> str:
    return " ".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def with_index(frame: pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    """The index is no data, but for those of its levels that are `wanted` and are no columns."""
    levels = [name for name in frame.index.names if name is not None and folded(name_of(name)) in map(folded, wanted)]
    levels = [name for name in levels if folded(name_of(name)) not in (folded(name_of(label)) for label in frame)]
    return frame.reset_index(levels) if levels else frame
