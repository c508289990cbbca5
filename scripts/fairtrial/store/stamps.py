"""Tables, figures and reports have fixed names, so a stamp in the study's folder records what they were made from.

It also keeps a second name for each file: Snakemake deletes a job's outputs before it starts, needed or not.
"""

import json
import shutil
import uuid
import zlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from fairtrial.files import link_or_copy, write_text
from fairtrial.store.archive import FORMAT_VERSION


class Stamp:
    def __init__(self, path: Path) -> None:
        self.path, self._kept, self._folder = path, path.with_suffix(""), path.parents[1]

    def read(self) -> dict[str, Any]:
        try:
            stamp = json.loads(self.path.read_bytes())
        except (OSError, ValueError):
            return {}
        return stamp if isinstance(stamp, dict) and stamp.get("format") in range(FORMAT_VERSION + 1) else {}

    def is_in_place(self, source: str) -> bool:
        """Whether the study's files were made from `source`, and are unchanged."""
        stamp = self.read()
        return stamp.get("source") == source and all(
            _checksum(self._folder / name) == checksum for name, checksum in stamp["files"].items()
        )

    def is_kept(self, source: str) -> bool:
        """Whether `restore` would put them in place."""
        stamp = self.read()
        return stamp.get("source") == source and all(
            _checksum(self._kept / str(number)) == checksum for number, checksum in enumerate(stamp["files"].values())
        )

    def write(self, source: str, files: Iterable[Path], notes: Mapping[str, Any]) -> None:
        """Also deletes what this job made last time and did not make now."""
        made = {str(file.absolute().relative_to(self._folder.absolute())): _checksum(file) for file in files}
        self._delete(set(self.read().get("files", {})) - set(made))
        for number, name in enumerate(made):
            link_or_copy(self._folder / name, self._kept / str(number))
        stamp = {"format": FORMAT_VERSION, "id": uuid.uuid4().hex, "source": source, "files": made, **notes}
        write_text(self.path, json.dumps(stamp))

    def restore(self) -> None:
        for number, name in enumerate(self.read()["files"]):
            link_or_copy(self._kept / str(number), self._folder / name)

    def retire_others(self, current: Collection[Path]) -> None:
        """Delete the figures of datasets that have left the study. `current` is all of the study's stamps."""
        for other in map(Stamp, set(self.path.parent.glob("*.json")) - set(current)):
            other._delete(other.read().get("files", {}))
            other.path.unlink()

    def _delete(self, names: Iterable[str]) -> None:
        shutil.rmtree(self._kept, ignore_errors=True)
        for path in (self._folder / name for name in names):
            if path.resolve().is_relative_to(self._folder.resolve()):
                path.unlink(missing_ok=True)
                while (path := path.parent) != self._folder and _is_empty(path):
                    shutil.rmtree(path)


def _is_empty(folder: Path) -> bool:
    return folder.is_dir() and all(member.name == ".snakemake_timestamp" for member in folder.iterdir())


def _checksum(path: Path) -> int | None:
    try:
        return zlib.crc32(path.read_bytes())
    except OSError:
        return None
