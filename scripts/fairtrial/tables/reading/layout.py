"""Cutting the table out of a grid: titles, footers, comments, totals and empty rows and columns go."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from fairtrial.errors import UserError
from fairtrial.tables.formats.delimited import SPACES
from fairtrial.tables.formats.grid import Grid, as_numpy
from fairtrial.tables.formats.spelling import looks_like_number, without_guard
from fairtrial.tables.reading.columns import Column
from fairtrial.tables.reading.header import find_layout
from fairtrial.tables.reading.names import unique_names
from fairtrial.wording import count, listed, quoted

MOST_FOOTER_ROWS = 20
SUMMARY_LABEL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average)( ?:)?", re.IGNORECASE)
# Max is also a name, so these count only in company.
STATISTIC_LABEL = re.compile(
    r"(median|(min|max)(imum)?|count|n|sd|sem?|std?[. ]*(dev)?|standard .+|variance)[.:]?", re.IGNORECASE
)
TOTAL_LABEL = re.compile(r"(.* )?(sub-?)?totals?:?|(zwischen)?summe|gesamt(ergebnis)?", re.IGNORECASE)
LEVELS_SEARCHED = 10_000
EXCEL_LAST_ROWS = (65_536, 1_048_576)
ROWS_OF_A_SUMMARY = 5
FEWEST_ADDENDS = 8
ROUNDING = 1e-3
MEAN_TOLERANCE = 0.01  # in standard deviations
IsData = Callable[[Grid, int], bool]  # whether a row that looks like a note or a total is data all the same


def cut_out_table(
    grid: Grid, header: bool | int | None, target: str | None, missing: set[str], is_data: IsData | None = None
) -> Grid:
    """A grid of data alone, with unique names."""
    if grid.is_typed and grid.columns and len(grid.lines):
        names, notes = unique_names(grid.names or [])
        return replace(grid, names=names, notes=grid.notes + notes)
    if not grid.columns or not (filled := grid.filled).any():
        raise UserError("The table is empty." if grid.names is None else "The table has no rows.")
    grid = keep_rows(grid, np.any(filled, axis=1))
    if grid.lines[-1] in EXCEL_LAST_ROWS:
        grid.notes.append(
            f"The table ends on {grid.place(-1)}, where Excel cuts off longer ones. Check that it is whole."
        )
    if grid.names is None:
        grid = below_header(grid, header, target, missing, is_data)
    written = list(map(without_guard, grid.names or [""] * len(grid.columns)))
    used = [index for index, full in enumerate(np.any(grid.filled, axis=0)) if full or written[index]]
    names, notes = unique_names([written[index] for index in used])
    if any(written) and (nameless := [name for name, index in zip(names, used, strict=True) if not written[index]]):
        notes.append(f"Columns with no name in the header are named by their number: {listed(nameless)}.")
    if len(names) == 1 and grid.delimiter:
        notes.append("Found only one column. If there are more, give --delimiter.")
    return replace(grid, columns=[grid.columns[index] for index in used], names=names, notes=grid.notes + notes)


def keep_rows(grid: Grid, keep: np.ndarray) -> Grid:
    return grid if keep.all() else grid.take(np.flatnonzero(keep))


def skip_rows(grid: Grid, skip: np.ndarray, reason: str, is_data: IsData | None = None) -> Grid:
    if is_data:
        skip[skip] = [not is_data(grid, row) for row in np.flatnonzero(skip).tolist()]
    if not skip.any():
        return grid
    rows = np.flatnonzero(skip)
    first_cell = next(cell for cell in grid.texts(rows[0], rows[0] + 1)[0] if cell)
    note = f"Skipped {grid.places(rows)} ({quoted(first_cell)}): {reason}."
    return replace(grid.take(np.flatnonzero(~skip)), notes=[*grid.notes, note])


def below_header(
    grid: Grid, header: bool | int | None, target: str | None, missing: set[str], is_data: IsData | None
) -> Grid:
    layout = find_layout(grid, header, target, missing)
    position = np.arange(len(grid.lines))
    if layout.start == len(position):
        raise UserError("The table has column names but no rows.")
    titles = layout.start if layout.header is None else layout.header
    above = "above the table; if that is wrong, give the names' line as --header"
    grid = skip_rows(grid, position < titles, above, is_data if layout.header is None else None)
    if layout.header is None:
        if header is None:
            grid.notes.append(
                f"Found no header, so the columns are named 1, 2, …. If {grid.place(0)} has names, give --header=true."
            )
        header_width = None
    else:
        names = grid.texts(0, 1)[0]
        if grid.delimiter and not names[0].startswith("# of"):  # NumPy's comment mark, but not "# of rooms"
            names[0] = names[0].removeprefix("# ")
        header_width = None if grid.widths is None else int(grid.widths[0])
        grid = replace(grid.take(slice(1, None)), names=names)
        units = np.arange(len(grid.lines)) < layout.start - titles - 1
        grid = skip_rows(grid, units, "units, or more of the header", is_data)
        grid = skip_rows(grid, section_titles(grid, names), "a title above the header again", is_data)
        grid = skip_rows(grid, repeated_headers(grid, names), "the header again")
    grid = skip_rows(grid, comments(grid), "a comment", is_data)
    if len(grid.lines) == 0:
        raise UserError("The table has column names but no rows.")
    grid = skip_rows(grid, footer(grid), "notes or totals below the table", is_data)
    apart, height = np.flatnonzero(gaps_above(grid)), len(grid.lines)
    if len(apart) == 1 and apart[0] >= max(height - ROWS_OF_A_SUMMARY, height / 2):
        note = f"From {grid.place(apart[0])} on, rows stand apart but are read as data."
        grid.notes.append(f"{note} If they are a summary, delete them.")
    return check_widths(grid, header_width)


def repeated_headers(grid: Grid, names: list[str]) -> np.ndarray:
    """Files joined end to end repeat their header."""
    same = np.full(len(grid.lines), any(name and not looks_like_number(name) for name in names))
    for name, column in zip(names, grid.columns, strict=True):
        if same.any():
            same &= as_numpy(pc.equal(column.text, name))
    return same


def section_titles(grid: Grid, names: list[str]) -> np.ndarray:
    """A lone cell of several words, just above a repeated header."""
    titles = np.roll(repeated_headers(grid, names), -1)
    for row in np.flatnonzero(titles).tolist():
        cells = [cell for cell in grid.texts(row, row + 1)[0] if cell]
        titles[row] = len(cells) == 1 < len(names) and " " in cells[0] and not cells[0].startswith("#")
    return titles


def comments(grid: Grid) -> np.ndarray:
    marked = as_numpy(pc.starts_with(grid.columns[0].text, "#"))
    if grid.widths is None or marked.all() or not marked.any():
        return np.zeros(len(marked), dtype=bool)
    return marked & ((grid.widths != np.median(grid.widths[~marked])) | (grid.filled.sum(axis=1) == 1))


def footer(grid: Grid) -> np.ndarray:
    """The last rows, if each is a summary, a line of prose, or a sparse row below an empty one."""
    filled = grid.filled.sum(axis=1, dtype=np.int16)  # holds the most columns, and is quick
    height, usual = len(filled), np.median(filled)
    start = max(height - MOST_FOOTER_ROWS, height // 2 + 1)
    gap_above = gaps_above(grid)
    last_rows = grid.texts(start, height)
    labels = [next((index, cell) for index, cell in enumerate(cells) if cell) for cells in last_rows]
    statistics = sum(bool(SUMMARY_LABEL.fullmatch(label) or STATISTIC_LABEL.fullmatch(label)) for _, label in labels)
    first = height
    for row, cells, (column, label) in reversed(list(zip(range(start, height), last_rows, labels, strict=True))):
        alone = pc.sum(pc.equal(grid.columns[column].text, label)).as_py() == 1 and not looks_like_number(label)
        short = grid.widths is not None and grid.widths[row] < np.median(grid.widths)
        sparse = filled[row] < 0.6 * usual
        prose = alone and (
            (sparse and (short or (filled[row] == 1 and " " in label)))
            or (short and not any(map(looks_like_number, cells)) and (" " in label or grid.delimiter == SPACES))
        )
        summary = alone and (SUMMARY_LABEL.fullmatch(label) or (statistics > 1 and STATISTIC_LABEL.fullmatch(label)))
        if not (sparse or prose or summary):
            break
        if gap_above[row] or (first == row + 1 and (prose or summary)):
            first = row
    return np.arange(height) >= first


def gaps_above(grid: Grid) -> np.ndarray:
    """The rows that follow an empty one, in a file that does not have one after every row."""
    steps = np.diff(grid.lines, prepend=grid.lines[0])
    return steps > np.median(steps[1:] if len(steps) > 1 else steps)


def check_widths(grid: Grid, header_width: int | None) -> Grid:
    """A line with too many or too few fields would put values under the wrong names."""
    if grid.widths is None:
        return grid
    filled = grid.filled
    usual = int(np.bincount(grid.widths).argmax())
    width = header_width or usual
    if grid.names and np.all(grid.widths == width + 1) and filled[:, width].any() and has_row_labels(grid):
        note = "The header is one name short, so each line's first field was taken for a row label, as R writes them."
        return replace(grid, names=["", *grid.names[:-1]], notes=[*grid.notes, note])
    reference = f"the header has {width}" if header_width else f"most have {width}"
    if (long := np.flatnonzero(filled[:, width:].any(axis=1))).size:
        raise UserError(
            f"{grid.place(long[0]).capitalize()} has {grid.widths[long[0]]} fields, but {reference}. It was read as "
            f"{grid.form}. Put quotes around cells that contain the delimiter, or give --delimiter or --header."
        )
    named = [bool(name) for name in grid.names or [""] * filled.shape[1]]
    needed = np.flatnonzero(np.any(filled, axis=0) | named)[-1] + 1
    if not (short := np.flatnonzero(grid.widths < needed)).size:
        return grid
    # Some programs omit the empty cells that end a line. Then no line ends in one.
    if grid.delimiter == SPACES or not filled[grid.widths >= needed, needed - 1].all():
        raise UserError(
            f"{grid.place(short[0]).capitalize()} has {count(grid.widths[short[0]], 'field')}, but {reference}. It "
            f"was read as {grid.form}. Write NA in each empty cell, or give --delimiter or --header."
        )
    note = f"Too few fields on {grid.places(short)}. The absent cells were taken to be the last ones, and missing."
    return replace(grid, notes=[*grid.notes, note])


def has_row_labels(grid: Grid) -> bool:
    """Between commas, any number but a count from 1 may be the first half of an unquoted 12,5."""
    labels = grid.columns[0].text
    first = labels[0].as_py()
    halved = grid.delimiter == "," and first != "1" and looks_like_number(first)
    return len(labels.unique()) == len(labels) and not halved


def data_rows(columns: list[Column], grid: Grid) -> tuple[np.ndarray, list[str]]:
    """Which rows are data: all but subtotals, or one that holds the others' sums or means, whatever its label."""
    positions = np.arange(len(grid.lines))
    amounts = [column.values for column in columns if column.levels is None]
    if (skip := subtotals(columns, amounts)).any():
        return ~skip, [f"Skipped {grid.places(np.flatnonzero(skip))}: subtotals of the rows above."]
    rows = [row for values in amounts if (row := row_of_sum(values)) is not None]
    if rows:
        row = max(rows, key=rows.count)
        numbers_in_row = sum(not np.isnan(values[row]) for values in amounts)
        at_an_end = row in (0, len(grid.lines) - 1)
        # In one skewed column, the largest value can match the rest by chance.
        if rows.count(row) >= 2 or (at_an_end and numbers_in_row <= 2):
            return positions != row, [f"Skipped {grid.place(row)}: it holds the sums of the other rows."]
    if ends_in_means(columns):
        return positions < positions[-1], [f"Skipped {grid.place(-1)}: it holds the means of the other rows."]
    return positions >= 0, []


