"""A user's table of results, read column by column as labels or as numbers."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError
from fairtrial.tables.formats.files import read_grid
from fairtrial.tables.formats.spelling import folded, tidy, without_guard
from fairtrial.tables.reading.columns import Column, declared_missing, read_columns
from fairtrial.tables.reading.header import Shape, shape_of
from fairtrial.tables.reading.layout import cut_out_table
from fairtrial.wording import flag, quoted

FOLD_WORDS = r"(cv|(cv|outer|k)?[ _-]?(fold|split)|trial|seed|run|rep|repeat|repetition|iter|iteration|resample)"
FOLD_COLUMN = re.compile(rf"{FOLD_WORDS}([ _.-]?(id|no|nr|number|index|idx))?")
FOLD_LABEL = re.compile(rf"(.*[\W_\d])?{FOLD_WORDS}[ _.#=-]*\d+([\W_].*)?", re.IGNORECASE)
ID_COLUMN = re.compile(r"(.*[ _.])?(ids?|index|idx)|row|no\.?|#|unnamed: 0")


class PlainTable:
    """`notes` gathers what the user should be told. `key` is a column's name that helps to find the header."""

    def __init__(self, path: str, options: TableOptions, key: str) -> None:
        self.missing, self.decimal = declared_missing(options.missing), options.decimal
        self.not_missing = options.not_missing
        grid = read_grid(Path(path), options.model_copy(update={"target": key}))
        self.grid = cut_out_table(grid, options.header, key, self.missing)
        self.names, self.notes = self.grid.names or [], list(self.grid.notes)

    def named(self, pattern: re.Pattern[str]) -> list[str]:
        return [name for name in self.names if pattern.fullmatch(folded(name))]

    def id_columns(self) -> list[str]:
        """With the row labels that pandas and R write under no name, and which the reader has called 1."""
        nameless = self.names[0] == "1" and any("no name in the header" in note for note in self.notes)
        return ["1"] * nameless + self.named(ID_COLUMN)

    def texts(self, name: str) -> list[str]:
        """As written: a method may be called NA, and the datasets 1.1 and 1.10 are two."""
        return [tidy(without_guard(cell)) for cell in self.grid.columns[self.names.index(name)].text.to_pylist()]

    def labels(self, name: str) -> list[str]:
        labels = self.texts(name)
        if "" in labels:
            raise UserError(f"Column {quoted(name)} is empty on {self.grid.place(labels.index(''))}. Fill it in.")
        return labels

    def words(self, name: str) -> np.ndarray:
        """Which cells are neither numbers nor gaps."""
        cells = self.texts(name)
        words = {cell for cell in set(cells) if shape_of(cell, self.missing) in (Shape.WORD, Shape.DATE)}
        return np.array([cell in words for cell in cells])

    def columns(self, names: list[str]) -> list[Column]:
        """Read together, so that they agree on the decimal mark."""
        grid = replace(self.grid, columns=[self.grid.columns[self.names.index(name)] for name in names])
        columns = list(read_columns(grid, names, self.missing, self.decimal, set(), set(), self.not_missing))
        self.notes += [note for column in columns for note in column.notes]
        return columns

    def scores(self, names: list[str]) -> np.ndarray:
        """A row for each of `names`, with NaN for a gap."""
        # Checked first, as the reader of datasets would offer to take such a column as categories.
        for name in names:
            if (words := self.words(name)).any():
                row = int(words.argmax())
                cell = self.grid.cell(name, row)
                raise UserError(
                    f"The score on {self.grid.place(row)} is {quoted(cell)}, which is not a number. Correct it, or "
                    f"give {flag('missing', cell)} if it marks a failure."
                )
        gaps = np.full(len(self.grid.lines), np.nan)
        scores = np.array([gaps if column.levels else column.values for column in self.columns(names)])
        if np.isnan(scores).all():
            raise UserError("No row has a score that is a number.")
        return scores
