"""Every table of a study. docs/statistics.md explains the methods and the columns."""

from dataclasses import dataclass, field

import pandas as pd

from fairtrial.analysis import hypotheses, two_digits
from fairtrial.analysis.audit import audit_study, overlaps_of
from fairtrial.analysis.curves import curve_tables
from fairtrial.analysis.measure import margin_of
from fairtrial.analysis.rankings import rank_study
from fairtrial.analysis.scores import cell_columns, scored_runs, summarise, trial_scores
from fairtrial.analysis.tuning import settings_table, tuning_curves
from fairtrial.analysis.verdicts import judge_pairs
from fairtrial.runs.results import StudyResults


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """Names are as the user gave them. A table that does not apply is empty, and may have no columns.

    CELL is dataset, task, preprocessing in a model study, and dataset, architecture in an optimiser study.
    RANKING is ranking (a title), in a model study task and preprocessing, and measure. A model study has a ranking for
    each task and preprocessing; an optimiser study has "test error" and "work".
    `measure` is a key of `measure.MEASURES`. `not_ok` counts runs, of any setting. `unscored` counts the trials (in
    RANKING tables and two_digit_wins, datasets) that have no score; a mean over any of them is NaN. So is an
    interval or p from one trial or one dataset.
    """

    # The selected runs: the columns of runs.csv, and measure, score, validation, not_ok, tuning_seconds
    scores: pd.DataFrame
    # CELL, method, measure, mean, sd, median, q25, q75, trials, not_ok, seconds, unscored, survivors_mean;
    # in an optimiser study also work, engine, never_fired, diverged
    summary: pd.DataFrame
    # CELL, measure, a, b, difference, low, high, p_holm, verdict, p, margin, trials, not_ok, trials_needed, note
    verdicts: pd.DataFrame
    # RANKING, method, mean_rank, low, high, datasets, unscored, not_ok; best first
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
    # dataset, task, rows, features, training_rows, validation_rows, test_rows, fixed_split, repeated_share
    audit: pd.DataFrame
    # dataset, kind ("repeated rows", "identifier", "leak"), column, finding
    audit_findings: pd.DataFrame
    # The runs that are not ok: CELL, method, setting, trial, status, message, path
    failures: pd.DataFrame

    # Model studies.
    # CELL, method, measure, score, two_digits, best, gain_over_linear, not_ok, seconds, tuning_seconds
    scores_by_dataset: pd.DataFrame = field(default_factory=pd.DataFrame)
    # task, preprocessing, method, measure, score, gain_over_linear, best, datasets, not_ok, seconds, tuning_seconds
    mean_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    # task, preprocessing, a, b, wins, ties, losses, chance_low, chance_high, p, unscored, not_ok
    two_digit_wins: pd.DataFrame = field(default_factory=pd.DataFrame)
    # dataset, task, method, gain (on − off), low, high, not_ok
    preprocessing_gains: pd.DataFrame = field(default_factory=pd.DataFrame)
    # CELL, mlp, xgboost, difference, low, high, two_digit_rule (win, tie, loss, unscored), verdict (or ""), not_ok
    h1: pd.DataFrame = field(default_factory=pd.DataFrame)
    # dataset, task, mlp_gain, xgboost_gain, interaction, low, high, p,
    # helped_more (mlp, xgboost, neither, undecided), not_ok
    h2: pd.DataFrame = field(default_factory=pd.DataFrame)
    # task, datasets, mlp_gain, xgboost_gain, interaction, low, high, wilcoxon_p, not_ok
    h2_across: pd.DataFrame = field(default_factory=pd.DataFrame)

    # Optimiser studies.
    # CELL, method, rule ("PQ0.5"), family (GL, PQ, UP), threshold, epochs, epochs_share (of the whole run's),
    # test_error, error_lost (against the whole run's), error_lost_share, runs, never_fired, unscored, not_ok
    stopping_by_method: pd.DataFrame = field(default_factory=pd.DataFrame)
    # A row a rule: rule, family, threshold, epochs, epochs_share, error_lost, error_lost_share,
    # runs, never_fired, unscored, not_ok, left_out
    stopping_rules: pd.DataFrame = field(default_factory=pd.DataFrame)
    # CELL, method, work (to match the baseline; NaN if it mostly does not), times_baseline, reached, trials, not_ok
    matching_work: pd.DataFrame = field(default_factory=pd.DataFrame)
    # method, mean_rank, low, high, datasets, unmatched, not_ok; best first
    matching_ranks: pd.DataFrame = field(default_factory=pd.DataFrame)
    # CELL, method, test_error, not_ok, mean_predictor, prechelt_linear, prechelt_architecture, prechelt_multilayer
    sanity: pd.DataFrame = field(default_factory=pd.DataFrame)


def analyse(results: StudyResults) -> Analysis:
    study, cell = results.study, cell_columns(results)
    runs = scored_runs(results)
    scores = trial_scores(runs, cell)
    summary = summarise(scores, cell)
    audit, findings = audit_study(results)
    overlaps = overlaps_of(audit)
    verdicts = judge_pairs(scores, cell, overlaps, study)
    if study.kind == "models":
        by_dataset = two_digits.scores_by_dataset(summary, scores)
        h2 = hypotheses.h2(scores, overlaps, margin_of(study))
        of_kind = {
            "scores_by_dataset": by_dataset,
            "mean_scores": two_digits.mean_scores(by_dataset),
            "two_digit_wins": two_digits.two_digit_wins(by_dataset, study.baseline),
            "preprocessing_gains": hypotheses.preprocessing_gains(scores, overlaps),
            "h1": hypotheses.h1(scores, verdicts, overlaps),
            "h2": h2,
            "h2_across": hypotheses.h2_across(h2),
        }
    else:
        of_kind = curve_tables(results, study, scores)
    return Analysis(
        scores=scores,
        summary=summary,
        verdicts=verdicts,
        settings=settings_table(runs, cell),
        tuning=tuning_curves(runs, cell),
        audit=audit,
        audit_findings=findings,
        failures=runs.loc[runs["not_ok"], [*cell, "method", "setting", "trial", "status", "message", "path"]],
        **rank_study(summary, study, results.seed),
        **of_kind,
    )
