"""The one picture of a study: its methods in order, in each ranking."""

import numpy as np
import pandas as pd

from fairtrial.analysis.results import RankedBy, StudyResults
from fairtrial.analysis.study import Analysis
from fairtrial.report.plots.axes import finite, spans_decades
from fairtrial.report.plots.plate import Plate
from fairtrial.report.plots.ranks import Board, Entry, leaderboard_sheet
from fairtrial.report.plots.rows import SCORE_LIMIT
from fairtrial.report.plots.text import label, number
from fairtrial.report.style import method_styles
from fairtrial.stats.metrics import Measure
from fairtrial.wording import count

# Resampling fewer datasets often gives an interval of no width, which would read as certainty.
FEWEST_FOR_INTERVALS = 5
RANK_AXIS = "Mean rank (1 is best)"


def leaderboard_plate(results: StudyResults, analysis: Analysis) -> Plate:
    boards = []
    for ranked in analysis.rankings:
        ranks, by_dataset = ranked.own(analysis.ranks), ranked.own(analysis.dataset_ranks)
        if fairer := results.presenter().fairer_than(ranked):
            boards.append(fairer[0])
        elif (datasets := ranks["datasets"].iloc[0]) == 1:
            boards.append(_of_one_dataset(ranked, ranks, by_dataset, ranked.own(analysis.scores)))
        else:
            boards.append(_of_several(f"{ranked.title} ({datasets} datasets)", ranked.measure, ranks, by_dataset))
    readings = [board.reading for board in boards]
    if any(part < board.floor for board in boards for entry in board.entries for part in entry.parts):
        readings.append(f"Scores below {number(-SCORE_LIMIT)} are drawn there.")
    reading = " ".join(["Best first.", *dict.fromkeys(readings), "An order alone is no verdict."])
    size = f"{count(len(results.methods), 'method')} on {count(len(results.datasets), 'dataset')}"
    sheet = leaderboard_sheet(boards, method_styles(results.methods), f"{results.name}: {size}", reading)
    return Plate(sheet, "leaderboard", prominent=True)


def _of_several(heading: str, measure: Measure, ranks: pd.DataFrame, by_dataset: pd.DataFrame) -> Board:
    entries = []
    for row in ranks.itertuples():
        own = by_dataset[by_dataset["method"] == row.method]
        text, mean = f"{row.mean_rank:.2f}", own["score"].mean(skipna=False)
        if not measure.relative and np.isfinite(mean):  # only unit-free scores are averaged
            text += f"  ({measure.short} {_score_text(mean, measure)})"
        interval = (row.low, row.high) if row.datasets >= FEWEST_FOR_INTERVALS else None
        parts = [] if interval else own["rank"].tolist()
        entries.append(Entry(row.method, row.mean_rank, interval, parts, text, fault_note(row.not_ok)))
    spread = "A bar is a 95% bootstrap interval." if entries[0].interval else "A stroke is the rank on one dataset."
    return Board(heading, RANK_AXIS, entries, spread, is_rank=True)


def _of_one_dataset(ranked: RankedBy, ranks: pd.DataFrame, by_dataset: pd.DataFrame, scores: pd.DataFrame) -> Board:
    first, measure, trials = by_dataset.iloc[0], ranked.measure, scores[scores["score"].notna()]
    means = dict(zip(by_dataset["method"], by_dataset["score"], strict=True))
    entries = []
    for row in ranks.itertuples():
        parts = finite(trials.loc[trials["method"] == row.method, ranked.per_trial]).tolist()
        mean = means[row.method]
        entries.append(Entry(row.method, mean, None, parts, _score_text(mean, measure), fault_note(row.not_ok)))
    log = measure.relative and spans_decades([part for entry in entries for part in entry.parts], 12)
    reading = "For one dataset, a marker is the mean and a stroke is one trial."
    return Board(
        f"{ranked.title} ({label(first['dataset'], 20)})",
        measure.axis,
        entries,
        reading,
        floor=-np.inf if measure.relative else -SCORE_LIMIT,
        log=log,
    )


def _score_text(score: float, measure: Measure) -> str:
    if not np.isfinite(score):
        return "no mean"
    return measure.text(score)


def fault_note(not_ok: int) -> str:
    return f"{not_ok} not ok" if not_ok else ""
