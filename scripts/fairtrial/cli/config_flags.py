"""`--configfile` and `--config`, read as Snakemake reads them."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtrial.errors import UserError

if TYPE_CHECKING:
    from fairtrial.config.load import Config


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--configfile", "--configfiles", nargs="+", action="extend", default=[], metavar="FILE", help="config files"
    )
    parser.add_argument(
        "--config", "-C", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="such as preset=models-fair"
    )


def config_from(arguments: argparse.Namespace) -> "Config":
    """`runs.selection.select_datasets` goes on from here: it expands suites and applies `only_datasets`."""
    import yaml

    from fairtrial.config.load import load_config, read_yaml
    from fairtrial.config.presets import merged

    values: dict[str, Any] = {}
    for file in arguments.configfile:
        values = merged(values, read_yaml(Path(file)))
    for entry in arguments.config:
        key, equals, text = entry.partition("=")
        if not equals:
            raise UserError(f"--config takes KEY=VALUE, not '{entry}'.")
        try:
            value = yaml.load(text, Loader=yaml.BaseLoader)
        except yaml.YAMLError:
            value = text
        values = merged(values, {key: value})
    return load_config(values, arguments.configfile)
