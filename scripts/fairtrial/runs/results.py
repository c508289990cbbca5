"""A finished study, as analysis and report see it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fairtrial.config.schema import ModelStudy, OptimiserStudy, Study
from fairtrial.data.dataset import Dataset
from fairtrial.data.splits import Split
from fairtrial.errors import UserError
from fairtrial.runs.run_file import Run, load_run

# Present even if every run failed.
_FIGURES = {
    "models": ["best_iteration", "validation_loss", "test_score"],
    "optimisers": ["validation_error", "test_error", "best_epoch", "stop_epoch", "epoch_cap", "work", "engine"],
}
_CHOSEN_BY = {"models": "validation_loss", "optimisers": "validation_error"}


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
    _tables: dict[str, pd.DataFrame] = field(default_factory=dict, init=False, repr=False)
    _origins: dict[str, dict[str, Any]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_plan(
        cls, name: str, folder: str, study: dict[str, Any], seed: int, skipped: list[str], datasets: dict[str, Any]
    ) -> Self:
        def column(key: str) -> dict[str, Any]:
            return {dataset: part[key] for dataset, part in datasets.items()}

        runs = {
            dataset: [str(Path(path).relative_to(folder)) for path in paths]
            for dataset, paths in column("runs").items()
        }
        settings = ModelStudy(**study) if study["kind"] == "models" else OptimiserStudy(**study)
        files = [column(key) for key in ("dataset", "splits", "prepared", "identity")]
        return cls(name, Path(folder), settings, seed, skipped, runs, *files)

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
        run = load_run(self.folder / path)
        if not path.endswith(f"-{run.key}.npz"):
            raise UserError(f"{self.folder / path} holds another run than its name says. Run the workflow again.")
        return run

    def dataset(self, name: str) -> Dataset:
        return Dataset.load(Path(self.dataset_paths[name]))

    def split(self, dataset: str, trial: int) -> Split:
        return Split.load(Path(self.split_paths[dataset][trial]))

    def runs_of(self, dataset: str) -> pd.DataFrame:
        """One dataset's rows of `runs`, without opening the other datasets' files."""
        if dataset not in self._tables:
            self._tables[dataset] = self._tabulate(dataset)
        return self._tables[dataset].copy()

    @cached_property
    def runs(self) -> pd.DataFrame:
        """What runs.csv holds, with names unescaped, and a `message` column."""
        return pd.concat([self.runs_of(dataset) for dataset in self.datasets], ignore_index=True)

    def provenance(self) -> dict[str, Any]:
        """`versions` (library: version) and `machines` (distinct `Run.machine` values), from the run files."""
        for dataset in self.datasets:
            self.runs_of(dataset)
        origins = [self._origins[key] for key in sorted(self._origins)]
        machines = {str(origin["machine"]): origin["machine"] for origin in origins}
        versions = {name: version for origin in origins for name, version in origin["libraries"].items()}
        return {"versions": dict(sorted(versions.items())), "machines": list(machines.values())}

    def _tabulate(self, dataset: str) -> pd.DataFrame:
        kind = self.study.kind
        task = {"task": self.dataset(dataset).task} if kind == "models" else {}
        rows = []
        for path in self.run_paths[dataset]:
            run = self.run(path)
            origin = {"machine": run.machine, "libraries": run.recipe["libraries"]}
            self._origins[str(origin)] = origin
            rows.append(
                {**run.labels, **task, "status": run.status, "path": path, "message": run.message, **run.figures}
            )
        cell = [*self.variant_columns, "method", "trial"]
        first = [
            "dataset",
            *self.variant_columns,
            "method",
            "setting",
            "trial",
            "status",
            "selected",
            "seconds",
            "path",
        ]
        table = pd.DataFrame(rows).sort_values([*cell, "setting"], ignore_index=True)
        others = sorted(set(table) - {*first, *_FIGURES[kind], "message"})
        table = table.reindex(columns=[*first, *_FIGURES[kind], *others, "message"])
        numbers = [column for column in [*_FIGURES[kind], *others] if table[column].isna().all() and column != "engine"]
        table[numbers] = table[numbers].astype(float)
        table["selected"] = _selected(table, cell, _CHOSEN_BY[kind])
        return table


def _selected(table: pd.DataFrame, cell: list[str], validation: str) -> pd.Series:
    """In each cell, the setting that did best on validation data: an `ok` one if there is any, the first on ties."""
    ranked = table.assign(not_ok=table["status"] != "ok").sort_values(["not_ok", validation, "setting"], kind="stable")
    return ~ranked.duplicated(cell)
