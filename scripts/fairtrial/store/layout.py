"""Where things are under `output`. Work is done into the store, and a study's folder holds links to it."""

from dataclasses import dataclass, field
from pathlib import Path

from fairtrial.config.study import Study


class Layout:
    def __init__(self, output: str) -> None:
        self.output = Path(output).expanduser()
        self.store = self.output / ".store"
        self.downloads = self.store / "downloads"
        self.compiled = self.store / "compiled"
        self._store = str(self.store)

    def stored(self, shelf: str, key: str) -> str:
        return f"{self._store}/{shelf}/{key}.npz"


@dataclass
class DatasetFiles:
    """One dataset's files in a study's folder."""

    table: str
    identity: str  # its source's SHA-256, or what else identifies it
    splits: list[str] = field(default_factory=list)  # by trial
    prepared: dict[str, list[str]] = field(default_factory=dict)  # by variant
    runs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StudyFiles:
    """What tables, figures and the report are made from."""

    name: str
    folder: Path
    study: Study  # resolved: filters applied, suites expanded, every dataset named, `baseline` set
    seed: int
    datasets: dict[str, DatasetFiles]
    skipped: list[str] = field(default_factory=list)  # datasets that the mirror lacks
    faults: dict[str, str] = field(default_factory=dict)  # why others could not be used, by name

    @property
    def runs(self) -> list[str]:
        return [run for files in self.datasets.values() for run in files.runs]

    def absences(self) -> list[str]:
        """Sentences on the datasets that are in the config, but not in the results."""
        skipped = [f"Skipped, as the mirror lacks them: {', '.join(sorted(self.skipped))}."] * bool(self.skipped)
        return [*skipped, *(f"Left out of all results: {fault}" for _, fault in sorted(self.faults.items()))]
