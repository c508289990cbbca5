"""A user's file as a Dataset."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fairtrial.config.table_options import TableOptions
from fairtrial.data.dataset import Dataset
from fairtrial.data.formats.dt import read_dt
from fairtrial.data.formats.files import check_file
from fairtrial.data.tables.columns import Column, numbers_as_categories, restricted
from fairtrial.data.tables.names import column_list
from fairtrial.data.tables.reading import Judged, Reading, read_table
from fairtrial.errors import UserError


def read_dataset(path: str, options: dict[str, Any]) -> Dataset:
    """`options` are those of `TableOptions`."""
    settings = TableOptions(**options)
    if is_dt(path):
        return read_proben1(path, settings)
    with naming(path):
        return as_dataset(read_table(Path(path), settings))


def inspect_file(path: str, options: dict[str, Any]) -> Reading:
    """How the file is read. It needs no target, and a table unfit for a study is described, not refused."""
    settings = TableOptions(**options)
    if is_dt(path):
        return as_reading(read_proben1(path, settings))
    with naming(path):
        return read_table(Path(path), settings)


@contextmanager
def naming(path: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    except MemoryError as error:
        raise UserError(f"{path}: The table does not fit in memory. Use a sample of its rows.") from error


def is_dt(path: str) -> bool:
    return Path(path).suffix.lower() == ".dt"


def read_proben1(path: str, options: TableOptions) -> Dataset:
    with naming(path):
        check_file(Path(path))
    dataset = read_dt(path)
    given = options.model_dump(exclude_defaults=True)
    own = {"target": dataset.target_name, "task": dataset.task}
    if unused := [f"--{key}" for key, value in given.items() if value != own.get(key)]:
        raise UserError(f"{path}: A .dt file declares its own inputs and outputs. Leave out {' and '.join(unused)}.")
    return dataset


def as_dataset(reading: Reading) -> Dataset:
    if reading.task is None:
        names = [judged.column.name for judged in reading.columns]
        raise UserError(f"Name the column to predict with --target (in a config, `target`). {column_list(names)}")
    if reading.fault:
        raise UserError(reading.fault)
    (target,) = reading.having("target")
    rows = ~np.isnan(target.values)
    if reading.task == "classification" and target.levels is None:
        target = numbers_as_categories(target)
    features = [restricted(column, rows) for column in reading.having("feature")]
    groups = [restricted(column, rows).values.astype(np.int64) for column in reading.having("group")]
    return Dataset(
        features=np.column_stack([column.values for column in features]),
        feature_names=[column.name for column in features],
        levels=[column.levels for column in features],
        target=target.values[rows],
        target_name=target.name,
        task=reading.task,
        classes=target.levels or [],
        groups=groups[0] if groups else None,
        left_out={judged.column.name: judged.reason for judged in reading.columns if judged.reason},
        notes=reading.notes,
    )


def as_reading(dataset: Dataset) -> Reading:
    columns = [
        Judged(Column(name, values, levels), "numeric" if levels is None else "categorical", "feature")
        for name, values, levels in zip(dataset.feature_names, dataset.features.T, dataset.levels, strict=True)
    ]
    target = Column(dataset.target_name, dataset.target, dataset.classes or None)
    columns.append(Judged(target, "categorical" if dataset.classes else "numeric", "target"))
    return Reading("a Proben1 file", columns, dataset.notes, dataset.task)
