"""A finished study, as tables and report see it. Each kind of study adds how its runs are judged and shown."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from fairtrial.config.study import Study
from fairtrial.errors import UserError
from fairtrial.stats.metrics import Measure
from fairtrial.stats.row_test import Design, RowTest
from fairtrial.store.layout import Run, StudyFiles, read_run
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.splitters import Split

if TYPE_CHECKING:
    from fairtrial.analysis.differences import Referee
    from fairtrial.analysis.study import Analysis
    from fairtrial.report.presenter import Presenter

# `cost` puts settings in order of preference, the lowest first, and `second_cost` those that tie.
# `spent` is the seconds that it took to come by the run, where that is more than its own.
JUDGED = ["measure", "score", "validation", "cost", "second_cost", "digest", "spent"]
TEST_ARRAYS = {"test_rows", "test_truth", "test_prediction", "test_weights"}


@dataclass(frozen=True)
class RankedBy:
    """One ranking of the methods across datasets."""

    name: str
    title: str
    measure: Measure
    rows: pd.DataFrame  # of the summary, with what is ranked as `value`
    labels: dict[str, str] = field(default_factory=dict)  # the variant, where each has a ranking of its own
    per_trial: str = "score"  # the column of the runs behind `value`
    caveat: str = ""  # only a ranking by cost has one. It comes second to those by score.

    def own(self, table: pd.DataFrame) -> pd.DataFrame:
        """Its rows of a table of rankings, or of a table of variants."""
        labels = {"ranking": self.name} if "ranking" in table else self.labels
        return table[(table[list(labels)] == list(labels.values())).all(axis="columns")]

    @property
    def figure_names(self) -> tuple[str | None, str | None]:
        """The variant that its figures belong to, and what else tells their files apart."""
        values = list(self.labels.values())
        return (values[-1], values[0]) if values else (None, None)


class StudyResults(ABC):
    figure_columns: ClassVar[Sequence[str]]  # of runs.csv, there even if every run failed
    length: ClassVar[str]  # the one of them that says how long a run's best took
    pooling: ClassVar[str]  # how variants enter the rankings, as words in a sentence

    def __init__(self, study: Study, files: StudyFiles) -> None:
        self.study, self.files = study, files
        self.name, self.folder, self.seed = files.name, files.folder, files.seed
        self.datasets, self.methods = sorted(files.datasets), sorted(study.methods)
        self._tables: dict[str, pd.DataFrame] = {}
        self._datasets: dict[str, Dataset] = {}
        self._origins: dict[str, dict[str, Any]] = {}

    @property
    @abstractmethod
    def measures(self) -> dict[str, Measure]:
        """Those that scores are in, by name."""

    @abstractmethod
    def judge(self, run: Run) -> list[dict[str, Any]]:
        """A row for each variant that the run stands in: its columns of JUDGED, and any that it does not hold."""

    @abstractmethod
    def row_test(self, dataset: str, series: Mapping[str, pd.DataFrame], design: Design) -> RowTest | None:
        """From the test predictions of each series' runs, given in order of trial. None if a run holds none."""

    @abstractmethod
    def recommend(self, scores: pd.DataFrame, referee: "Referee") -> list[dict[str, Any]]:
        """The rows of recommendations.csv for the selected runs of one dataset."""

    @abstractmethod
    def rankings(self, summary: pd.DataFrame) -> list[RankedBy]: ...

    @abstractmethod
    def variant_title(self, row: pd.Series) -> str: ...

    @property
    @abstractmethod
    def analysis(self) -> "Analysis":
        """The tables that every study has, and the kind's own."""

    @abstractmethod
    def presenter(self) -> "Presenter": ...

    def with_own_columns(self, summary: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
        return summary

    def stored_tests(self, series: Mapping[str, pd.DataFrame]) -> dict[str, list[dict[str, np.ndarray]]] | None:
        """What each run holds of its test rows. Runs of format 1 may hold no truth, and then there is nothing."""
        stored = {
            name: [
                {key: values for key, values in self.run(path).arrays.items() if key in TEST_ARRAYS}
                for path in runs["path"]
            ]
            for name, runs in series.items()
        }
        return stored if all("test_truth" in arrays for runs in stored.values() for arrays in runs) else None

    def write_own_files(self) -> list[Path]:
        """Beside the CSV files."""
        return []

    @property
    def cell(self) -> list[str]:
        """The columns that name one dataset and variant: one family of comparisons."""
        return ["dataset", *self.study.variant_columns]

    def cell_title(self, row: pd.Series) -> str:
        return f"{row['dataset']}, {self.variant_title(row)}"

    def measure_of(self, rows: pd.DataFrame) -> Measure:
        return self.measures[rows["measure"].iloc[0]]

    def margin(self, measure: Measure) -> float:
        """The largest difference that counts as none."""
        return measure.margin if self.study.margin is None else self.study.margin

    def run(self, path: str) -> Run:
        """The run of one cell in the `path` column."""
        run = read_run(self.folder / path)
        if not path.endswith(f"-{run.key}.npz"):
            raise UserError(f"{self.folder / path} holds another run than its name says. Run the workflow again.")
        return run

    def dataset(self, name: str) -> Dataset:
        """Only the last is kept in memory."""
        if name not in self._datasets:
            self._datasets = {name: Dataset.load(Path(self.files.datasets[name].table))}
        return self._datasets[name]

    def split(self, dataset: str, trial: int) -> Split:
        return Split.load(Path(self.files.datasets[dataset].splits[trial]))

    def runs_of(self, dataset: str) -> pd.DataFrame:
        """One dataset's rows of `runs`, without opening the other datasets' files."""
        if dataset not in self._tables:
            self._tables[dataset] = self._tabulate(dataset)
        return self._tables[dataset].copy()

    @cached_property
    def runs(self) -> pd.DataFrame:
        """What runs.csv holds, with names unescaped; and `message`, and the columns of JUDGED."""
        return pd.concat([self.runs_of(dataset) for dataset in self.datasets], ignore_index=True)

    def provenance(self) -> dict[str, Any]:
        """`versions` (library: version) and `machines` (distinct `Run.machine` values), from the run files."""
        for dataset in self.datasets:
            self.runs_of(dataset)
        origins = [self._origins[key] for key in sorted(self._origins)]
        machines = {str(origin["machine"]): origin["machine"] for origin in origins}
        versions = {name: version for origin in origins for name, version in origin["libraries"].items()}
        return {"versions": dict(sorted(versions.items())), "machines": list(machines.values())}

    def runs_by_path(self, dataset: str) -> Iterator[tuple[str, Run]]:
        for file in self.files.datasets[dataset].runs:
            yield (path := str(Path(file).relative_to(self.folder))), self.run(path)

    def _tabulate(self, dataset: str) -> pd.DataFrame:
        rows = []
        tested: dict[int, tuple[str, np.ndarray]] = {}  # by trial, the first run's path and test rows
        draws = {
            name: {label: number for number, label in enumerate(self.study.settings(name), 1)}
            for name, method in self.study.methods.items()
            if method.ranges
        }
        for path, run in self.runs_by_path(dataset):
            if (own := run.arrays.get("test_rows")) is not None:
                other, theirs = tested.setdefault(run.labels["trial"], (path, own))
                if not np.array_equal(own, theirs):
                    raise _other_rows(dataset, self.folder / path, self.folder / other)
            origin = {"machine": run.machine, "libraries": run.recipe["libraries"]}
            self._origins[str(origin)] = origin
            common = run.labels | {"status": run.status, "path": path, "message": run.message} | run.figures
            if run.labels["method"] in draws:
                common["draw"] = draws[run.labels["method"]][run.labels["setting"]]
            rows += [common | judged for judged in self.judge(run)]
        trial = [*self.study.variant_columns, "method", "trial"]
        first = [*self.cell, "method", "setting", "trial", "status", "selected", "seconds", "path"]
        table = pd.DataFrame(rows).sort_values([*trial, "setting"], ignore_index=True)
        figures = [*self.figure_columns, *sorted(set(table) - {*first, *self.figure_columns, *JUDGED, "message"})]
        table = table.reindex(columns=[*first, *figures, *JUDGED, "message"])
        numbers = [
            *(column for column in figures if table[column].isna().all()),
            "score",
            "validation",
            "cost",
            "second_cost",
            "spent",
        ]
        table[numbers] = table[numbers].astype(float)
        return table.assign(
            score=table["score"].where(np.isfinite(table["score"])), selected=best_settings(table, trial)
        )


def _other_rows(dataset: str, first: Path, second: Path) -> UserError:
    return UserError(
        f"Dataset '{dataset}': {first} and {second} were tested on different rows, so they cannot be compared. They "
        "come from machines that had different data under this name. To train the dataset again here, add "
        f"--forcerun split_rows preprocess_split set_budget train_run --config 'only_datasets=[{dataset}]'"
    )


def best_settings(table: pd.DataFrame, cell: list[str]) -> pd.Series:
    """In each cell, the setting that did best on validation data: an `ok` one if there is any, the first on ties."""
    return ~by_preference(table, "setting").duplicated(cell)


def by_preference(runs: pd.DataFrame, on_ties: str) -> pd.DataFrame:
    order = ["failed", "cost", "second_cost", on_ties]
    return runs.assign(failed=runs["status"] != "ok").sort_values(order, kind="stable").drop(columns="failed")
