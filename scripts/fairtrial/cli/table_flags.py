"""The keys of a `path` dataset as command-line flags."""

import argparse
from typing import Any

from pydantic import ValidationError

from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError

COLUMN_KEYS = {"target", "drop", "keep", "categorical", "group"}


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("reading a table")
    for key, field in TableOptions.model_fields.items():
        repeats = isinstance(field.default, list)
        flags.add_argument(
            f"--{key}",
            action="append" if repeats else "store",
            metavar="COLUMN" if key in COLUMN_KEYS else "VALUE" if repeats else None,
            help=f"{field.description}{' Repeat the flag for several.' if repeats else ''}".replace("`", ""),
        )


def table_options_from(arguments: argparse.Namespace) -> dict[str, Any]:
    """The flags that were given, checked and in the form that a config holds."""
    given = {key: value for key in TableOptions.model_fields if (value := getattr(arguments, key)) is not None}
    try:
        return TableOptions(**given).model_dump(exclude_unset=True)
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        raise UserError(f"--{fault['loc'][0]} cannot be {fault['input']!r}: {reason[0].lower()}{reason[1:]}.") from None
