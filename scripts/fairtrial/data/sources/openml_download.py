"""Downloads from OpenML: a suite's list of tasks, and a task's table. The steps themselves are in openml_client.py."""

from pathlib import Path
from typing import Any

from fairtrial.data.sources.attempts import attempt, downloading, given_or_new
from fairtrial.data.sources.child import Child, StepFailed
from fairtrial.data.sources.listings import (
    Member,
    add_members,
    checksum_file,
    listed_members,
    recorded_checksum,
    suites_file,
)
from fairtrial.files import file_digest, write_text

PUBLIC_SERVER = "https://www.openml.org/api/v1/xml"
CLIENT = "fairtrial.data.sources.openml_client"


def resolve_suite(
    suite: int, folder: Path, server: str | None, timeout: float, child: Child | None = None
) -> list[Member]:
    """A suite's tasks, asked of the server once and then kept in the folder's suites.csv."""
    server = server or PUBLIC_SERVER
    with (
        downloading(f"OpenML suite {suite} from {server}", suites_file(folder)) as scratch,
        given_or_new(child) as child,
    ):
        if saved := [member for member in listed_members(folder) if member.suite == suite]:
            return saved
        connection = {"server": server, "scratch": str(scratch)}
        task_ids = attempt(child, f"{CLIENT}:list_suite", [connection | {"suite": suite}], timeout)
        members = [_member(child, connection, suite, task_id, timeout) for task_id in task_ids]
        add_members(folder, members)
        return members


def _member(child: Child, connection: dict[str, Any], suite: int, task_id: int, timeout: float) -> Member:
    try:
        task = attempt(child, f"{CLIENT}:describe_member", [connection | {"task_id": task_id}], timeout)
    except StepFailed as failure:
        raise StepFailed(f"its task {task_id}: {failure}", failure.final) from failure
    return Member(suite, task["task_type"], task["name"], task_id)


def download_task(
    name: str, task_id: int, path: str, server: str | None, timeout: float, child: Child | None = None
) -> None:
    target, server = Path(path), server or PUBLIC_SERVER

    def is_there() -> bool:
        return target.is_file() and file_digest(target) == recorded_checksum(target)

    if is_there():
        return
    with (
        downloading(f"dataset '{name}' (OpenML task {task_id}) from {server}", target) as scratch,
        given_or_new(child) as child,
    ):
        if is_there():  # another process held the lock
            return
        connection = {"server": server, "scratch": str(scratch)}
        task = attempt(child, f"{CLIENT}:describe_task", [connection | {"task_id": task_id}], timeout)
        table = scratch / "table.parquet"
        # Either format can be down, or damaged, while the other works.
        ways = [connection | {"task": task, "path": str(table), "parquet": parquet} for parquet in (True, False)]
        attempt(child, f"{CLIENT}:save_table", ways, timeout)
        write_text(checksum_file(target), file_digest(table) + "\n")
        table.replace(target)
