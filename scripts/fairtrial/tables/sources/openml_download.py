"""Downloads from OpenML: a suite's list of tasks, and a task's table.

The `openml` client keeps global state and has no time limit, so each attempt with it runs in a Worker.
"""

import json
import logging
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import requests

from fairtrial.config.schema import Shared
from fairtrial.errors import UserError
from fairtrial.files import file_digest, write_text
from fairtrial.processes import Worker, start_clock
from fairtrial.tables.formats.arff import read_arff
from fairtrial.tables.sources.downloads import StepFailed, attempt, cause_of, download_once, downloading
from fairtrial.tables.sources.listings import (
    Member,
    add_members,
    checksum_file,
    listed_members,
    recorded_checksum,
    suites_file,
)
from fairtrial.tables.sources.openml_file import METADATA_KEY

PUBLIC_SERVER = "https://www.openml.org/api/v1/xml"
TASK_TYPES = {"1": "classification", "2": "regression"}
FINAL_CODES = {
    111: "unknown dataset",
    112: "private dataset",
    113: "the dataset has no file",
    151: "unknown task",
    152: "unknown type of task",
    153: "deprecated task",
    274: "the dataset has no list of features",
    601: "unknown suite",
    602: "the suite is of a kind that OpenML no longer serves",
}
PORT_SECONDS = 5
DEACTIVATED = "OpenML has deactivated this dataset, often a sign of a known fault. See its page there."
UNSUPPORTED = "the task is neither supervised classification nor regression"


def resolve_suite(suite: int, folder: Path, shared: Shared, worker: Worker | None = None) -> list[Member]:
    """A suite's tasks, asked of the server once and then kept in the folder's suites.csv."""
    server, timeout = shared.openml_server or PUBLIC_SERVER, shared.download_timeout
    with downloading(f"OpenML suite {suite} from {server}", suites_file(folder)) as scratch, Worker() as own:
        if members := [member for member in listed_members(folder) if member.suite == suite]:
            return members
        for task_id in attempt(worker or own, [partial(list_suite, server, scratch, suite)], timeout):
            try:
                task = attempt(worker or own, [partial(describe_member, server, scratch, task_id)], timeout)
            except StepFailed as failure:
                raise StepFailed(f"its task {task_id}: {failure}", failure.final) from failure
            members.append(Member(suite, task["task_type"], task["name"], task_id))
        add_members(folder, members)
        return members


def download_task(name: str, task_id: int, target: Path, shared: Shared, worker: Worker | None) -> None:
    server, timeout = shared.openml_server or PUBLIC_SERVER, shared.download_timeout

    def save(worker: Worker, path: Path) -> None:
        task = attempt(worker, [partial(describe_task, server, path.parent, task_id)], timeout)
        # Either format can be down, or damaged, while the other works.
        attempt(worker, [partial(save_table, server, task, path, parquet) for parquet in (True, False)], timeout)
        write_text(checksum_file(target), file_digest(path) + "\n")

    what = f"dataset '{name}' (OpenML task {task_id}) from {server}"
    download_once(what, target, partial(recorded_checksum, target), save, worker)


def list_suite(server: str, scratch: Path, suite: int) -> list[int]:
    with _client(server, scratch) as openml:
        task_ids = openml.study.get_suite(suite).tasks
    if not task_ids:
        raise StepFailed("the suite has no tasks", final=True)
    return list(dict.fromkeys(task_ids))


def describe_task(server: str, scratch: Path, task_id: int) -> dict[str, Any]:
    """Not by the client's `get_task`, which fails without a list of features, and hides the dataset's status."""
    with _client(server, scratch) as openml:
        task = _ask(openml, f"task/{task_id}")
        if task["task_type_id"] not in TASK_TYPES:
            raise StepFailed(UNSUPPORTED, final=True)
        dataset = _ask(openml, f"data/{int(task['data_set_id'])}")
        return {
            "name": dataset["name"],
            "dataset_id": int(task["data_set_id"]),
            "task_type": TASK_TYPES[task["task_type_id"]],
            "target": task.get("target_feature"),
            "status": dataset.get("status"),
            "parquet_url": dataset.get("parquet_url"),
        }


def _ask(openml: Any, path: str) -> dict[str, str]:
    """The text of each element of the reply, by its name."""
    key = {"api_key": openml.config.apikey} if openml.config.apikey else {}
    reply = requests.get(f"{openml.config.server}/{path}", key)
    try:
        elements = list(ElementTree.fromstring(reply.content).iter())
    except ElementTree.ParseError:
        elements = []
    texts = {element.tag.rpartition("}")[2]: (element.text or "").strip() for element in elements}
    if "error" in texts:
        raise openml.exceptions.OpenMLServerException(texts["message"], int(texts["code"]))
    if not (reply.ok and texts):
        raise openml.exceptions.OpenMLServerError(f"Status code: {reply.status_code}")
    return texts


