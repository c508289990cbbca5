"""The tables that every study has. docs/statistics.md explains the methods and the columns."""

from dataclasses import dataclass

import pandas as pd

from fairtrial.analysis.audit import audit_study
from fairtrial.analysis.differences import Referee
from fairtrial.analysis.rankings import rank_study
from fairtrial.analysis.recommendations import recommend_all
from fairtrial.analysis.results import RankedBy, StudyResults
from fairtrial.analysis.scores import summarise, trial_scores
from fairtrial.analysis.search import search_tables
from fairtrial.analysis.search_findings import findings_in_tuning
from fairtrial.analysis.tuning import settings_table, tuning_curves
from fairtrial.analysis.verdicts import judge_pairs


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """Names are as the user gave them. A table that does not apply is empty, and may have no columns.

    CELL is dataset, task, preprocessing in a model study, and dataset, architecture in an optimiser study.
    RANKING is ranking (a title), in a model study task and preprocessing, and measure. A model study has a ranking for
    each task and preprocessing; an optimiser study has "test error" and "work".
    `measure` is a key of `StudyResults.measures`, or "work".
    `not_ok` counts runs, of any setting. `unscored` counts the trials (in
    RANKING tables and two_digit_wins, datasets) that have no score; a mean over any of them is NaN. So is an
    interval or p from one trial or one dataset.
    """

    rankings: list[RankedBy]
    referee: Referee
    # The selected runs: the columns of runs.csv, and measure, score, validation, not_ok, tuning_seconds
    scores: pd.DataFrame
    # CELL, method, measure, mean, sd, median, q25, q75, trials, not_ok, seconds, unscored, survivors_mean;
    # in an optimiser study also work, engine, never_fired, diverged
    summary: pd.DataFrame
    # CELL, measure, a, b, difference, low, high, p_holm, verdict, p, margin, trials, not_ok, trials_needed, note,
    # low_adjusted, high_adjusted, detectable, test
    verdicts: pd.DataFrame
    # dataset, architecture or preprocessing, method, measure, score, may_be_best, most_lost, reason
    recommendations: pd.DataFrame
    # RANKING, method, mean_rank, low, high, datasets, unscored, not_ok, may_be_best, elo, win_rate; best first
    ranks: pd.DataFrame
    # RANKING, dataset, method, score (architectures averaged), rank, not_ok
    dataset_ranks: pd.DataFrame
    # RANKING, datasets, methods, friedman_chi2, friedman_p, iman_davenport_f, iman_davenport_p,
    # friedman_chi2_uncorrected, critical_difference, not_ok
    rank_tests: pd.DataFrame
    # The compared pairs: RANKING, a, b, wins, ties, losses, p, p_holm (Wilcoxon), verdict,
    # p_better, p_equivalent, p_worse (Bayesian), note, not_ok
    rank_pairs: pd.DataFrame
    # Every ordered pair: RANKING, a, b, wins, ties, losses, not_ok
    wins: pd.DataFrame
    # CELL, method, setting, best_iteration or best_epoch, validation, score, seconds, selected (a count),
    # trials, not_ok
    settings: pd.DataFrame
    # CELL, method, measure, settings_tried, score, seconds, not_ok; empty if no method has a grid
    tuning: pd.DataFrame
    # CELL, method, measure, draws, score, seconds; of the methods that have a space
    search_curves: pd.DataFrame
    # CELL, measure, by (draws or seconds), budget, a, b, a_draws, b_draws, difference, low, high, verdict
    search_verdicts: pd.DataFrame
    # dataset, task, rows, features, training_rows, validation_rows, test_rows, fixed_split, repeated_share,
    # design (random, folds, fixed or time), copied_rows, natural_repeats, test_file_rows
    audit: pd.DataFrame
    # dataset, kind (docs/audit.md lists them), column, finding
    audit_findings: pd.DataFrame
    # The runs that are not ok: CELL, method, setting, trial, status, message, path
    failures: pd.DataFrame


def shared_tables(results: StudyResults) -> Analysis:
    cell = results.cell
    runs = results.runs.sort_values([*cell, "method", "trial", "setting"], ignore_index=True)
    runs["not_ok"] = runs["status"] != "ok"
    scores = trial_scores(runs, cell)
    summary = results.with_own_columns(summarise(scores, cell), scores)
    rankings = results.rankings(summary)
    audit, findings = audit_study(results)
    referee = Referee(results, audit)
    in_tuning = pd.DataFrame(list(findings_in_tuning(results, runs)), columns=findings.columns)
    return Analysis(
        referee=referee,
        rankings=rankings,
        scores=scores,
        summary=summary,
        verdicts=judge_pairs(results, scores, referee),
        recommendations=recommend_all(results, scores, referee, findings),
        settings=settings_table(runs, cell, results.length),
        tuning=tuning_curves(runs, cell),
        audit=audit,
        audit_findings=pd.concat([findings, in_tuning], ignore_index=True),
        failures=runs.drop_duplicates("path").loc[
            runs["not_ok"], [*cell, "method", "setting", "trial", "status", "message", "path"]
        ],
        **search_tables(results, runs, referee),
        **rank_study(results, rankings),
    )
