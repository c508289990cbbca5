"""How a model study's runs are judged, and the tables that only it has."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairtrial.analysis.differences import Referee
from fairtrial.analysis.results import RankedBy, StudyResults
from fairtrial.analysis.study import Analysis, shared_tables
from fairtrial.config.study import Functions
from fairtrial.files import bytes_digest, slug
from fairtrial.models import hypotheses, two_digits
from fairtrial.models.advice import recommend_model
from fairtrial.models.checks import refuse_dataset
from fairtrial.models.ensemble import ensemble_of
from fairtrial.models.findings import findings_in_runs
from fairtrial.models.predictions import write_predictions
from fairtrial.models.refit.choices import write_choices
from fairtrial.models.scoring import Judge, figures_on_test, measure_of, metric_of, scored, threshold_of
from fairtrial.models.study import TASKS, ModelStudy
from fairtrial.stats.evidence import from_predictions
from fairtrial.stats.metrics import Measure
from fairtrial.stats.row_test import Design, RowTest
from fairtrial.store.archive import write_archive
from fairtrial.store.layout import Run, StudyFiles
from fairtrial.wording import capital

if TYPE_CHECKING:
    from fairtrial.models.report.presenter import ModelPresenter

ENSEMBLES = "ensembles"  # a folder of the study


@dataclass(frozen=True, kw_only=True)
class ModelAnalysis(Analysis):
    # CELL, method, measure, score, two_digits, best, gain_over_linear, not_ok, seconds, tuning_seconds
    scores_by_dataset: pd.DataFrame
    # task, preprocessing, method, measure, score, gain_over_linear, best, datasets, not_ok, seconds, tuning_seconds
    mean_scores: pd.DataFrame
    # task, preprocessing, a, b, wins, ties, losses, chance_low, chance_high, p, unscored, not_ok
    two_digit_wins: pd.DataFrame
    # dataset, task, method, gain (on − off), low, high, not_ok
    preprocessing_gains: pd.DataFrame
    # CELL, mlp, xgboost, difference, low, high, two_digit_rule (win, tie, loss, unscored), verdict (or ""), not_ok
    h1: pd.DataFrame
    # dataset, task, mlp_gain, xgboost_gain, interaction, low, high, p,
    # helped_more (mlp, xgboost, neither, undecided), not_ok
    h2: pd.DataFrame
    # task, datasets, mlp_gain, xgboost_gain, interaction, low, high, wilcoxon_p, not_ok
    h2_across: pd.DataFrame
    # CELL, trial, method, setting, share
    ensemble_members: pd.DataFrame


class ModelResults(StudyResults):
    figure_columns, length = ("best_iteration", "validation_loss", "test_score"), "best_iteration"
    pooling = "for each task apart"
    study: ModelStudy

    def __init__(self, study: ModelStudy, files: StudyFiles, functions: Functions | None = None) -> None:
        super().__init__(study, files)
        self._functions = functions or {}
        self._judges: dict[str, Judge] = {}
        self._ensembles: dict[str, Run] = {}  # by path

    @cached_property
    def measures(self) -> dict[str, Measure]:
        return {measure.name: measure for measure in self.measure_by_task.values()}

    @cached_property
    def measure_by_task(self) -> dict[str, Measure]:
        return {task: measure_of(metric_of(self.study, task, self._functions)) for task in TASKS}

    @property
    def in_use(self) -> list[Measure]:
        return [measure for task, measure in self.measure_by_task.items() if task in set(self.runs["task"])]

    @property
    def score_names(self) -> str:
        return " or ".join(dict.fromkeys(measure.short for measure in self.in_use))

    def judge_of(self, dataset: str) -> Judge:
        if dataset not in self._judges:
            entry, table = next(entry for entry in self.study.datasets if entry.name == dataset), self.dataset(dataset)
            refuse_dataset(self.study, entry, table, self._functions)
            self._judges[dataset] = Judge.of(self.study, entry, table, self._functions)
        return self._judges[dataset]

    def run(self, path: str) -> Run:
        return self._ensembles.get(path) or super().run(path)

    def runs_by_path(self, dataset: str) -> Iterator[tuple[str, Run]]:
        pools = defaultdict(list)
        for path, run in super().runs_by_path(dataset):
            for switch in self._variants_of(run):
                pools[switch, run.labels["trial"]].append(path)
            yield path, run
        for (switch, trial), paths in pools.items() if self.study.methods != self.study.trained else []:
            run = ensemble_of(list(map(self.run, paths)), switch, self.judge_of(dataset))
            self._ensembles[path := f"{ENSEMBLES}/{slug(dataset)}/{switch}/{trial}-{run.key}.npz"] = run
            yield path, run

    def _variants_of(self, run: Run) -> Sequence[str]:
        is_frame = self.study.methods[run.labels["method"]].input == "frame"
        return self.study.preprocessing if is_frame else [run.labels["preprocessing"]]

    def judge(self, run: Run) -> list[dict[str, Any]]:
        dataset, arrays = run.labels["dataset"], run.arrays
        judge, row = self.judge_of(dataset), run.figures | figures_on_test(arrays)
        loss = row.get("validation_loss")
        row |= {"task": judge.metric.task, "measure": judge.metric.name, "second_cost": loss}
        if not judge.chooses:
            row |= {"score": row.get("test_score"), "validation": loss, "cost": loss}
        elif "test_truth" in arrays:
            row |= judge.figures(arrays)
            validation = row["validation_metric"]
            row |= {"score": row["test_metric"], "validation": validation, "cost": -judge.metric.sign * validation}
        if "test_prediction" in arrays:
            row["digest"] = bytes_digest(
                arrays["validation_prediction"].tobytes() + arrays["test_prediction"].tobytes()
            )
        if "fitted_loss" in run.details and run.labels["method"] not in self.study.trained:
            # An ensemble is fitted to the validation rows, so its figures there would flatter it.
            row |= {"validation": None, "cost": run.details["fitted_loss"], "spent": run.details["search_seconds"]}
            row.pop("validation_metric", None)
        return [row | {"preprocessing": switch} for switch in self._variants_of(run)]

    def row_test(self, dataset: str, series: Mapping[str, pd.DataFrame], design: Design) -> RowTest | None:
        if (stored := self.stored_tests(series)) is None:
            return None
        judge = self.judge_of(dataset)
        methods = {
            name: [
                judge.part(arrays, "test", threshold_of(run)) if judge.chooses else scored(arrays, "test")
                for arrays, run in zip(stored[name], runs.itertuples(), strict=True)
            ]
            for name, runs in series.items()
        }
        return from_predictions(judge.metric, methods, design)

    def recommend(self, scores: pd.DataFrame, referee: Referee) -> list[dict[str, Any]]:
        return [recommend_model(self, scores, referee)]

    def write_own_files(self) -> list[Path]:
        written = [write_predictions(self), write_choices(self)]
        shutil.rmtree(self.folder / ENSEMBLES, ignore_errors=True)
        for path, run in self._ensembles.items():
            meta = {name: value for name, value in vars(run).items() if name != "arrays"}
            write_archive(self.folder / path, meta, run.arrays, {"key": run.key, "status": run.status})
        return [*written, *(self.folder / path for path in self._ensembles)]

    def rankings(self, summary: pd.DataFrame) -> list[RankedBy]:
        rankings = []
        for (task, switch), rows in summary.groupby(["task", "preprocessing"]):
            name, labels = f"{task}, preprocessing {switch}", {"task": task, "preprocessing": switch}
            rankings.append(
                RankedBy(name, capital(name), self.measure_of(rows), rows.assign(value=rows["mean"]), labels)
            )
        return rankings

    def variant_title(self, row: pd.Series) -> str:
        return f"preprocessing {row['preprocessing']}"

    @cached_property
    def analysis(self) -> ModelAnalysis:
        shared = shared_tables(self)
        findings = pd.DataFrame(list(findings_in_runs(self, shared)), columns=shared.audit_findings.columns)
        shared = replace(shared, audit_findings=pd.concat([findings, shared.audit_findings], ignore_index=True))
        scores = shared.scores
        by_dataset = two_digits.scores_by_dataset(shared.summary, scores, self.measure_by_task)
        h1, gains, h2 = hypotheses.by_dataset(scores, shared.verdicts, shared.referee)
        return ModelAnalysis(
            **vars(shared),
            scores_by_dataset=by_dataset,
            mean_scores=two_digits.mean_scores(by_dataset, self.measure_by_task),
            two_digit_wins=two_digits.two_digit_wins(by_dataset, self.study.baseline, self.measure_by_task),
            preprocessing_gains=gains,
            h1=h1,
            h2=h2,
            h2_across=hypotheses.h2_across(h2, self.measure_by_task),
            ensemble_members=pd.DataFrame(
                {column: getattr(row, column) for column in [*self.cell, "trial"]} | member
                for row in scores[scores["path"].isin(self._ensembles)].itertuples()
                for member in self._ensembles[row.path].details["members"]
            ),
        )

    def presenter(self) -> "ModelPresenter":
        from fairtrial.models.report.presenter import ModelPresenter

        return ModelPresenter(self)
