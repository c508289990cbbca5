"""Tables, figures and reports have fixed names, so a stamp beside them records what they were made from."""

import json
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fairtrial.archive import FORMAT_VERSION
from fairtrial.files import value_digest, write_text
from fairtrial.runs.task import Task


def runs_digest(task: Task, seals: Mapping[str, dict[str, Any] | None]) -> str:
    """Of the runs' content: a run that is trained again keeps its key."""
    runs = (run for part in task.arguments["results"]["datasets"].values() for run in part["runs"])
    return value_digest([(seals[run] or {}).get("checksum") for run in runs])


def read_stamp(path: Path) -> dict[str, Any]:
    try:
        stamp = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return stamp if isinstance(stamp, dict) and stamp.get("format") == FORMAT_VERSION else {}


def is_current(task: Task, seals: Mapping[str, dict[str, Any] | None]) -> bool:
    path = Path(str(task.stamp))
    stamp = read_stamp(path)
    return (
        stamp.get("key") == task.key
        and stamp["runs"] == runs_digest(task, seals)
        and all(_checksum(_folder(path) / name) == checksum for name, checksum in stamp["files"].items())
    )


def write_stamp(task: Task, runs: str, files: Iterable[str], notes: Mapping[str, Any]) -> None:
    """Also deletes what this job made last time and did not make now."""
    path = Path(str(task.stamp))
    folder = _folder(path)
    made = {str(Path(file).absolute().relative_to(folder.absolute())): _checksum(Path(file)) for file in files}
    _delete(folder, set(read_stamp(path).get("files", {})) - set(made))
    stamp = {"format": FORMAT_VERSION, "key": task.key, "runs": runs, "files": made, **notes}
    write_text(path, json.dumps(stamp))


def retire_others(current: set[Path]) -> None:
    """Delete the figures of datasets that have left the study. `current` is all of one study's stamps."""
    for path in set(next(iter(current)).parent.glob("*.json")) - current:
        _delete(_folder(path), read_stamp(path).get("files", {}))
        path.unlink()


def _folder(stamp: Path) -> Path:
    return stamp.parents[1]


def _delete(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        path = folder / name
        if path.resolve().is_relative_to(folder.resolve()):
            path.unlink(missing_ok=True)
            while path.parent != folder and path.parent.is_dir() and not any(path.parent.iterdir()):
                path = path.parent
                path.rmdir()


def _checksum(path: Path) -> int | None:
    try:
        return zlib.crc32(path.read_bytes())
    except OSError:
        return None
