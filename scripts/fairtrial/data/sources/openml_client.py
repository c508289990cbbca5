"""Single attempts with the `openml` client. It keeps global state and has no time limit, so these run in a Worker."""

import json
import logging
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import arff
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairtrial.data.sources.attempts import StepFailed, cause_of
from fairtrial.data.sources.openml_file import METADATA_KEY
from fairtrial.processes import start_clock

TASK_TYPES = {"SUPERVISED_CLASSIFICATION": "classification", "SUPERVISED_REGRESSION": "regression"}
FINAL_CODES = {111: "unknown dataset", 112: "private dataset", 151: "unknown task", 601: "unknown suite"}
UNSUPPORTED = "the task is neither supervised classification nor regression"


def list_suite(server: str, scratch: Path, suite: int) -> list[int]:
    with _client(server, scratch) as openml:
        task_ids = openml.study.get_suite(suite).tasks
    if not task_ids:
        raise StepFailed("the suite has no tasks", final=True)
    return list(dict.fromkeys(task_ids))


def describe_task(server: str, scratch: Path, task_id: int) -> dict[str, Any]:
    with _client(server, scratch) as openml:
        try:
            task = openml.tasks.get_task(task_id)
        except NotImplementedError as error:
            raise StepFailed(UNSUPPORTED, final=True) from error
        if task.task_type_id.name not in TASK_TYPES:
            raise StepFailed(UNSUPPORTED, final=True)
        return {
            "name": openml.datasets.get_dataset(task.dataset_id).name,
            "dataset_id": task.dataset_id,
            "task_type": TASK_TYPES[task.task_type_id.name],
            "target": task.target_name,
        }


def describe_member(server: str, scratch: Path, task_id: int) -> dict[str, Any]:
    """A task that can never be had stays in its suite, nameless: its own download will say why, and the rest go on."""
    try:
        return describe_task(server, scratch, task_id)
    except StepFailed as failure:
        if not failure.final:
            raise
        return {"name": "", "task_type": None}


def save_table(server: str, scratch: Path, task: dict[str, Any], path: Path, parquet: bool) -> None:
    """Write the task's table as parquet, with the task's target (not the dataset's default) last."""
    os.environ["OPENML_SKIP_PARQUET"] = str(not parquet)
    with _client(server, scratch) as openml:
        dataset = openml.datasets.get_dataset(task["dataset_id"], download_data=True)
        table = _read_parquet(dataset.parquet_file) if dataset.parquet_file else _read_arff(str(dataset.data_file))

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

    stored = pa.Table.from_pandas(table[[*features, target]], preserve_index=False)
    recorded = json.dumps({"task": task["task_type"], "left_out": left_out})
    pq.write_table(stored.replace_schema_metadata({METADATA_KEY: recorded}), path, write_page_checksum=True)


def _read_parquet(path: str) -> pd.DataFrame:
    try:
        return pq.read_table(path, page_checksum_verification=True).to_pandas().rename(columns=str)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise StepFailed("the parquet file is damaged") from error


def _read_arff(path: str) -> pd.DataFrame:
    """With the client's parser but not its `get_data`, which narrows numbers to uint8 and fails on sparse files."""
    try:
        with Path(path).open(encoding="utf-8") as stream:
            content = arff.load(stream)
    except arff.ArffException as error:
        raise StepFailed(f"the ARFF file cannot be read: {cause_of(error)}") from error
    types = {
        name: "category" if isinstance(kind, list) else "string" if kind == "STRING" else "float64"
        for name, kind in content["attributes"]
    }
    return pd.DataFrame(content["data"], columns=list(types)).astype(types)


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
