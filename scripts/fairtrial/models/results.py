"""How a model study's runs are judged, and the tables that only it has."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from fairtrial.analysis.audit import Finding, gravest_first
from fairtrial.analysis.decision import Contest, Yardstick
from fairtrial.analysis.results import Analysis, RankedBy, StudyResults, rows_like
from fairtrial.analysis.study import shared_tables
from fairtrial.config.study import Functions
from fairtrial.errors import UserError
from fairtrial.files import bytes_digest, slug
from fairtrial.models import advice
from fairtrial.models.checks import refuse_dataset
from fairtrial.models.ensemble import PARTS, ensemble_of
from fairtrial.models.findings import escapes, findings_in_runs
from fairtrial.models.naive_runs import naive_run
from fairtrial.models.predictions import write_predictions
from fairtrial.models.scoring import Judge, figures_on_test, measure_of, metric_of, scored, threshold_of
from fairtrial.models.study import CONSTANT, TASKS, UNIT_MEAN, ModelStudy
from fairtrial.stats.evidence import from_predictions
from fairtrial.stats.metrics import Measure, Scored
from fairtrial.stats.row_test import Design, RowTest
from fairtrial.stats.usefulness import Lead, leads_over
from fairtrial.store.archive import write_archive
from fairtrial.store.layout import Run, StudyFiles
from fairtrial.wording import capital

ENSEMBLES, NAIVE = "ensembles", "naive"  # folders of the study


@dataclass(frozen=True, kw_only=True)
class ModelAnalysis(Analysis):
    # advice.GAINS. A gain is positive where preprocessing helps, whichever way the measure points.
    preprocessing_gains: pd.DataFrame
    # CELL, trial, method, setting, share
    ensemble_members: pd.DataFrame


class ModelResults(StudyResults):
    figure_columns, length = ("best_iteration", "validation_loss", "test_score"), "best_iteration"
    cost, pooling = ("tuning_seconds", "CPU seconds, with tuning"), "for each task apart"
    study: ModelStudy

    def __init__(self, study: ModelStudy, files: StudyFiles, functions: Functions | None = None) -> None:
        super().__init__(study, files)
        self._functions = functions or {}
        self._judges: dict[str, Judge] = {}
        self._made: dict[str, Run] = {}  # by path, the runs that have no job
        self._leads: dict[str, dict[str, Lead]] = {}

    @cached_property
    def measures(self) -> dict[str, Measure]:
        return {measure.name: measure for measure in self.measure_by_task.values()}

    @cached_property
    def measure_by_task(self) -> dict[str, Measure]:
        return {task: measure_of(metric_of(self.study, task, self._functions)) for task in TASKS}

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
        return self._made.get(path) or super().run(path)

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
        for name, (trial, like) in product(names, by_trial.items()):
            run = naive_run(name, self.study, self.dataset(dataset), self.split(dataset, trial), like)
            self._made[path := f"{NAIVE}/{slug(dataset)}/{name}/{trial}-{run.key}.npz"] = run
            yield path, run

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

    def row_test(self, dataset: str, series: Mapping[str, pd.DataFrame], design: Design) -> RowTest:
        return from_predictions(self.judge_of(dataset).metric, self._tests(dataset, series), design)

    def _tests(self, dataset: str, series: Mapping[str, pd.DataFrame]) -> dict[str, list[Scored]]:
        judge = self.judge_of(dataset)

        def tested(run: Any) -> Scored:
            arrays = self.run(run.path).arrays
            return judge.part(arrays, "test", threshold_of(run)) if judge.chooses else scored(arrays, "test")

        return {name: list(map(tested, runs.itertuples())) for name, runs in series.items()}

    def with_own_columns(self, summary: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
        """The naive methods come last, after those that were asked for."""
        marked = summary.assign(naive=summary["method"].isin(self.study.naive))
        return marked.sort_values([*self.cell, "naive"], ignore_index=True).drop(columns="naive")

    def yardstick(self, cell: Mapping[str, str], summary: pd.DataFrame) -> Yardstick | None:
        """The test allows for the methods of all variants. A series of runs goes by the path of its first."""
        dataset, switch = cell["dataset"], cell["preprocessing"]
        chosen = self.runs_of(dataset).query("selected").sort_values("trial")
        series = dict(iter(chosen.groupby(["method", "preprocessing"])))
        guess = series.get((CONSTANT, switch))
        scored = {names: own for names, own in series.items() if names[0] != CONSTANT and own["score"].notna().all()}
        if guess is None or (guess["status"] != "ok").any() or not scored:
            return None
        if (key := guess["path"].iloc[0]) not in self._leads:
            tests = self._tests(dataset, {runs["path"].iloc[0]: runs for runs in (guess, *scored.values())})
            self._leads[key] = leads_over(tests.pop(key), tests, self.judge_of(dataset).metric, self._design(dataset))
        leads = {name: self._leads[key][runs["path"].iloc[0]] for (name, own), runs in scored.items() if own == switch}
        score = rows_like(summary, {**cell, "method": CONSTANT}, [*self.cell, "method"])["mean"].item()
        return Yardstick(CONSTANT, score, leads, is_fixed=self.study.methods[CONSTANT].use is None)

    def doubts(self, dataset: str, method: str) -> list[Finding]:
        return [found for found in super().doubts(dataset, method) if not escapes(self, self.study, method, found)]

    def preferred(self, scores: pd.DataFrame, leader: str) -> list[str]:
        return advice.simpler_models(self.study, scores, leader)

    def write_own_files(self) -> list[Path]:
        written = [write_predictions(self, self.judges), advice.write_choices(self, self.judges)]
        for path, run in self._made.items():
            meta = {name: value for name, value in vars(run).items() if name != "arrays"}
            write_archive(self.folder / path, meta, run.arrays, {"key": run.key, "status": run.status})
        return [*written, *(self.folder / path for path in self._made)]

    def rankings(self, summary: pd.DataFrame) -> list[RankedBy]:
        """`unit-mean` is ranked only where all datasets are panels."""
        rankings = []
        for (task, switch), rows in summary.assign(value=summary["mean"]).groupby(["task", "preprocessing"]):
            rows = rows.groupby("method").filter(lambda own, size: len(own) == size, size=rows["dataset"].nunique())
            name, labels = f"{task}, preprocessing {switch}", {"task": task, "preprocessing": switch}
            rankings.append(RankedBy(name, capital(name), self.measure_of(rows), rows, labels))
        return rankings

    def variant_title(self, row: pd.Series) -> str:
        return f"preprocessing {row['preprocessing']}"

    def contest_of_variants(self, scores: pd.DataFrame) -> Contest:
        """Of every method in every variant of one dataset, each named as in "mlp on"."""
        return self.contest(scores, ["method", "preprocessing"])

    @cached_property
    def analysis(self) -> ModelAnalysis:
        shared, study = shared_tables(self), self.study
        scores, decisions, rows = shared.scores, [], []
        by_cell = {(each.dataset, each.cell["preprocessing"]): each for each in shared.decisions}
        for name, own in self.compared(scores).groupby("dataset"):
            both = own["preprocessing"].nunique() > 1
            gained = list(advice.gains_of(study, own, self.contest_of_variants(own))) if both else []
            variants = [by_cell[name, switch] for switch in sorted(set(own["preprocessing"]))]
            decisions.append(advice.choose_variant(study, variants, {row["method"]: row["verdict"] for row in gained}))
            rows += gained
        gains = pd.DataFrame(rows, columns=advice.GAINS)
        found = [*findings_in_runs(self, study, shared, self.judges), *advice.effect_findings(self, gains)]
        return ModelAnalysis(
            **vars(replace(shared, decisions=decisions, findings=gravest_first([*shared.findings, *found]))),
            preprocessing_gains=gains,
            ensemble_members=pd.DataFrame(
                {column: getattr(row, column) for column in [*self.cell, "trial"]} | member
                for row in scores[scores["method"].isin(study.blends)].itertuples()
                for member in self._made[row.path].details["members"]
            ),
        )
