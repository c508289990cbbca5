"""`--configfile` and `--config`, read as Snakemake reads them."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
    from fairtrial.config.presets import merged
    from fairtrial.config.reading import read_yaml
    from fairtrial.workflow.studies import load_config

    values: dict[str, Any] = {}
    for file in arguments.configfile:
        values = merged(values, read_yaml(Path(file)))
    return load_config(merged(values, parse_assignments(arguments.config)), arguments.configfile)


def parse_assignments(entries: list[str]) -> dict[str, Any]:
    """Each value is text, or lists and mappings of text."""
    import yaml

    from fairtrial.config.presets import merged
    from fairtrial.config.reading import refuse_oversize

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
