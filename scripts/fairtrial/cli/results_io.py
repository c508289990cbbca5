"""What `rank` and `verdict` share: the flags that say how to read a table of results, and ways of printing."""

import argparse
import math
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError
from fairtrial.wording import printable

if TYPE_CHECKING:
    from fairtrial.report.page.blocks import Table

FORMATS = "delimited text (also gzipped), xlsx, xls, ods, parquet or ARFF"
READING_FLAGS = ("sheet", "delimiter", "decimal", "encoding", "header")


def add_reading_flags(parser: argparse.ArgumentParser, unit: str) -> None:
    reading = parser.add_argument_group("reading the table")
    for role in (unit, "method", "score"):
        reading.add_argument(f"--{role}-column", metavar="COLUMN", help=f"the column of {role}s, if not named {role}")
    reading.add_argument("--missing", action="append", metavar="VALUE", help="a further value that marks a failure")
    for key in READING_FLAGS:
        reading.add_argument(f"--{key}", help=str(TableOptions.model_fields[key].description).replace("`", ""))
    parser.set_defaults(**dict.fromkeys(TableOptions.model_fields))


def check_margin(margin: float | None) -> None:
    if margin is not None and not 0 <= margin < math.inf:
        raise UserError(f"--margin must be 0 or a positive number, not {margin:g}.")


def finite(record: Mapping[Any, Any]) -> dict[str, Any]:
    """JSON has no NaN and no infinity."""
    return {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in record.items()}


def warn(notes: Iterable[str]) -> None:
    sys.stdout.flush()
    for note in notes:
        print(f"Warning: {note}", file=sys.stderr)


def print_table(table: "Table") -> None:
    """With its note. Nothing is cut, however narrow the screen."""
    import rich.table
    from rich.console import Console

    shown = rich.table.Table(box=None, pad_edge=False)
    for title in table.header:
        shown.add_column(title.text, justify="right" if "number" in title.style else "left")
    for row in table.rows:
        shown.add_row(*(printable(cell.text) for cell in row))
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(shown)
    print(f"\n{table.note}\n" * bool(table.note))
