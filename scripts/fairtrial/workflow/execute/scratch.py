"""The scratch folder of one call of Snakemake, through which the call and its jobs tell each other things."""

import pickle
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairtrial.errors import UserError
from fairtrial.files import value_digest, write_bytes, write_text
from fairtrial.workflow.plan.tasks import Task

SCRATCH = ".snakemake/fairtrial"


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def record_fault(self, task: Task, message: str) -> None:
        """The task's dataset cannot be used. No further step is done for it, and the tables leave it out."""
        write_text(self._fault_file(task.study, task.dataset), message)

    def faults(self, study: str, datasets: Iterable[str]) -> dict[str, str]:
        files = {dataset: self._fault_file(study, dataset) for dataset in datasets}
        return {dataset: file.read_text("utf-8") for dataset, file in files.items() if file.exists()}

    def hold_places(self, outputs: Iterable[str]) -> None:
        """Snakemake goes on to the tables only if every job has left its outputs, so these get empty ones."""
        with (self.folder / "placeholders").open("a", encoding="utf-8") as listing:
            for path in map(Path, outputs):
                path.touch() if path.suffix else path.mkdir(exist_ok=True)
                listing.write(f"{path}\n")

    def clear_places(self) -> None:
        if (listing := self.folder / "placeholders").exists():
            for path in map(Path, listing.read_text("utf-8").splitlines()):
                path.unlink(missing_ok=True) if path.suffix else shutil.rmtree(path, ignore_errors=True)

    def record_error(self, message: str) -> None:
        """For the terminal on the submit host."""
        with suppress(UserError):  # A full disk may be the very cause, and the job's log has it too.
            write_text(self.folder / "errors" / value_digest(message), message)

    def errors(self) -> list[str]:
        return sorted(path.read_text("utf-8") for path in self.folder.glob("errors/[!.]*"))

    def save(self, name: str, value: object) -> None:
        write_bytes(self.folder / f"{name}.pickle", pickle.dumps(value))

    def load(self, name: str) -> Any:
        try:
            return pickle.loads((self.folder / f"{name}.pickle").read_bytes())
        except OSError as error:
            raise UserError(
                f"Cannot read this job's plan in {self.folder}: {error.strerror}. Either the command that submitted "
                "it has ended, or the working folder is not on a shared file system."
            ) from error

    def _fault_file(self, study: str, dataset: str) -> Path:
        return self.folder / "faults" / value_digest([study, dataset])
