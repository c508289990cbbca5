"""The figures of a whole study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairtrial.analysis.comparisons import LEVEL
from fairtrial.analysis.measure import MEASURES, WORK
from fairtrial.analysis.scores import whole_mean
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.wording import capital, count, p_value
from fairtrial.report.figures.leaderboard import OWN_WORK, leaderboard_plate
from fairtrial.report.figures.scores import score_plates
from fairtrial.report.plots import tradeoffs, wins
from fairtrial.report.plots.plate import Plate
from fairtrial.report.plots.ranks import critical_difference_sheet
from fairtrial.report.plots.sheet import empty_sheet
from fairtrial.report.plots.text import label
from fairtrial.report.style import method_styles
from fairtrial.runs.results import StudyResults


def overview_plates(results: StudyResults, analysis: Analysis) -> Iterator[Plate]:
    yield leaderboard_plate(results, analysis)
    if results.study.kind == "models":
        yield from score_plates(results, analysis)
        yield from _two_digit_plates(results, analysis)
    yield from _ranking_plates(results, analysis)
    if results.study.kind == "optimisers":
        yield _stopping_plate(analysis.stopping_rules, results.study.stopping.ends_run)
    yield from _tuning_plates(results, analysis.tuning)


def _warning(not_ok: int, consequence: str) -> str:
    return f"Not ok: {count(not_ok, 'run')}. {consequence}" if not_ok else ""


def _two_digit_plates(results: StudyResults, analysis: Analysis) -> Iterator[Plate]:
    not_ok = analysis.summary.groupby(["task", "preprocessing"])["not_ok"].sum()
    reading = (
        "Scores equal to two significant digits are a tie. The bracket holds the numbers of wins that a fair coin "
        "gives 95% of the time, ties left out."
    )
    several = analysis.two_digit_wins[analysis.two_digit_wins[["wins", "ties", "losses"]].sum(axis="columns") > 1]
    for (task, preprocessing), pairs in several.groupby(["task", "preprocessing"]):
        title = f"{capital(task)}, preprocessing {preprocessing}: wins, ties and losses to two digits"
        warning = _warning(not_ok[task, preprocessing], "A dataset where either has no score is left out of a pair.")
        sheet = wins.pairs_sheet(pairs, results.methods, title, reading, warning)
        yield Plate(sheet, "two-digit", f"{title}. {reading}", preprocessing, part=task)


def _ranking_plates(results: StudyResults, analysis: Analysis) -> Iterator[Plate]:
    for test in analysis.rank_tests.dropna(subset="critical_difference").itertuples():
        ranks = analysis.ranks[analysis.ranks["ranking"] == test.ranking]
        variant, part = getattr(test, "preprocessing", None), getattr(test, "task", test.measure)
        warning = _warning(test.not_ok, "A method comes last on a dataset where it has no score.")
        subject = OWN_WORK if test.measure == WORK.name else capital(test.ranking)
        title = f"{subject}: mean ranks over {test.datasets} datasets"
        p = f"p = {p_value(test.iman_davenport_p)}".replace("= <", "< ")
        reading = (
            "Rank 1 is best. A thick bar joins methods that Nemenyi's test cannot tell apart at the 5% level, "
            f"which does not make them equal. Friedman test with Iman–Davenport: {p}"
        )
        reading += "." if test.iman_davenport_p < LEVEL else ", so these ranks show no difference."
        mean_ranks = dict(zip(ranks["method"], ranks["mean_rank"], strict=True))
        styles = method_styles(results.methods)
        sheet = critical_difference_sheet(mean_ranks, test.critical_difference, styles, title, reading, warning)
        yield Plate(
            sheet, "critical-difference", f"{title}. {reading}", variant, prominent=test.measure != WORK.name, part=part
        )
        title = f"{subject}: wins–ties–losses over {test.datasets} datasets"
        reading = (
            "The row's method against the column's, however small the difference; blue where it wins more often. "
            "Bold where a fair coin gives such a record less than 5% of the time, uncorrected for the many pairs."
        )
        records = analysis.wins[analysis.wins["ranking"] == test.ranking]
        sheet = wins.matrix_sheet(records, list(mean_ranks), title, reading, warning)
        yield Plate(sheet, "wins", f"{title}. {reading}", variant, part=part)


def _stopping_plate(rules: pd.DataFrame, ends_run: bool) -> Plate:
    title = "Stopping rules, replayed on the stored curves"
    reading = (
        "Lower left is better. The loss is against keeping the best weights of the whole run. "
        "Means over all algorithms, each dataset weighing the same. "
        "Where a rule never fired, the whole run counts."
    )
    if ends_run:
        reading += " Runs ended when the study's own rule fired, so no rule can be seen to stop later."
    left_out = count(rules["left_out"].max(), "run")
    warning = _warning(rules["not_ok"].max(), f"Left out, where a method lacks a score on a dataset: {left_out}.")
    known = rules[np.isfinite(rules[["epochs_share", "error_lost_share"]].astype(float)).all(axis="columns")]
    if known.empty:
        sheet = empty_sheet(title, "No method has a curve in all its trials.", warning)
    else:
        sheet = tradeoffs.stopping_sheet(known, title, reading, warning)
    return Plate(sheet, "stopping", f"{title}. {reading}", prominent=True)


def _tuning_plates(results: StudyResults, tuning: pd.DataFrame) -> Iterator[Plate]:
    if tuning.empty:
        return
    if results.study.kind == "optimisers":
        yield _tuning_plate(results, tuning, "Test error", None, None)
        return
    for (task, preprocessing), own in tuning.groupby(["task", "preprocessing"]):
        yield _tuning_plate(results, own, f"{capital(task)}, preprocessing {preprocessing}", task, preprocessing)


def _tuning_plate(
    results: StudyResults, tuning: pd.DataFrame, subject: str, task: str | None, variant: str | None
) -> Plate:
    measure = MEASURES[tuning["measure"].iloc[0]]
    curves, lacking = {}, []
    for method, own in tuning.groupby("method"):
        by_dataset = own.groupby(["dataset", "settings_tried"])["score"].agg(whole_mean).unstack()
        if by_dataset.shape[1] == 1:
            continue
        if measure.relative:  # errors of different datasets can be averaged only as shares
            by_dataset = 100 * (by_dataset.div(by_dataset.iloc[:, -1], axis="index") - 1)
        # An error near zero makes one dataset's share vast, so those get the median.
        curve = by_dataset.agg("median" if measure.relative else "mean", skipna=False).where(np.isfinite)
        if curve.notna().any():
            curves[str(method)] = curve.to_numpy()
        else:
            lacking.append(label(str(method)))
    title = f"{subject}: what tuning buys"
    reading = (
        "The expected result of trying that many settings, drawn at random, and keeping the best on validation data. "
        f"The {'median' if measure.relative else 'mean'} over {count(tuning['dataset'].nunique(), 'dataset')}; "
        "methods with one setting are not drawn."
    )
    consequence = "A point is missing where a run with no score could be the one kept."
    consequence += f" No point is left for {', '.join(lacking)}." * bool(lacking)
    warning = _warning(tuning.loc[tuning["settings_tried"] == 1, "not_ok"].sum(), consequence)
    axis = "Test error above full tuning (%)" if measure.relative else f"Mean {measure.label}"
    if curves:
        styles = method_styles(results.methods)
        sheet = tradeoffs.tuning_sheet(curves, styles, axis, measure.relative, title, reading, warning)
    else:
        sheet = empty_sheet(title, "No method has a score to draw.", warning)
    return Plate(sheet, "tuning", f"{title}. {reading}", variant, prominent=measure.relative, part=task)
