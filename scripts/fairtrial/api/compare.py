"""`fairtrial.compare`: writes a config for what it is given, and runs the workflow on it in a process of its own."""

import io
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from fairtrial.api.objects import write_estimator, write_metric
from fairtrial.api.result import StudyResult, load_study
from fairtrial.cli.compare import save_config
from fairtrial.config.reading import with_preset
from fairtrial.config.schema import DatasetEntry, Shared
from fairtrial.errors import NEAR_MISS, UserError, nearest_hint
from fairtrial.files import PACKAGE, bytes_digest, write_bytes
from fairtrial.models.shorthand import entry_of_named, search_for, stem_of, study_name
from fairtrial.models.study import MODELS, TASKS, ModelStudy
from fairtrial.store.code import is_installed
from fairtrial.tables.formats.frames import arrow_table, as_frame, name_of, with_index
from fairtrial.workflow.studies import STUDY_NAME, validate_config

_ONE_COLUMN = ("target", "group", "time", "fold", "weight")
_SOME_COLUMNS = ("drop", "keep", "categorical")
_DATASET_KEYS = set(DatasetEntry.model_fields) - {"path", "proben1", "openml_task", "openml_suite", "sklearn"}
_STUDY_KEYS = set(ModelStudy.model_fields) - {"kind", "datasets", "only_datasets"}
_SECONDS_TO_STOP = 30
_SNAKEMAKES_OWN = ("Using workflow specific", "Assuming unrestricted", "Building DAG", "Complete log", "Elapsed time")


def compare(
    data: Any,
    target: Any = None,
    *,
    methods: Mapping[str, Any] | Sequence[Any] | None = None,
    metric: Any = None,
    preset: str = "models-strong",
    name: str | None = None,
    output: str | os.PathLike[str] = "results",
    cores: int | None = None,
    quiet: bool = False,
    **keys: Any,
) -> StudyResult:
    """Compare models on a table, and return the study's tables. A second call trains only what has changed.

    data: a DataFrame, or the path of a table.
    target: the column to predict.
    methods: by name, each an estimator, a built-in's name, or a mapping as in a config. They replace the preset's.
    metric: a metric's name, a function of (truth, prediction), or a mapping as in a config.
    name: of the study's folder in `output`. By default the file's stem, or for a DataFrame the target.
    cores: how many to use; by default all.
    quiet: print nothing.
    keys: any other key of a study or a dataset, such as `trials`, `time`, `drop` or `test`; and `seed`.

    Raises `fairtrial.UserError` for whatever the command line would refuse.
    """
    _refuse_unknown(keys)
    if cores is not None and not (isinstance(cores, int) and cores >= 1):
        raise UserError(f"cores: should be a whole number from 1 (got {cores!r}).")
    entry = _with_column_names({"target": target} | {key: keys[key] for key in keys if key in _DATASET_KEYS})
    is_file = isinstance(data, str | os.PathLike)
    title = name or (stem_of(os.fspath(data)) if is_file else entry.get("target", "study"))
    name = name or study_name(title)
    if not re.fullmatch(STUDY_NAME, name):
        raise UserError(f"name: '{name}' names a folder, so use only letters, digits, spaces and _ . + -")
    folder = Path(output).expanduser() / name
    given = folder / "data" / "given"

    roles = [entry[key] for key in _ONE_COLUMN if key in entry] + entry.get("keep", [])
    entry = {"name": title, "path": _table_file(data, roles, given, "data")} | entry
    if "test" in entry:
        entry["test"] = _table_file(entry["test"], roles, given, "test")
    study = {"preset": preset, "datasets": [entry]} | {key: keys[key] for key in keys if key in _STUDY_KEYS}
    if metric is not None:
        with _about("metric"):
            study["metric"] = _metric(metric, given)
    if methods is not None:
        study = _with_methods(study, methods, given)
    shared = {"output": output, "seed": 0} | {key: keys[key] for key in keys if key in Shared.model_fields}
    config = _plain(shared | {"studies": {name: study}}, "")
    if not isinstance(validate_config(config).studies[name], ModelStudy):
        raise UserError(f"preset: '{preset}' compares optimisers. Run it with `fairtrial run`.")
    with redirect_stdout(io.StringIO() if quiet else sys.stdout):
        _run(save_config(config, folder / "config.yaml"), cores, given)
    return load_study(folder)


def _refuse_unknown(keys: Mapping[str, Any]) -> None:
    known = _DATASET_KEYS | _STUDY_KEYS | {"seed"}
    for key in keys.keys() - known:
        hint = {"folds": "Give split={'folds': 5}.", "draws": "Give search={'draws': 20}."}.get(key)
        hint = hint or nearest_hint(key, known | {"methods", "output", "cores", "quiet"}, NEAR_MISS)
        raise UserError(f"fairtrial.compare takes no '{key}'. {hint}".strip())


def _with_column_names(entry: dict[str, Any]) -> dict[str, Any]:
    """A DataFrame's labels need not be text."""
    entry = {key: value for key, value in entry.items() if value is not None}
    for key in entry.keys() & _ONE_COLUMN:
        if np.ndim(entry[key]) and not isinstance(entry[key], tuple):
            raise UserError(f"{key}: should name a column. Add the values to the table: data.assign(y=values).")
        entry[key] = name_of(entry[key])
    for key in entry.keys() & _SOME_COLUMNS:
        entry[key] = _names(entry[key])
    return entry


def _names(labels: Any) -> list[str]:
    labels = sorted(labels, key=name_of) if isinstance(labels, set) else labels
    return [name_of(labels)] if np.isscalar(labels) else list(map(name_of, labels))


