"""The figures of a whole study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairtrial.analysis.results import RankedBy, StudyResults
from fairtrial.analysis.scores import whole_mean
from fairtrial.analysis.study import Analysis
from fairtrial.report.figures.comparison import comparison_plates
from fairtrial.report.figures.leaderboard import leaderboard_plate
from fairtrial.report.figures.search import search_plates
from fairtrial.report.plots.plate import Plate, Sheet
from fairtrial.report.plots.ranks import critical_difference_sheet, matrix_sheet
from fairtrial.report.plots.search import tuning_sheet
from fairtrial.report.plots.text import label
from fairtrial.report.style import method_styles
from fairtrial.stats.comparisons import LEVEL, p_value
from fairtrial.stats.rank_tests import chance_range
from fairtrial.wording import capital, count


def overview_plates(results: StudyResults, analysis: Analysis) -> Iterator[Plate]:
    yield leaderboard_plate(results, analysis)
    if not results.study.figures:
        return
    yield from comparison_plates(results)
    yield from results.presenter().study_plates()
    for ranked in analysis.rankings:
        yield from _ranking_plates(results, analysis, ranked)
    yield from search_plates(results, analysis)
    of_grids = analysis.tuning[~analysis.tuning["method"].isin(analysis.search_curves["method"])]
    for ranked in analysis.rankings:
        if (of_grids["settings_tried"] > 1).any() and not ranked.caveat:
            yield _tuning_plate(results, ranked.own(of_grids), ranked)


def warning_of(not_ok: int, consequence: str) -> str:
    return f"Not ok: {count(not_ok, 'run')}. {consequence}" if not_ok else ""


def _ranking_plates(results: StudyResults, analysis: Analysis, ranked: RankedBy) -> Iterator[Plate]:
    ranks, subject, (variant, part) = ranked.own(analysis.ranks), ranked.title, ranked.figure_names
    part = part or ranked.measure.name
    for test in ranked.own(analysis.rank_tests).dropna(subset="critical_difference").itertuples():
        warning = warning_of(test.not_ok, "A method comes last on a dataset where it has no score.")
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
        yield Plate(sheet, "critical-difference", variant, prominent=not ranked.caveat, part=part)
        title = f"{subject}: wins–ties–losses over {test.datasets} datasets"
        reading = (
            "The row's method against the column's, however small the difference; blue where it wins more often. "
            "Bold where a fair coin gives such a record less than 5% of the time, uncorrected for the many pairs."
        )
        records = ranked.own(analysis.wins)
        beyond = [min(row.wins, row.losses) < chance_range(row.wins + row.losses)[0] for row in records.itertuples()]
        sheet = matrix_sheet(records.assign(beyond_chance=beyond), list(mean_ranks), title, reading, warning)
        yield Plate(sheet, "wins", variant, part=part)


def _tuning_plate(results: StudyResults, tuning: pd.DataFrame, ranked: RankedBy) -> Plate:
    measure, subject, (variant, task) = ranked.measure, ranked.title, ranked.figure_names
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
    warning = warning_of(tuning.loc[tuning["settings_tried"] == 1, "not_ok"].sum(), consequence)
    axis = f"{capital(measure.label)} above full tuning (%)" if measure.relative else f"Mean {measure.label}"
    if curves:
        styles = method_styles(results.methods)
        sheet = tuning_sheet(curves, styles, axis, measure.relative, title, reading, warning)
    else:
        sheet = Sheet((title, "No method has a score to draw.", warning))
    return Plate(sheet, "tuning", variant, prominent=measure.relative, part=task)
