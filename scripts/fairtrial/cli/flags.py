"""Flags that several commands share: the config's, read as Snakemake reads them, and the keys of a `path` dataset."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from pydantic import ValidationError

from fairtrial.config.reading import merged, read_yaml, refuse_oversize
from fairtrial.config.table_options import ONE_COLUMN, SOME_COLUMNS, TableOptions
from fairtrial.errors import UserError

if TYPE_CHECKING:
    from fairtrial.workflow.studies import Config


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--configfile", "--configfiles", nargs="+", action="extend", default=[], metavar="FILE", help="config files"
    )
    parser.add_argument(
        "--config", "-C", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="such as preset=models-fair"
    )


def add_cores_flag(parser: argparse.ArgumentParser, purpose: str) -> None:
    """`cores` is None for all."""

    def cores(word: str) -> int | None:
        if word != "all" and not (word.isdecimal() and int(word) > 0):
            raise argparse.ArgumentTypeError(f"takes a whole number from 1, or `all`, not '{word}'")
        return None if word == "all" else int(word)

    parser.add_argument("--cores", "-c", type=cores, metavar="N", help=f"{purpose} (default: all)")


def config_from(arguments: argparse.Namespace) -> "Config":
    """The planner goes on from here: it expands suites and applies `only_datasets`."""
    from fairtrial.workflow.studies import load_config

    values: dict[str, Any] = {}
    for file in arguments.configfile:
        values = merged(values, read_yaml(Path(file)))
    return load_config(merged(values, parse_assignments(arguments.config)), arguments.configfile)


def parse_assignments(entries: list[str]) -> dict[str, Any]:
    """Each value is text, or lists and mappings of text."""
    values: dict[str, Any] = {}
    for entry in entries:
        key, equals, text = entry.partition("=")
        if not equals:
            raise UserError(f"'{entry}' should have the form KEY=VALUE.")
        try:
            value = yaml.load(text, Loader=yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError):
            value = text
        refuse_oversize(value, f"--config {key}")
        values = merged(values, {key: value})
    return values


METAVARS = dict.fromkeys(ONE_COLUMN + SOME_COLUMNS, "COLUMN") | {
    "test": "FILE",
    "day_first": "true|false",
    "test_day_first": "true|false",
}


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("reading a table")
    for key, field in TableOptions.model_fields.items():
        repeats = isinstance(field.default, list)
        names = dict.fromkeys([f"--{key.replace('_', '-')}", f"--{key}"])
        text = f"{field.description}{' Repeat the flag for several.' if repeats else ''}".replace("`", "")
        if field.annotation is bool:
            flags.add_argument(*names, action="store_true", default=None, help=text)
            continue
        flags.add_argument(
            *names,
            action="append" if repeats else "store",
            metavar=METAVARS.get(key, "VALUE" if repeats else None),
            nargs="?" if key == "day_first" else None,
            const=True if key == "day_first" else None,
            help=text,
        )


def table_options_from(arguments: argparse.Namespace) -> dict[str, Any]:
    """The flags that were given, checked and in the form that a config holds."""
    given = {key: value for key in TableOptions.model_fields if (value := getattr(arguments, key)) is not None}
    try:
        return TableOptions(**given).model_dump(exclude_unset=True)
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        if not fault["loc"]:
            raise UserError(re.sub(r"`(\w+)`", r"--\1", reason) + ".") from None
        option = str(fault["loc"][0]).replace("_", "-")
        raise UserError(f"--{option} cannot be {fault['input']!r}: {reason[0].lower()}{reason[1:]}.") from None