def _table_file(table: Any, roles: list[str], given: Path, key: str) -> str:
    if isinstance(table, str | os.PathLike):
        return os.fspath(table)
    with _about(key):
        if (frame := as_frame(table)) is None:
            raise UserError(f"should be a DataFrame or the path of a table, not a {type(table).__name__}.")
        if frame.empty:
            raise UserError("the DataFrame is empty.")
        pq.write_table(arrow_table(with_index(frame, roles)), stream := io.BytesIO())
    content = stream.getvalue()
    return str(write_bytes(given / f"{key}_{bytes_digest(content)}.parquet", content))


def _metric(metric: Any, given: Path) -> Any:
    metric = {"use": metric} if callable(metric) else metric
    if not isinstance(metric, Mapping):
        return metric
    if callable(metric.get("use")):
        return write_metric(dict(metric), given)
    return {key: _metric(value, given) if key in TASKS else value for key, value in metric.items()}


def _with_methods(study: dict[str, Any], methods: Any, given: Path) -> dict[str, Any]:
    """A built-in that is given by its name alone keeps the settings that the preset has for it."""
    preset, methods = with_preset({"preset": study["preset"]}, ""), _by_name(methods)
    theirs, own = preset.get("methods", {}), {}
    for name, method in methods.items():
        with _about(f"methods.{name}"):
            if isinstance(method, str):
                own[name] = entry_of_named(method, preset) | ({} if name == method else {"use": method})
            else:
                own[name] = _method(dict(method) if isinstance(method, Mapping) else {"use": method}, given)
    study = search_for((method for method in methods.values() if isinstance(method, str)), preset) | study
    study = study | {"methods": {name: None for name in theirs if name not in own} | own}
    if replaced := {name: own[name] for name in own if name in theirs and "use" in own[name]}:
        # A config would merge these into the preset's methods of the same names, so the preset is written out.
        study = with_preset(study | {"methods": study["methods"] | {name: {} for name in replaced}}, "")
        study = {key: value for key, value in study.items() if key != "preset"}
        study["methods"] |= replaced
    return study


def _by_name(methods: Any) -> dict[str, Any]:
    if not isinstance(methods, Mapping):
        listed = list(methods) if isinstance(methods, list | tuple) else [methods]
        names = [
            re.split("[.:]", each)[-1] if isinstance(each, str) else getattr(each, "__name__", type(each).__name__)
            for each in listed
        ]
        if len(set(names)) < len(names):
            raise UserError("methods: two would have one name. Give a dict of names to methods.")
        methods = dict(zip(names, listed, strict=True))
    if not methods:
        raise UserError(f"methods: give at least one, such as {', '.join(MODELS)} or an estimator.")
    return {str(name): method for name, method in methods.items()}


def _method(method: dict[str, Any], given: Path) -> dict[str, Any]:
    if "drop" in method:
        method["drop"] = _names(method["drop"])
    use = method.get("use")
    by_task = dict(use) if isinstance(use, Mapping) else {"any": use}
    if objects := {task: each for task, each in by_task.items() if not (each is None or isinstance(each, str))}:
        frame = method.setdefault("input", "array" if method.get("coding") else "frame") == "frame"
        by_task |= {task: write_estimator(each, given, frame) for task, each in objects.items()}
        method["use"] = by_task.get("any", by_task)
    return method


def _plain(value: Any, where: str) -> Any:
    """As YAML can hold it."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {_plain(key, where): _plain(item, f"{where}{key}.") for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item, where) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise UserError(
        f"{where[:-1]}: a config holds numbers, text, lists and dicts, but no {type(value).__name__}. "
        "To compare such values, give a method for each."
    )


@contextmanager
def _about(key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{key}: {error}") from error.__cause__


def _run(config: Path, cores: int | None, given: Path) -> None:
    """Snakemake takes over its process's signals and event loop, so it cannot run in a notebook's."""
    environment = os.environ | {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1", "MPLBACKEND": "agg"}
    if not is_installed(PACKAGE):
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-P", "-m", "fairtrial", "run", "--quiet", f"--cores={cores or 'all'}"]
    command += ["--configfile", str(config.absolute())]
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    lines = []
    with subprocess.Popen(command, env=environment, encoding="utf-8", errors="replace", **streams) as process:
        try:
            for line in (line for line in process.stdout or () if not line.startswith(_SNAKEMAKES_OWN)):
                lines.append(_in_callers_terms(line, given))
                print(lines[-1], end="", flush=True)
        except BaseException:
            _stop(process)
            raise
    if process.returncode:
        raise UserError(_cause("".join(lines), process.returncode))


def _stop(process: "subprocess.Popen[str]") -> None:
    """Lets Snakemake clear its lock. Finished runs are kept."""
    process.send_signal(signal.SIGINT)
    try:
        process.communicate(timeout=_SECONDS_TO_STOP)
    finally:
        process.kill()


def _in_callers_terms(line: str, given: Path) -> str:
    line = re.sub(rf"\S*{re.escape(str(given))}/data_\w+\.parquet", "the DataFrame", line)
    return re.sub(rf"\S*{re.escape(str(given))}/test_\w+\.parquet", "the test DataFrame", line)


def _cause(printed: str, code: int) -> str:
    first = re.search("^fairtrial: ", printed, re.MULTILINE)
    if not first:
        return f"The workflow ended with code {code}:\n{printed[-3000:]}"
    cause = printed[first.end() :].strip()
    flags = re.search(r"(?<![\w`-])--[a-z]", cause)
    return cause + "\nIn Python each flag is a keyword: --keep=id is keep='id'." * bool(flags)
