"""A model study's figures with a row for each dataset. Regression and classification each get their own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.analysis.verdicts import with_adjusted_interval
from fairtrial.models.hypotheses import RIVALS
from fairtrial.models.results import ModelAnalysis, ModelResults
from fairtrial.report.figures.overview import warning_of
from fairtrial.report.plots import wins
from fairtrial.report.plots.axes import spans_decades
from fairtrial.report.plots.dots import Panel, Series, dots_sheet
from fairtrial.report.plots.plate import Plate
from fairtrial.report.plots.text import labels
from fairtrial.report.style import INK, MethodStyle, method_styles
from fairtrial.stats.metrics import Measure
from fairtrial.wording import capital

CONTRAST = MethodStyle(INK, "-", "D")


@dataclass(frozen=True)
class Experiment:
    task: str
    datasets: list[str]  # in the order of every figure's rows
    styles: dict[str, MethodStyle]
    judged_by: Measure
    sizes: pd.Series  # each dataset's mean score
    failures: pd.DataFrame  # each run once, although one with `input: frame` stands in both variants

    @property
    def measure(self) -> str:
        return self.judged_by.label

    @property
    def gap(self) -> str:
        """What differences are in. Datasets with units of their own share an axis only as shares."""
        return f"share of the mean {self.measure}" if self.judged_by.relative else self.measure

    @property
    def side(self) -> str:
        return "right" if self.judged_by.higher_is_better else "left"

    def part_of(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[table["task"] == self.task] if len(table) else table

    def column(self, table: pd.DataFrame, name: str) -> pd.Series:
        return table.set_index("dataset")[name].reindex(self.datasets)

    def series(self, table: pd.DataFrame, column: str, method: str | None = None) -> Series:
        unit = self.sizes if self.judged_by.relative and column not in ("score", "seconds") else 1
        values, low, high = (
            (self.column(table, name) / unit).reindex(self.datasets).to_numpy(float) if name in table else None
            for name in (column, "low", "high")
        )
        name, style = ("", CONTRAST) if method is None else (labels(self.styles)[method], self.styles[method])
        return Series(name, style, np.asarray(values), None if low is None or high is None else (low, high))

    def by_method(self, table: pd.DataFrame, column: str) -> list[Series]:
        return [self.series(own, column, str(method)) for method, own in table.groupby("method")]

    def plate(self, kind: str, table: pd.DataFrame, panels: list[Panel], scale: str, what: str, reading: str) -> Plate:
        """The figure counts the runs that are not ok of the methods in `table`, which H1's does not name."""
        title = f"{capital(self.task)}: {what}"
        failures = self.failures[self.failures["method"].isin(table.get("method", RIVALS))]
        counts = failures.groupby("dataset").size().reindex(self.datasets, fill_value=0)
        faults = [f"{runs} not ok" if runs else "" for runs in counts]
        warning = "A marker is missing where a split has no score." if counts.any() else ""
        sheet = dots_sheet(list(labels(self.datasets).values()), panels, faults, scale, title, reading, warning)
        # For one dataset, the leaderboard already shows the scores.
        prominent = kind in ("h1", "h2", "preprocessing") or (kind == "scores" and len(self.datasets) > 1)
        return Plate(sheet, kind, prominent=prominent, part=self.task)


def score_plates(results: ModelResults, analysis: ModelAnalysis) -> Iterator[Plate]:
    for task, scores in analysis.scores_by_dataset.groupby("task"):
        measure, sizes = results.measure_by_task[str(task)], scores.groupby("dataset")["score"].mean().abs()
        order = (
            (measure.sign * scores["score"])
            .groupby(scores["dataset"])
            .max()
            .sort_values(ascending=False, kind="stable")
        )
        experiment = Experiment(
            str(task), order.index.tolist(), method_styles(results.methods), measure, sizes, analysis.failures
        )
        yield from _published_plates(experiment, scores)
        yield from _hypothesis_plates(experiment, analysis)


