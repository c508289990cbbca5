"""A finished study, as analysis and report see it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fairtrial.config.schema import Study
from fairtrial.data.dataset import Dataset
from fairtrial.data.splits import Split
from fairtrial.runs.run_file import Run, load_run


@dataclass
class StudyResults:
    name: str
    folder: Path
    study: Study  # resolved: filters applied, suites expanded, every dataset named, `baseline` set
    seed: int
    skipped: list[str]  # datasets that the mirror lacks
    run_paths: dict[str, list[str]]  # by dataset, from `folder`
    dataset_paths: dict[str, str]
    split_paths: dict[str, list[str]]  # by dataset, then trial
    prepared_paths: dict[str, dict[str, list[str]]]  # by dataset, preprocessing ("on" in optimiser studies), trial
    data_digests: dict[str, str]  # by dataset: its file's SHA-256, or what else identifies it

    @property
    def datasets(self) -> list[str]:
        return sorted(self.run_paths)

    @property
    def methods(self) -> list[str]:
        return sorted(self.study.methods)

    @property
    def variant_columns(self) -> list[str]:
        return ["task", "preprocessing"] if self.study.kind == "models" else ["architecture"]

    def run(self, path: str) -> Run:
        """The run of one cell in the `path` column."""
        return load_run(self.folder / path)

    def dataset(self, name: str) -> Dataset:
        return Dataset.load(Path(self.dataset_paths[name]))

    def split(self, dataset: str, trial: int) -> Split:
        return Split.load(Path(self.split_paths[dataset][trial]))

    def runs_of(self, dataset: str) -> pd.DataFrame:
        """One dataset's rows of `runs`, without opening the other datasets' files."""
        raise NotImplementedError

    @cached_property
    def runs(self) -> pd.DataFrame:
        """What runs.csv holds, with names unescaped, and a `message` column."""
        return pd.concat([self.runs_of(dataset) for dataset in self.datasets], ignore_index=True)

    def provenance(self) -> dict[str, Any]:
        """`versions` (library: version) and `machines` (distinct `Run.machine` values), from the run files."""
        raise NotImplementedError
