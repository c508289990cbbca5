"""The keys of a `path` dataset as command-line flags."""

import argparse
import re
from typing import Any

from pydantic import ValidationError

from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError

COLUMN_KEYS = {"target", "drop", "keep", "categorical", "group", "time", "fold", "weight"}
METAVARS = dict.fromkeys(COLUMN_KEYS, "COLUMN") | {"test": "FILE", "day_first": "true|false"}


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("reading a table")
    for key, field in TableOptions.model_fields.items():
        repeats = isinstance(field.default, list)
        flags.add_argument(
            *dict.fromkeys([f"--{key.replace('_', '-')}", f"--{key}"]),
            action="append" if repeats else "store",
            metavar=METAVARS.get(key, "VALUE" if repeats else None),
            nargs="?" if key == "day_first" else None,
            const=True if key == "day_first" else None,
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
        if not fault["loc"]:
            raise UserError(re.sub(r"`(\w+)`", r"--\1", reason) + ".") from None
        option = str(fault["loc"][0]).replace("_", "-")
        raise UserError(f"--{option} cannot be {fault['input']!r}: {reason[0].lower()}{reason[1:]}.") from None
