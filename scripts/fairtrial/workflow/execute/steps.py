"""What each rule has a worker do. A step writes its task's file into the store; the runner then links it."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtrial.errors import UserError
from fairtrial.files import file_digest
from fairtrial.workflow.execute.loading import verify
from fairtrial.workflow.execute.publishing import draw_figures, write_report, write_tables
from fairtrial.workflow.plan.tasks import (
    DownloadTask,
    FiguresTask,
    PilotTask,
    PrepareTask,
    ReadTask,
    ReportTask,
    RunTask,
    SplitTask,
    TablesTask,
    Task,
    TrainingTask,
)

if TYPE_CHECKING:
    from fairtrial.tables.dataset import Dataset
    from fairtrial.tables.stored import Stored


class DatasetFault(UserError):
    """One dataset cannot be used. The others go on."""


def download_dataset(task: DownloadTask) -> None:
    try:
        task.download(None)
    except UserError as error:
        raise DatasetFault(str(error)) from None


def read_dataset(task: ReadTask) -> None:
    store_table(task, read_table_of(task))


def split_rows(task: SplitTask) -> None:
    table = load_table(task.table)
    with blamed_on(task):
        split = task.split(table)
    _store(task, split)


def preprocess_split(task: PrepareTask) -> None:
    from fairtrial.tables.splitters import Split

    table, split = load_table(task.table), Split.load(Path(task.split))
    with blamed_on(task):
        prepared = task.prepare(table, split)
    _store(task, prepared)


def train_method(task: TrainingTask) -> None:
    """A run or a pilot. Whatever the method does wrong is a result, and is stored like any other."""
    from fairtrial.workflow.execute.training import train

    train(task)


# For a batch on a cluster, which does the steps of many tasks.
STEPS: dict[type[Task], Callable[[Any], None]] = {
    ReadTask: read_dataset,
    SplitTask: split_rows,
    PrepareTask: preprocess_split,
    PilotTask: train_method,
    RunTask: train_method,
    TablesTask: write_tables,
    FiguresTask: draw_figures,
    ReportTask: write_report,
}


def read_table_of(task: ReadTask) -> "Dataset":
    with blamed_on(task):
        table = task.origin.read()
        for file, digest in task.origin.digests.items():
            if file_digest(Path(file)) != digest:
                raise UserError(f"{file} changed after this job was planned. Run the same command again.")
    return table


def load_table(path: str) -> "Dataset":
    from fairtrial.tables.dataset import Dataset

    return Dataset.load(Path(path))


def store_table(task: ReadTask, table: "Dataset") -> None:
    _store(task, table, **facts_of(table))


def facts_of(table: "Dataset") -> dict[str, Any]:
    """For the seal, where the planner finds them."""
    return {
        "rows": table.rows,
        "features": len(table.feature_names),
        "task": table.task,
        "folds": len(table.fold_names),
    }


@contextmanager
def blamed_on(task: Task) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, UserError) else traceback.format_exc().strip()
        raise DatasetFault(f"Dataset '{task.dataset}': {cause}") from None


def _store(task: Task, data: "Stored", /, **facts: Any) -> None:
    verify(task.code)
    data.save(Path(task.stored), key=task.key, **facts)