def total_labels(column: Column) -> list[int]:
    """The codes of levels such as `North total`, if few rows have them."""
    codes = [code for code, level in enumerate((column.levels or [])[:LEVELS_SEARCHED]) if TOTAL_LABEL.fullmatch(level)]
    return [code for code in codes if np.mean(column.values == code) < 0.25]


def subtotals(columns: list[Column], amounts: list[np.ndarray]) -> np.ndarray:
    """The rows that are labelled as totals, if in some column most hold the sum of the block that they end."""
    labelled = np.zeros(len(columns[0].values), bool)
    for column in columns:
        if codes := total_labels(column):
            labelled |= np.isin(column.values, codes)
    for values in amounts if labelled.any() else []:
        sums = np.bincount(np.cumsum(labelled) - labelled, np.nan_to_num(values) * ~labelled)[: labelled.sum()]
        if np.mean(np.isclose(values[labelled], sums, rtol=ROUNDING, atol=0) & (sums != 0)) > 0.5:
            return labelled
    return np.zeros_like(labelled)


def ends_in_means(columns: list[Column]) -> bool:
    """A row of data can be average too, so it must also have no label that another row has."""
    written = [column for column in columns if not np.isnan(column.values[-1])]
    if any(column.levels is not None and column.values[-1] in column.values[:-1] for column in written):
        return False
    amounts = [column.known for column in written if column.levels is None]
    amounts = [values / np.abs(values).max() for values in amounts if values.min() < values.max()]
    return len(amounts) >= (2 if any(column.levels for column in columns) else 3) and all(
        len(values) > FEWEST_ADDENDS and abs(values[-1] - values[:-1].mean()) <= MEAN_TOLERANCE * values.std()
        for values in amounts
    )


def row_of_sum(values: np.ndarray) -> int | None:
    if np.any(values < 0) or np.count_nonzero(values > 0) <= FEWEST_ADDENDS:
        return None
    row = int(np.nanargmax(values))
    return row if abs(np.nansum(values / values[row]) - 2) <= ROUNDING else None
