"""How a model study's runs are judged, and the tables that only it has."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairtrial.analysis.audit import overlaps_of
from fairtrial.analysis.results import RankedBy, StudyResults
from fairtrial.analysis.study import Analysis, shared_tables
from fairtrial.cache.run_file import Run
from fairtrial.stats.measure import Measure
from fairtrial.studies.models import hypotheses, two_digits
from fairtrial.studies.models.scoring import BY_TASK, R2, figures_on_test
from fairtrial.studies.models.settings import ModelStudy
from fairtrial.wording import capital

if TYPE_CHECKING:
    from fairtrial.studies.models.report.presenter import ModelPresenter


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


class ModelResults(StudyResults):
    figure_columns, length = ("best_iteration", "validation_loss", "test_score"), "best_iteration"
    pooling = "for each task apart"
    study: ModelStudy

    @cached_property
    def measures(self) -> dict[str, Measure]:
        return {measure.name: measure for measure in BY_TASK.values()}

    def judge(self, run: Run) -> dict[str, Any]:
        task, figures = self.dataset(run.labels["dataset"]).task, run.figures | figures_on_test(run.arrays)
        judged = {
            "measure": BY_TASK[task].name,
            "score": figures.get("test_score"),
            "validation": figures.get("validation_loss"),
        }
        return figures | judged | {"task": task}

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
        scores, overlaps = shared.scores, overlaps_of(shared.audit)
        by_dataset = two_digits.scores_by_dataset(shared.summary, scores)
        h2 = hypotheses.h2(scores, overlaps, self.margin(R2))
        return ModelAnalysis(
            **vars(shared),
            scores_by_dataset=by_dataset,
            mean_scores=two_digits.mean_scores(by_dataset),
            two_digit_wins=two_digits.two_digit_wins(by_dataset, self.study.baseline),
            preprocessing_gains=hypotheses.preprocessing_gains(scores, overlaps),
            h1=hypotheses.h1(scores, shared.verdicts, overlaps),
            h2=h2,
            h2_across=hypotheses.h2_across(h2),
        )

    def presenter(self) -> "ModelPresenter":
        from fairtrial.studies.models.report.presenter import ModelPresenter

        return ModelPresenter(self)
