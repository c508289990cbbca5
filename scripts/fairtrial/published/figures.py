"""The figures of H1, H2 and the two-digit rule."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairtrial.analysis.decision import with_adjusted_interval
from fairtrial.models.report.study_figures import experiments
from fairtrial.models.results import ModelResults
from fairtrial.published.results import RIVALS
from fairtrial.report.overview import warning_of
from fairtrial.report.plots.plate import Plate, Sheet
from fairtrial.report.plots.rows import Panel, Rows, rows_sheet
from fairtrial.report.plots.text import labels
from fairtrial.report.style import INK, MethodStyle
from fairtrial.wording import capital

OUTCOMES = {"wins": "#4393C3", "ties": "#D9D9D9", "losses": "#F4A582"}


def hypothesis_plates(results: ModelResults, h1: pd.DataFrame, h2: pd.DataFrame) -> Iterator[Plate]:
    for experiment in experiments(results):
        if len(rows := experiment.part_of(with_adjusted_interval(h1))):
            panels = []
            for switch, own in rows.groupby("preprocessing"):
                outcomes = zip(experiment.column(own, "two_digit_rule"), experiment.column(own, "verdict"), strict=True)
                notes = [", ".join(filter(None, words)) for words in outcomes]
                axis, series = f"MLP − XGBoost, {experiment.gap}", experiment.series(own, "difference")
                panels.append(Panel(f"Preprocessing {switch}", axis, [series], notes))
            reading = (
                f"{capital(experiment.side)} of zero the MLP is ahead. Bars are 95% intervals, adjusted as the "
                "verdicts are. Beside each: the MLP's result by the two-digit rule, then the verdict."
            )
            yield experiment.plate("h1", RIVALS, panels, "does an MLP do as well as XGBoost? (H1)", reading)
        if len(rows := experiment.part_of(h2)):
            gains = experiment.part_of(results.analysis.preprocessing_gains)
            contrast, helped = experiment.series(rows, "interaction"), experiment.column(rows, "helped_more").tolist()
            panels = [
                experiment.gains_panel(gains[gains["method"].isin(RIVALS)]),
                Panel("The difference", f"MLP's gain − XGBoost's, {experiment.gap}", [contrast], helped),
            ]
            reading = "Bars are 95% intervals. Beside each difference: the method that preprocessing helps more."
            yield experiment.plate("h2", RIVALS, panels, "does preprocessing help the MLP more? (H2)", reading)


def two_digit_plates(results: ModelResults, wins: pd.DataFrame) -> Iterator[Plate]:
    not_ok = results.analysis.summary.groupby(["task", "preprocessing"])["not_ok"].sum()
    reading = (
        "Scores equal to two significant digits are a tie. The bracket holds the numbers of wins that a fair coin "
        "gives 95% of the time, ties left out."
    )
    several = wins[wins[list(OUTCOMES)].sum(axis="columns") > 1]
    for (task, preprocessing), pairs in several.groupby(["task", "preprocessing"]):
        title = f"{capital(task)}, preprocessing {preprocessing}: wins, ties and losses to two digits"
        warning = warning_of(not_ok[task, preprocessing], "A dataset where either has no score is left out of a pair.")
        sheet = _pairs_sheet(pairs, results.methods, title, reading, warning)
        yield Plate(sheet, "two-digit", preprocessing, part=task)


def _pairs_sheet(pairs: pd.DataFrame, methods: list[str], *headings: str) -> Sheet:
    """Wins, ties and losses over datasets, beside what chance alone gives."""
    names = labels(methods, 22)
    rows = [f"{names[a]} against {names[b]}" for a, b in zip(pairs["a"], pairs["b"], strict=True)]
    notes = [f"{pair.wins}–{pair.ties}–{pair.losses}, p = {pair.p:.2g}" for pair in pairs.itertuples()]
    faults = [f"{count} without a score" if count else "" for count in pairs["unscored"]]
    key = {name: MethodStyle(colour, "-", "s") for name, colour in OUTCOMES.items()}
    key["wins by chance"] = MethodStyle(INK, "-", "_")
    sheet = rows_sheet(headings, [Rows(rows, "Datasets", "", {"": notes}, faults)], 3.6, row=0.36, key=key)
    (axes,) = sheet.axes
    y, start = np.arange(len(rows)), np.zeros(len(rows))
    for outcome, colour in OUTCOMES.items():
        axes.barh(y - 0.06, pairs[outcome], 0.46, start, color=colour, gid=outcome)
        start = start + pairs[outcome].to_numpy()
    for row, pair in enumerate(pairs.itertuples()):
        chance = [pair.chance_low, pair.chance_high]
        axes.plot(chance, [row + 0.3] * 2, color=INK, lw=1, marker="|", ms=5, clip_on=False, gid="chance")
    datasets = int((start + pairs["unscored"]).max())
    axes.set(xlim=(0, datasets), xticks=range(0, datasets + 1, -(-datasets // 10)))
    return sheet
