"""What `rank` and `verdict` share: the flags that say how to read a table of results, and ways of printing."""

import argparse
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError
from fairtrial.wording import printable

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


def print_table(header: list[str], rows: Iterable[list[str]], words: int) -> None:
    """The first `words` columns hold text, and the rest numbers. Nothing is cut, however narrow the screen."""
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(title, justify="left" if index < words else "right") for index, title in enumerate(header)]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table, "")