def _published_plates(experiment: Experiment, scores: pd.DataFrame) -> Iterator[Plate]:
    def panels(table: pd.DataFrame, column: str, axis: str) -> list[Panel]:
        return [
            Panel(f"Preprocessing {preprocessing}", axis, experiment.by_method(own, column))
            for preprocessing, own in table.groupby("preprocessing")
        ]

    measure = experiment.measure
    reading = f"The mean over the splits, with each method's chosen setting. Further {experiment.side} is better."
    scale = (
        "score"
        if not experiment.judged_by.relative
        else "log"
        if spans_decades(scores["score"].tolist(), 12)
        else "any"
    )
    axis = capital(measure) + ", log scale" * (scale == "log")
    yield experiment.plate("scores", scores, panels(scores, "score", axis), scale, "scores by dataset", reading)
    others = scores[scores["method"] != "linear"]
    if 0 < len(others) < len(scores):
        reading = "A large gain is a sign that the data is not linear."
        gains = panels(others, "gain_over_linear", f"Gain in {experiment.gap}")
        yield experiment.plate("gain", scores, gains, "difference", "gain over the linear model", reading)
    reading = "The chosen setting's fit alone, as a mean over the splits."
    # The seconds of a fit that broke would make its method look fast.
    timed = scores.assign(seconds=scores["seconds"].where(scores["score"].notna()))
    yield experiment.plate("times", scores, panels(timed, "seconds", "Seconds, log scale"), "log", "fit times", reading)


def _hypothesis_plates(experiment: Experiment, analysis: ModelAnalysis) -> Iterator[Plate]:
    measure = experiment.gap
    if len(h1 := experiment.part_of(with_adjusted_interval(analysis.h1))):
        panels = [
            Panel(
                f"Preprocessing {preprocessing}",
                f"MLP − XGBoost, {measure}",
                [experiment.series(own, "difference")],
                [
                    ", ".join(filter(None, words))
                    for words in zip(
                        experiment.column(own, "two_digit_rule"), experiment.column(own, "verdict"), strict=True
                    )
                ],
            )
            for preprocessing, own in h1.groupby("preprocessing")
        ]
        reading = (
            f"{capital(experiment.side)} of zero the MLP is ahead. "
            "Bars are 95% intervals, adjusted as the verdicts are. "
            "Beside each: the MLP's result by the two-digit rule, then the verdict."
        )
        yield experiment.plate("h1", h1, panels, "difference", "does an MLP do as well as XGBoost? (H1)", reading)
    if len(gains := experiment.part_of(analysis.preprocessing_gains)):
        panels = [
            Panel("Each method's gain", f"Gain from preprocessing, {measure}", experiment.by_method(gains, "gain"))
        ]
        kind, what = "preprocessing", "what preprocessing gains"
        reading = "Bars are 95% intervals."
        if len(h2 := experiment.part_of(analysis.h2)):
            contrast, helped = experiment.series(h2, "interaction"), experiment.column(h2, "helped_more").tolist()
            panels.append(Panel("The difference", f"MLP's gain − XGBoost's, {measure}", [contrast], helped))
            kind, what = "h2", "does preprocessing help the MLP more? (H2)"
            reading += " Beside each difference: the method that preprocessing helps more."
        yield experiment.plate(kind, gains, panels, "difference", what, reading)


def two_digit_plates(results: StudyResults, analysis: ModelAnalysis) -> Iterator[Plate]:
    not_ok = analysis.summary.groupby(["task", "preprocessing"])["not_ok"].sum()
    reading = (
        "Scores equal to two significant digits are a tie. The bracket holds the numbers of wins that a fair coin "
        "gives 95% of the time, ties left out."
    )
    several = analysis.two_digit_wins[analysis.two_digit_wins[["wins", "ties", "losses"]].sum(axis="columns") > 1]
    for (task, preprocessing), pairs in several.groupby(["task", "preprocessing"]):
        title = f"{capital(task)}, preprocessing {preprocessing}: wins, ties and losses to two digits"
        warning = warning_of(not_ok[task, preprocessing], "A dataset where either has no score is left out of a pair.")
        sheet = wins.pairs_sheet(pairs, results.methods, title, reading, warning)
        yield Plate(sheet, "two-digit", preprocessing, part=task)
