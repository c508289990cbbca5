"""The figures across datasets that only an optimiser study has."""

import numpy as np
import pandas as pd

from fairtrial.analysis.scores import whole_mean
from fairtrial.optimisers.results import OptimiserAnalysis
from fairtrial.report.figures.leaderboard import FEWEST_FOR_INTERVALS, RANK_AXIS, fault_note
from fairtrial.report.figures.overview import warning_of
from fairtrial.report.plots import tradeoffs
from fairtrial.report.plots.leaderboard import Board, Entry
from fairtrial.report.plots.plate import Plate
from fairtrial.report.plots.sheet import empty_sheet
from fairtrial.report.plots.text import label, number
from fairtrial.wording import count


def matching_board(analysis: OptimiserAnalysis, baseline: str) -> Board:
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
        entries.append(Entry(row.method, value, interval, [], text, fault_note(row.not_ok)))
    if datasets == 1:
        return Board(heading, f"Times {name}'s work, log scale", entries, reading, log=True)
    return Board(f"{heading} ({datasets} datasets)", RANK_AXIS, entries, reading, is_rank=True)


def stopping_plate(rules: pd.DataFrame, ends_run: bool) -> Plate:
    title = "Stopping rules, replayed on the stored curves"
    reading = (
        "Lower left is better. The error lost is against keeping the best weights of the whole run. "
        "Means over all algorithms, each dataset weighing the same. "
        "Where a rule never fired, the whole run counts."
    )
    if ends_run:
        reading += " Runs ended when the study's own rule fired, so no rule can be seen to stop later."
    left_out = count(rules["left_out"].max(), "run")
    warning = warning_of(rules["not_ok"].max(), f"Left out, where a method lacks a score on a dataset: {left_out}.")
    known = rules[np.isfinite(rules[["epochs_share", "error_lost_share"]].astype(float)).all(axis="columns")]
    if known.empty:
        sheet = empty_sheet(title, "No method has a curve in all its trials.", warning)
    else:
        sheet = tradeoffs.stopping_sheet(known, title, reading, warning)
    return Plate(sheet, "stopping", prominent=True)
