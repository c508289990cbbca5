"""The steps that write a study's tables, figures and report."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtrial.files import write_text
from fairtrial.kinds import presenter_of, results_of
from fairtrial.processes import collecting_seldom
from fairtrial.store.archive import FORMAT_VERSION
from fairtrial.store.ledger import Ledger
from fairtrial.store.opened import opened_by
from fairtrial.workflow.loading import loaded_functions, verify
from fairtrial.workflow.tasks import FiguresTask, PublishTask, ReportTask, TablesTask

if TYPE_CHECKING:
    from fairtrial.analysis.results import StudyResults

_latest: list[tuple[Any, "StudyResults"]] = []  # in a worker: a whole study's results, and what they are of


def write_tables(task: TablesTask) -> None:
    from fairtrial.analysis.tables import write_csv_files
    from fairtrial.report.sentences import recommendations

    with _stamping(task) as (results, files, _):
        files += write_csv_files(results, recommendations(results)) + results.write_own_files()


def draw_figures(task: FiguresTask) -> None:
    from fairtrial.report.page.document import draw_dataset

    with _stamping(task) as (results, files, _):
        figures, drawn = draw_dataset(presenter_of(results), task.dataset)
        listing = {"format": FORMAT_VERSION, "figures": list(map(asdict, figures))}
        files += [*drawn, write_text(Path(task.output), json.dumps(listing, indent=1))]


def write_report(task: ReportTask) -> None:
    from fairtrial.report.page.blocks import Figure
    from fairtrial.report.page.document import write_page
    from fairtrial.report.sentences import headline

    with _stamping(task) as (results, files, notes):
        listings = [json.loads(Path(task.figures[name].output).read_text()) for name in task.files.datasets]
        figures = [Figure(**figure) for listing in listings for figure in listing["figures"]]
        files += write_page(presenter := presenter_of(results), figures)
        notes["headline"] = headline(results, presenter.answers())
    task.stamp.retire_others([each.stamp.path for each in (task, task.tables, *task.figures.values())])


@contextmanager
def _stamping(task: PublishTask) -> Iterator[tuple["StudyResults", list[Path], dict[str, Any]]]:
    """Yields the results, a list for the files that are made, and a mapping for notes."""
    source, started = task.source(), time.perf_counter()
    files: list[Path] = []
    notes: dict[str, Any] = {}
    journalling = Ledger(task.files.folder).journalling(task.stamp.journal)
    with journalling, loaded_functions(task.files.study.own_functions()) as functions, collecting_seldom():
        yield _results(task, functions), files, notes
    verify(task.code)
    notes["opened"] = opened_by(task.code, but_in=task.files.folder)
    task.stamp.write(source, files, notes | {"seconds": time.perf_counter() - started})


def _results(task: PublishTask, functions: dict[str, Any]) -> "StudyResults":
    """Tables, figures and the report share them, where one worker makes several of those."""
    if functions or len(task.files.datasets) < len(task.files.study.datasets):
        return results_of(task.files, functions)
    source = task.files, task.checksums()
    if not _latest or _latest[0][0] != source:
        _latest[:] = [(source, results_of(task.files, functions))]
    return _latest[0][1]
