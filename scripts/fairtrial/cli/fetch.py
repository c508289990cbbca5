"""Download a config's Proben1 and OpenML data into a folder that serves as `mirror`."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fairtrial.cli.flags import add_config_flags, config_from
from fairtrial.config.schema import DatasetEntry
from fairtrial.errors import UserError
from fairtrial.processes import Worker
from fairtrial.workflow.planner import select_datasets
from fairtrial.workflow.studies import Config

if TYPE_CHECKING:
    from fairtrial.tables.sources.mirror import MirrorBuilder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    parser.add_argument("--to", required=True, type=Path, metavar="DIR", help="the mirror to make, or to add to")


def run(arguments: argparse.Namespace) -> int:
    from fairtrial.tables.sources.mirror import MirrorBuilder

    config = config_from(arguments)
    folder = arguments.to.expanduser()
    with Worker() as worker:
        mirror = MirrorBuilder(folder, config.shared, worker)
        entries, failures = _wanted_datasets(config, mirror)
        for entry in entries:
            try:
                outcome = mirror.add_dataset(entry)
            except UserError as error:
                outcome = "failed"
                failures.append(str(error))
            print(f"{entry.name}: {outcome}", flush=True)
    if failures:
        print(f"{folder} is incomplete. The same command fetches only what is missing.", file=sys.stderr)
        print(*(f"- {failure}" for failure in failures), sep="\n", file=sys.stderr)
        return 1
    if entries:
        print(f"Done. To use these files, set `mirror: {folder}` in the config.")
    else:
        print("Nothing to fetch: the config uses only your own files and scikit-learn's data.")
    return 0


def _wanted_datasets(config: Config, mirror: "MirrorBuilder") -> tuple[list[DatasetEntry], list[str]]:
    """Each remote dataset once, and why any suite's are left out."""
    failed_suites: dict[int | None, str] = {}
    suites = {entry.openml_suite for study in config.studies.values() for entry in study.datasets}
    for suite in sorted(filter(None, suites)):
        try:
            mirror.add_suite(suite)
        except UserError as error:
            failed_suites[suite] = str(error)
    studies = {
        name: study.model_copy(update={"datasets": [e for e in study.datasets if e.openml_suite not in failed_suites]})
        for name, study in config.studies.items()
    }
    try:
        # With the new folder as the mirror, datasets have the names that they will have in the run.
        config = replace(config, studies=studies, shared=mirror.with_mirror(mirror.folder))
        config = select_datasets(config, mirror.folder)
    except UserError:
        if not failed_suites:
            raise
        return [], list(failed_suites.values())  # nothing is left, or `only_datasets` names a task of such a suite
    entries = (entry for study in config.studies.values() for entry in study.datasets)
    remote = {source: entry for entry in entries if (source := entry.proben1 or entry.openml_task)}
    return list(remote.values()), list(failed_suites.values())
