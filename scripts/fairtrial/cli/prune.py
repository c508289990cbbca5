"""Free disk space: delete the runs of this config's studies that neither it nor their runs.csv uses."""

import argparse
from pathlib import Path

from fairtrial.cli.config_flags import add_config_flags, config_from
from fairtrial.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    parser.add_argument("--delete", action="store_true", help="without this, only say what would be deleted")


def run(arguments: argparse.Namespace) -> int:
    from fairtrial.workflow.execute import locks
    from fairtrial.workflow.plan.planner import make_plan
    from fairtrial.workflow.plan.unused import delete, unused_files

    plan = make_plan(config_from(arguments))
    files = unused_files(plan)
    # A run has two names, in the store and in its study, and takes its space once.
    sizes = {status.st_ino: status.st_size for status in map(Path.stat, files)}
    amount = f"{len(sizes):,} unused files ({sum(sizes.values()) / 1e6:,.1f} MB)"
    if not arguments.delete:
        print(f"{amount} in {plan.output}." + " Add --delete to delete them." * bool(files))
        return 0
    if locks.is_locked():
        raise UserError(f"A workflow is running in this folder. {locks.ADVICE}")
    delete(files, Path(plan.output).expanduser())
    print(f"Deleted {amount}.")
    return 0
