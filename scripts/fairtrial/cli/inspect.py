"""Show how a table is read: its columns, what is missing, what is left out, and the task."""

import argparse
import json
from typing import TYPE_CHECKING, Any

from fairtrial.cli.flags import add_table_flags, table_options_from
from fairtrial.processes import lasting_objects
from fairtrial.wording import count, listed, printable, quoted

if TYPE_CHECKING:
    from fairtrial.tables.reading.table import Judged, Reading

COLUMNS_SHOWN = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="delimited text (also gzipped), xlsx, xls, ods, parquet, ARFF or .dt"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    add_table_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    with lasting_objects():
        from fairtrial.tables.reading.user_file import inspect_file
    reading = inspect_file(arguments.file, table_options_from(arguments))
    if arguments.json:
        print(json.dumps(summary(reading), indent=2, allow_nan=False))
    else:
        show(arguments.file, reading)
    return 0


def summary(reading: "Reading") -> dict[str, Any]:
    columns = [column_summary(judged) for judged in reading.columns]
    return {
        "rows": len(reading.columns[0].column.values),
        "missing_cells": sum(column["missing"] for column in columns),
        "task": reading.task,
        "warnings": reading.notes + ([f"No study can be run on this. {reading.fault}"] if reading.fault else []),
        "columns": columns,
    } | ({} if reading.test_rows is None else {"test_rows": reading.test_rows})


def column_summary(judged: "Judged") -> dict[str, Any]:
    known = judged.column.known
    facts = {
        "name": judged.column.name,
        "type": judged.type,
        "missing": len(judged.column.values) - len(known),
        "used": judged.reason is None,
    }
    if judged.role in ("group", "time", "fold", "weight"):
        facts["role"] = judged.role
    if judged.dates and not judged.dates.fault:
        facts["earliest"], facts["latest"] = judged.dates.span()
    if judged.type == "numeric":
        # Scaling by a power of two is exact, and keeps a sum of huge values finite.
        huge = max(-known.min(), known.max()) > 1e290
        facts["mean"] = float((known / 2.0**32).mean() * 2.0**32 if huge else known.mean())
    return facts


def values_in_brief(judged: "Judged", facts: dict[str, Any]) -> str:
    known, levels = judged.column.known, judged.column.levels
    if len(known) == 0:
        return ""
    if "earliest" in facts:
        return f"{facts['earliest']} to {facts['latest']}"
    if levels is not None:
        return listed(levels, 3 if judged.type == "categorical" else 1)
    mean = f", mean {facts['mean']:.6g}" if "mean" in facts else ""
    return f"{known.min():.8g} to {known.max():.8g}{mean}"


def task_line(reading: "Reading") -> str:
    if reading.task is None:
        return "No target is named. Give --target COLUMN to see the task."
    (target,) = reading.having("target")
    classes = f" ({len(set(target.known)):,} classes)" if reading.task == "classification" else ""
    features = count(sum(judged.reason is None for judged in reading.columns) - 1, "feature")
    return f"Task: {reading.task} of {quoted(target.name)}{classes}, from {features}."


def show(file: str, reading: "Reading") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    facts = summary(reading)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    sizes = [(facts["rows"], "row"), (len(reading.columns), "column"), (facts["missing_cells"], "missing cell")]
    console.print(f"{printable(file)}: {reading.form}", soft_wrap=True)
    console.print(", ".join(count(*size) for size in sizes), end="\n\n")
    headings = [Column("#", justify="right"), Column("column", overflow="fold"), Column("type", no_wrap=True)]
    headings += [Column("missing", justify="right"), Column("use", no_wrap=True), Column("values", overflow="fold")]
    table = Table(*headings, box=None, pad_edge=False)
    for number, (judged, column) in enumerate(zip(reading.columns, facts["columns"], strict=True), start=1):
        if number <= COLUMNS_SHOWN or judged.role not in ("feature", "left out"):
            cells = [printable(column["name"]), judged.type, f"{column['missing']:,}", judged.role]
            style = {"target": "bold", "left out": "dim"}.get(judged.role)
            table.add_row(str(number), *cells, values_in_brief(judged, column), style=style)
    console.print(table)
    if hidden := len(reading.columns) - table.row_count:
        console.print(f"… and {count(hidden, 'more column')}; --json lists them all.")
    console.print(f"\n{task_line(reading)}", soft_wrap=True)
    if reading.test_rows is not None:
        console.print(f"The test file has {count(reading.test_rows, 'row')}.")
    for warning in facts["warnings"]:
        console.print(f"Warning: {warning}", soft_wrap=True)
