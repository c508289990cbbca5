"""The one picture of a study: its methods in order, in each ranking."""

import numpy as np
import pandas as pd

from fairtrial.analysis.measure import MEASURES, WORK, Measure
from fairtrial.analysis.scores import whole_mean
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.wording import capital, count
from fairtrial.report.plots.axes import finite, spans_decades
from fairtrial.report.plots.dots import SCORE_LIMIT
from fairtrial.report.plots.leaderboard import Board, Entry, leaderboard_sheet
from fairtrial.report.plots.plate import Plate
from fairtrial.report.plots.text import decimals, label, number
from fairtrial.report.style import method_styles
from fairtrial.runs.results import StudyResults

# Resampling fewer datasets often gives an interval of no width, which would read as certainty.
FEWEST_FOR_INTERVALS = 5
OWN_WORK = "Work to a run's own best"
RANK_AXIS = "Mean rank (1 is best)"
AXES = {"test_error": "Test error (%)", "work": "Work (connection traversals)", "r2": "Test R²", "auc": "Test AUC"}


def leaderboard_plate(results: StudyResults, analysis: Analysis) -> Plate:
    boards = []
    for ranking, ranks in analysis.ranks.groupby("ranking", sort=False):
        measure = MEASURES[ranks["measure"].iloc[0]]
        by_dataset = analysis.dataset_ranks[analysis.dataset_ranks["ranking"] == ranking]
        heading = OWN_WORK if measure == WORK else capital(str(ranking))
        if measure == WORK and len(analysis.matching_ranks):
            boards.append(_of_matching(analysis, str(results.study.baseline)))
        elif (datasets := ranks["datasets"].iloc[0]) == 1:
            boards.append(_of_one_dataset(heading, measure, ranks, by_dataset, analysis.scores))
        else:
            boards.append(_of_several(f"{heading} ({datasets} datasets)", measure, ranks, by_dataset))
    readings = [board.reading for board in boards]
    if any(part < -SCORE_LIMIT for board in boards for entry in board.entries for part in entry.parts):
        readings.append(f"Scores below {number(-SCORE_LIMIT)} are drawn there.")
    reading = " ".join(["Best first.", *dict.fromkeys(readings), "An order alone is no verdict."])
    size = f"{count(len(results.methods), 'method')} on {count(len(results.datasets), 'dataset')}"
    sheet = leaderboard_sheet(boards, method_styles(results.methods), f"{label(results.name)}: {size}", reading)
    return Plate(sheet, "leaderboard", f"The leaderboard: {size}. {reading}", prominent=True)


def _of_several(heading: str, measure: Measure, ranks: pd.DataFrame, by_dataset: pd.DataFrame) -> Board:
    entries = []
    for row in ranks.itertuples():
        own = by_dataset[by_dataset["method"] == row.method]
        text, mean = f"{row.mean_rank:.2f}", own["score"].mean(skipna=False)
        if not measure.relative and np.isfinite(mean):  # only unit-free scores are averaged
            text += f"  ({measure.label.removeprefix('test ')} {_score_text(mean, measure)})"
        interval = (row.low, row.high) if row.datasets >= FEWEST_FOR_INTERVALS else None
        parts = [] if interval else own["rank"].tolist()
        entries.append(Entry(row.method, row.mean_rank, interval, parts, text, _fault(row.not_ok)))
    spread = "A bar is a 95% bootstrap interval." if entries[0].interval else "A stroke is the rank on one dataset."
    return Board(heading, RANK_AXIS, entries, spread, is_rank=True)


def _of_matching(analysis: Analysis, baseline: str) -> Board:
    """The work up to a run's own best flatters a method that learns little, so this stands in for it."""
    ranks, name = analysis.matching_ranks, label(baseline, 20)
    heading, datasets = f"Work to match {name}", ranks["datasets"].iloc[0]
    reading = f"To match is to come within the margin of {name}'s lowest validation error, in most trials."
    times = analysis.matching_work.groupby("method")["times_baseline"].agg(whole_mean)
    entries = []
    for row in ranks.itertuples():
        if datasets == 1:
            value, text = times[row.method], "no match" if row.unmatched else f"{number(times[row.method], 2)}×"
        else:
            value, text = (
                row.mean_rank,
                f"{row.mean_rank:.2f}" + f"  (no match on {row.unmatched})" * bool(row.unmatched),
            )
        interval = (row.low, row.high) if datasets >= FEWEST_FOR_INTERVALS else None
        entries.append(Entry(row.method, value, interval, [], text, _fault(row.not_ok)))
    if datasets == 1:
        return Board(heading, f"Times {name}'s work, log scale", entries, reading, log=True)
    return Board(f"{heading} ({datasets} datasets)", RANK_AXIS, entries, reading, is_rank=True)


def _of_one_dataset(
    heading: str, measure: Measure, ranks: pd.DataFrame, by_dataset: pd.DataFrame, scores: pd.DataFrame
) -> Board:
    first = by_dataset.iloc[0]
    trials = scores[(scores["dataset"] == first["dataset"]) & scores["score"].notna()]
    if "preprocessing" in trials:
        trials = trials[trials["preprocessing"] == first["preprocessing"]]
    means = dict(zip(by_dataset["method"], by_dataset["score"], strict=True))
    entries = []
    for row in ranks.itertuples():
        parts = finite(trials.loc[trials["method"] == row.method, "work" if measure == WORK else "score"]).tolist()
        mean = means[row.method]
        entries.append(Entry(row.method, mean, None, parts, _score_text(mean, measure), _fault(row.not_ok)))
    log = measure.relative and spans_decades([part for entry in entries for part in entry.parts], 12)
    axis = AXES[measure.name] + (", log scale" if log else "")
    reading = "For one dataset, a marker is the mean and a stroke is one trial."
    return Board(f"{heading} ({label(first['dataset'], 20)})", axis, entries, reading, log=log)


def _score_text(score: float, measure: Measure) -> str:
    if not np.isfinite(score):
        return "no mean"
    return number(score) if measure.relative else decimals(score)


def _fault(not_ok: int) -> str:
    return f"{not_ok} not ok" if not_ok else ""
