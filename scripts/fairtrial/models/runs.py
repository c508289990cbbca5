"""A model study's runs, those that have no job included, and how each is scored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from fairtrial.analysis.results import StudyResults
from fairtrial.config.study import Functions
from fairtrial.errors import UserError
from fairtrial.files import bytes_digest, slug
from fairtrial.models.checks import refuse_dataset
from fairtrial.models.choosing import completed, round_of
from fairtrial.models.ensemble import PARTS, ensemble_of
from fairtrial.models.naive_runs import naive_run
from fairtrial.models.scoring import Judge, figures_on_test
from fairtrial.models.study import UNIT_MEAN, ModelStudy
from fairtrial.store.archive import write_archive
from fairtrial.store.layout import Run, StudyFiles

ENSEMBLES, NAIVE = "ensembles", "naive"  # folders of the study


class ModelRuns(StudyResults):
    study: ModelStudy

    def __init__(self, study: ModelStudy, files: StudyFiles, functions: Functions | None = None) -> None:
        super().__init__(study, files)
        self._functions = functions or {}
        self._judges: dict[str, Judge] = {}
        self._made: dict[str, Run] = {}  # by path, the runs that have no job
        self._chosen: dict[str, Run] = {}  # by path, the runs for which other folds have chosen

    def judge_of(self, dataset: str) -> Judge:
        if dataset not in self._judges:
            entry, table = next(entry for entry in self.study.datasets if entry.name == dataset), self.dataset(dataset)
            refuse_dataset(self.study, entry, table, self._functions)
            self._judges[dataset] = Judge.of(self.study, entry, table, self._functions)
        return self._judges[dataset]

    @property
    def judges(self) -> dict[str, Judge]:
        return {name: self.judge_of(name) for name in self.datasets}

    def run(self, path: str) -> Run:
        if path in self._made or path in self._chosen:
            return self._made.get(path) or self._chosen[path]
        if round_of(run := super().run(path)) is not None:
            self._chosen = self._completed(run.labels["dataset"])
        return self._chosen.get(path, run)

    def _completed(self, dataset: str) -> dict[str, Run]:
        """By path. Each holds the predictions of all other folds, so only one dataset's are kept in memory."""
        by_folder, chosen = defaultdict(list), dict[str, Run]()
        for file in self.files.datasets[dataset].runs:
            by_folder[Path(file).parent].append(str(Path(file).relative_to(self.folder)))
        for paths in by_folder.values():
            settings: dict[str, dict[str, Run]] = defaultdict(dict)
            for path in paths:
                run = super().run(path)
                settings[run.labels["setting"]][path] = run
            for runs in settings.values():
                chosen |= {path: completed(run, list(runs.values())) for path, run in runs.items()}
        return chosen

    def runs_by_path(self, dataset: str) -> Iterator[tuple[str, Run]]:
        pools = defaultdict(list)
        for path, run in self._single_runs(dataset):
            for switch in self._variants_of(run) if run.labels["method"] in self.methods else []:
                pools[switch, run.labels["trial"]].append(path)
            yield path, run
        for (switch, trial), paths in pools.items() if self.study.blends else []:
            run = ensemble_of(list(map(self.run, paths)), switch, self.judge_of(dataset))
            self._made[path := f"{ENSEMBLES}/{slug(dataset)}/{switch}/{trial}-{run.key}.npz"] = run
            yield path, run

    def _single_runs(self, dataset: str) -> Iterator[tuple[str, Run]]:
        by_trial: dict[int, Run] = {}
        for path, run in super().runs_by_path(dataset):
            by_trial[run.labels["trial"]] = run
            yield path, run
        names = [name for name in self.study.naive if name != UNIT_MEAN or self.dataset(dataset).panel]
        splits = {trial: self.split(dataset, trial) for trial in by_trial if names}
        for name in names:
            table, metric = self.dataset(dataset), self.judge_of(dataset).metric
            runs = [naive_run(name, self.study, table, splits[at], by_trial[at], metric) for at in splits]
            for trial, run in zip(splits, runs, strict=True):
                self._made[path := f"{NAIVE}/{slug(dataset)}/{name}/{trial}-{run.key}.npz"] = completed(run, runs)
                yield path, self._made[path]

    def _variants_of(self, run: Run) -> Sequence[str]:
        is_own = self.study.is_preprocessed(run.labels["method"])
        return [run.labels["preprocessing"]] if is_own else self.study.preprocessing

    def judge(self, run: Run) -> list[dict[str, Any]]:
        dataset, arrays = run.labels["dataset"], run.arrays
        judge, row = self.judge_of(dataset), run.figures | figures_on_test(arrays)
        loss = row.get("validation_loss")
        row |= {"task": judge.metric.task, "measure": judge.metric.name, "second_cost": loss}
        if not judge.chooses:
            row |= {"score": row.get("test_score"), "validation": loss, "cost": loss}
        elif "test_truth" in arrays:
            # A user's metric may refuse predictions that do not vary.
            with suppress(UserError) if run.labels["method"] in self.study.naive else nullcontext():
                row |= judge.figures(arrays)
                validation = row["validation_metric"]
                row |= {"score": row["test_metric"], "validation": validation, "cost": -judge.metric.sign * validation}
        if "test_prediction" in arrays:
            row["digest"] = bytes_digest(b"".join(arrays[f"{part}_prediction"].tobytes() for part in PARTS))
        if "fitted_loss" in run.details and run.labels["method"] in self.study.blends:
            # An ensemble is fitted to the validation rows, so its figures there would flatter it.
            row |= {"validation": None, "cost": run.details["fitted_loss"], "spent": run.details["search_seconds"]}
            row.pop("validation_metric", None)
        return [row | {"preprocessing": switch} for switch in self._variants_of(run)]

    def write_made_runs(self) -> list[Path]:
        for path, run in self._made.items():
            meta = {name: value for name, value in vars(run).items() if name != "arrays"}
            write_archive(self.folder / path, meta, run.arrays, {"key": run.key, "status": run.status})
        return [self.folder / path for path in self._made]
