"""Anyone's table of scores, with the columns dataset, method and score."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fairtrial.analysis.scores import whole_mean
from fairtrial.config.table_options import TableOptions
from fairtrial.data.formats.files import check_file, read_grid
from fairtrial.data.formats.grid import Grid
from fairtrial.data.formats.spelling import folded, tidy
from fairtrial.data.tables.columns import declared_missing, read_columns
from fairtrial.data.tables.header import Shape, shape_of
from fairtrial.data.tables.layout import cut_out_table
from fairtrial.data.tables.names import column_list
from fairtrial.data.tables.user_file import naming
from fairtrial.data.wording import counted, flag, listed, quoted
from fairtrial.errors import UserError

COLUMNS = ("dataset", "method", "score")
MOST_DATASETS = 2000  # The Bayesian test keeps 20,000 draws for each.
MOST_METHODS = 200


def read_scores(path: str, options: TableOptions) -> tuple[pd.DataFrame, list[str]]:
    """A row a dataset and a column a method, NaN where a score is empty; and what the user should be told."""
    with naming(path):
        check_file(Path(path))
        missing = declared_missing(options.missing)
        grid = read_grid(Path(path), options.model_copy(update={"target": "score"}))
        grid = cut_out_table(grid, options.header, "score", missing)
        dataset, method, score = (_position(grid, name) for name in COLUMNS)
        scores, notes = _numbers(grid, score, missing, options.decimal)
        rows = pd.DataFrame({"dataset": _labels(grid, dataset), "method": _labels(grid, method), "score": scores})
        return _by_dataset_and_method(rows), [*grid.notes, *notes, *_remarks(rows)]


def _position(grid: Grid, wanted: str) -> int:
    names = grid.names or []
    found = [position for position, name in enumerate(names) if folded(name).removesuffix(".1") == wanted]
    if len(found) > 1:
        raise UserError(f"Two columns are named '{wanted}'. Rename one.")
    if not found:
        raise UserError(
            f"There is no column '{wanted}'. The table needs the columns dataset, method and score, with a row for "
            f"each method on each dataset. {column_list(names)}"
        )
    return found[0]


def _labels(grid: Grid, position: int) -> list[str]:
    """As written: a method may be called NA, and the datasets 1.1 and 1.10 are two."""
    labels = [tidy(cell) for cell in grid.columns[position].text.to_pylist()]
    if "" in labels:
        column = (grid.names or [])[position]
        raise UserError(f"Column {quoted(column)} is empty on {grid.place(labels.index(''))}. Fill it in.")
    return labels


def _numbers(grid: Grid, position: int, missing: set[str], decimal: str | None) -> tuple[np.ndarray, list[str]]:
    # Checked first, as the reader of datasets would offer to take such a column as categories.
    for row, cell in enumerate(grid.columns[position].text.to_pylist()):
        if shape_of(cell, missing) in (Shape.WORD, Shape.DATE):
            raise UserError(
                f"The score on {grid.place(row)} is {quoted(cell)}, which is not a number. Correct it, or give "
                f"{flag('missing', cell)} if it marks a failure."
            )
    (column,) = read_columns(replace(grid, columns=[grid.columns[position]]), ["score"], missing, decimal, set(), set())
    if column.levels is not None or np.isnan(column.values).all():
        raise UserError("No row has a score that is a number.")
    return column.values, column.notes


def _by_dataset_and_method(rows: pd.DataFrame) -> pd.DataFrame:
    for column, most in (("dataset", MOST_DATASETS), ("method", MOST_METHODS)):
        if (size := rows[column].nunique()) > most:
            raise UserError(f"The table has {counted(size, column)}, and at most {most:,} can be ranked.")
    sizes = pd.crosstab(rows["dataset"], rows["method"]).stack()
    if absent := sizes.index[sizes == 0].tolist():
        dataset, method = absent[0]
        others = f" (and {counted(len(absent) - 1, 'more pair')} of the two)" if len(absent) > 1 else ""
        raise UserError(
            f"There is no row for the method {quoted(method)} on the dataset {quoted(dataset)}{others}. Check their "
            "spelling. If it failed there, add the row with an empty score, and it comes last."
        )
    return rows.groupby(["dataset", "method"])["score"].agg(whole_mean).unstack()


def _remarks(rows: pd.DataFrame) -> list[str]:
    notes = []
    sizes = rows.groupby(["dataset", "method"]).size()
    if sizes.max() > 1:
        dataset, method = sizes.idxmax()
        each = "Each method has" if sizes.min() == sizes.max() else f"Unlike some others, {quoted(method)} has"
        where = "each dataset" if sizes.min() == sizes.max() else quoted(dataset)
        notes.append(f"{each} {sizes.max():,} rows on {where}. Such rows are averaged: the dataset is the unit.")
    if failed := sorted(set(rows.loc[rows["score"].isna(), "method"])):
        notes.append(f"A score is missing for {listed(failed)}. A method comes last on a dataset where it lacks one.")
    return notes
