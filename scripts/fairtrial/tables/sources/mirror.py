"""Fills a mirror: with the downloaders of a run, or by copying from another mirror."""

import shutil
from pathlib import Path

from fairtrial.config.schema import DatasetEntry, Shared
from fairtrial.errors import UserError
from fairtrial.files import replacing, set_aside
from fairtrial.processes import Worker
from fairtrial.streams import say
from fairtrial.tables.sources.catalog import NotInMirror, locate, to_download
from fairtrial.tables.sources.downloads import downloading
from fairtrial.tables.sources.listings import (
    add_members,
    listed_members,
    pinned_members,
    recorded_checksum,
    suites_file,
)
from fairtrial.tables.sources.openml_download import resolve_suite


class MirrorBuilder:
    """Adds to `folder`. What the config's own `mirror` holds is copied from there, and the rest is downloaded."""

    def __init__(self, folder: Path, shared: Shared, worker: Worker) -> None:
        self.folder, self.shared, self.worker = folder, shared, worker
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Cannot make the folder {folder}: {error.strerror or error}.") from error
        other = Path(shared.mirror).expanduser() if shared.mirror else None
        self.other = other if other and other.is_dir() and not other.samefile(folder) else None
        if self.other:
            self._copy_listing(self.other)

    def with_mirror(self, mirror: Path) -> Shared:
        return self.shared.model_copy(update={"mirror": str(mirror)})

    def add_suite(self, suite: int) -> None:
        if all(member.suite != suite for member in pinned_members()):
            resolve_suite(suite, self.folder, self.shared, self.worker)

    def add_dataset(self, entry: DatasetEntry) -> str:
        """Returns how it got there."""
        if self._sound_file(entry, self.folder):
            return "already there"
        origin = to_download(entry, self.shared, self.folder)
        if (unsound := Path(str(origin.file))).is_file():
            say(f"Kept {unsound.name}, which fails its checksum, as {set_aside(unsound, unsound.parent)}.")
        if self.other and (file := self._sound_file(entry, self.other)):
            with replacing(self.folder / file.relative_to(self.other)) as scratch:
                shutil.copyfile(file, scratch)
            return f"copied from {self.other}"
        assert origin.download is not None
        origin.download(self.worker)
        return "downloaded"

    def _sound_file(self, entry: DatasetEntry, mirror: Path) -> Path | None:
        try:
            origin = locate(entry, self.with_mirror(mirror), mirror)
        except UserError as error:
            if isinstance(error, NotInMirror) or entry.proben1:  # a Proben1 file that fails its checksum is replaced
                return None
            raise
        file = Path(str(origin.file))
        damaged = file.suffix == ".parquet" and recorded_checksum(file) not in (None, origin.sha256)
        return None if damaged else file

    def _copy_listing(self, other: Path) -> None:
        with downloading("the list of suites", suites_file(self.folder)):
            known = {(member.suite, member.task_id) for member in listed_members(self.folder)}
            if new := [member for member in listed_members(other) if (member.suite, member.task_id) not in known]:
                add_members(self.folder, new)