def describe_member(server: str, scratch: Path, task_id: int) -> dict[str, Any]:
    """A task that can never be had stays in its suite, nameless: its own download will say why, and the rest go on."""
    try:
        return describe_task(server, scratch, task_id)
    except StepFailed as failure:
        if not failure.final:
            raise
        return {"name": "", "task_type": None}


def save_table(server: str, task: dict[str, Any], path: Path, parquet: bool) -> None:
    """Write the task's table as parquet, with the task's target (not the dataset's default) last."""
    if parquet and task["parquet_url"]:
        _refuse_closed_port(task["parquet_url"])
    os.environ["OPENML_SKIP_PARQUET"] = str(not parquet)
    with _client(server, path.parent) as openml:
        dataset = openml.datasets.get_dataset(task["dataset_id"], download_data=True)
        table = _read_parquet(dataset.parquet_file) if dataset.parquet_file else _read_arff(Path(dataset.data_file))

    target = task["target"]
    if target not in table.columns:
        raise StepFailed(f"the task's target '{target}' is not a column of dataset {task['dataset_id']}", final=True)
    if task["task_type"] == "regression":
        try:
            table[target] = table[target].astype("float64")
        except (TypeError, ValueError) as error:
            raise StepFailed(f"the task is regression, but its target '{target}' is not numeric", final=True) from error
    marked = dict.fromkeys(dataset.ignore_attribute or [], "OpenML marks it to be ignored")
    if dataset.row_id_attribute:
        marked[dataset.row_id_attribute] = "OpenML marks it as the row identifier"
    left_out = {name: marked[name] for name in table.columns if name in marked and name != target}
    features = [name for name in table.columns if name not in left_out and name != target]

    notes = [DEACTIVATED] * (task["status"] == "deactivated")
    stored = pa.Table.from_pandas(table[[*features, target]], preserve_index=False)
    recorded = json.dumps({"task": task["task_type"], "left_out": left_out, "notes": notes})
    pq.write_table(stored.replace_schema_metadata({METADATA_KEY: recorded}), path, write_page_checksum=True)


def _read_parquet(path: str) -> pd.DataFrame:
    try:
        return pq.read_table(path, page_checksum_verification=True).to_pandas().rename(columns=str)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise StepFailed("the parquet file is damaged") from error


def _read_arff(path: Path) -> pd.DataFrame:
    """The client's parser truncates `integer` attributes, and refuses dates."""
    try:
        grid = read_arff(path.read_text(encoding="utf-8"), path.stat().st_size)
        columns = {}
        for name, cells in zip(grid.names or [], grid.columns, strict=True):
            values = pc.if_else(pc.equal(cells.text, ""), None, cells.text)
            columns[name] = values if cells.stored_as_number is None else values.cast(pa.float64())
    except (UserError, ValueError) as error:
        raise StepFailed(f"the ARFF file cannot be read: {str(error).rstrip('.')}") from error
    return pa.table(columns).to_pandas()


def _refuse_closed_port(parquet_url: str) -> None:
    """The client fetches parquet over plain HTTP, and would try for many minutes where a firewall drops that."""
    try:
        requests.head(f"http://{urlsplit(parquet_url).netloc}/", timeout=PORT_SECONDS)
    except requests.RequestException as error:
        raise StepFailed("the server of the parquet file does not answer on plain HTTP") from error


@contextmanager
def _client(server: str, scratch: Path) -> Iterator[Any]:
    """Point the client at `server` with an empty cache, and put its failures into words.

    Its cache has no locks, is not written atomically and keeps damaged files, so no two attempts share one.
    """
    logging.disable()
    server = server.rstrip("/")
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as cache:
        os.environ["OPENML_CACHE_DIR"] = cache  # Importing it would otherwise start a cache in the user's home.
        import openml
        from openml import exceptions

        if server != openml.config.server.rstrip("/"):
            openml.config.apikey = ""  # a user's key is for the server that it was set up with
        openml.config.server = server
        openml.config.set_retry_policy("human", n_retries=1)
        openml.config.set_root_cache_directory(cache)
        start_clock()
        try:
            yield openml
        except exceptions.OpenMLPrivateDatasetError as error:
            raise StepFailed("private dataset (OpenML error 112)", final=True) from error
        except exceptions.OpenMLServerException as error:
            meaning = FINAL_CODES.get(error.code or 0) or error.message.removesuffix(" - None")
            raise StepFailed(f"{meaning} (OpenML error {error.code})", final=error.code in FINAL_CODES) from error
        except exceptions.OpenMLHashException as error:
            raise StepFailed("the ARFF file does not match its MD5 checksum") from error
        except (exceptions.OpenMLServerError, ExpatError, KeyError) as error:
            status = re.search(r"Status code: (\d+)", str(error))
            detail = f"HTTP {status[1]}" if status else cause_of(error)
            raise StepFailed(f"the server sent an error page or a malformed reply ({detail})") from error
