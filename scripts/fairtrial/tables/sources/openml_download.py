"""Downloads from OpenML: a suite's list of tasks, and a task's table. The steps themselves are in openml_client.py."""

from functools import partial
from pathlib import Path

from fairtrial.files import file_digest, write_text
from fairtrial.processes import Worker
from fairtrial.tables.sources.attempts import StepFailed, attempt, downloading, given_or_new
from fairtrial.tables.sources.listings import (
    Member,
    add_members,
    checksum_file,
    listed_members,
    recorded_checksum,
    suites_file,
)
from fairtrial.tables.sources.openml_client import describe_member, describe_task, list_suite, save_table

PUBLIC_SERVER = "https://www.openml.org/api/v1/xml"


def resolve_suite(
    suite: int, folder: Path, server: str | None, timeout: float, worker: Worker | None = None
) -> list[Member]:
    """A suite's tasks, asked of the server once and then kept in the folder's suites.csv."""
    server = server or PUBLIC_SERVER
    with (
        downloading(f"OpenML suite {suite} from {server}", suites_file(folder)) as scratch,
        given_or_new(worker) as worker,
    ):
        if saved := [member for member in listed_members(folder) if member.suite == suite]:
            return saved
        task_ids = attempt(worker, [partial(list_suite, server, scratch, suite)], timeout)
        members = [_member(worker, server, scratch, suite, task_id, timeout) for task_id in task_ids]
        add_members(folder, members)
        return members


def _member(worker: Worker, server: str, scratch: Path, suite: int, task_id: int, timeout: float) -> Member:
    try:
        task = attempt(worker, [partial(describe_member, server, scratch, task_id)], timeout)
    except StepFailed as failure:
        raise StepFailed(f"its task {task_id}: {failure}", failure.final) from failure
    return Member(suite, task["task_type"], task["name"], task_id)


def download_task(
    name: str, task_id: int, target: Path, server: str | None, timeout: float, worker: Worker | None = None
) -> None:
    server = server or PUBLIC_SERVER

    def is_there() -> bool:
        return target.is_file() and file_digest(target) == recorded_checksum(target)

    if is_there():
        return
    with (
        downloading(f"dataset '{name}' (OpenML task {task_id}) from {server}", target) as scratch,
        given_or_new(worker) as worker,
    ):
        if is_there():  # another process held the lock
            return
        task = attempt(worker, [partial(describe_task, server, scratch, task_id)], timeout)
        table = scratch / "table.parquet"
        # Either format can be down, or damaged, while the other works.
        ways = [partial(save_table, server, scratch, task, table, parquet) for parquet in (True, False)]
        attempt(worker, ways, timeout)
        write_text(checksum_file(target), file_digest(table) + "\n")
        table.replace(target)
