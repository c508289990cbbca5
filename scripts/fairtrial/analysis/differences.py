"""Differences between methods on one dataset, with their uncertainty, by the test that the study asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.stats.comparisons import differences
from fairtrial.stats.estimate import Estimate, Judgement, corrected_t, judge
from fairtrial.stats.metrics import Measure
from fairtrial.stats.row_test import Design, RowTest
from fairtrial.tables.splitters import linked_rows

KINDS: dict[str, Literal["splits", "folds", "fixed", "windows"]] = {
    "random": "splits",
    "folds": "folds",
    "fixed": "fixed",
    "time": "windows",
}


@dataclass(frozen=True)
class Contest:
    """Series of selected runs that share their trials: the methods of one variant, say."""

    scores: dict[str, np.ndarray]  # of each trial; NaN where there is none
    measure: Measure
    margin: float  # as the study states it
    design: Design
    overlap: float  # the corrected t-test's term
    rows: RowTest | None  # None where the corrected t-test is used

    @property
    def test(self) -> str:
        return "rows" if self.rows else "corrected-t"

    def difference(self, a: str, b: str) -> Estimate:
        return self.gap([a], [b])

    def gap(self, plus: Sequence[str], minus: Sequence[str]) -> Estimate:
        """Of two sums of mean scores, whose size tells round-off from a real difference."""
        more, less = (np.sum([self.scores[name] for name in names], axis=0) for names in (plus, minus))
        if np.isnan(more + less).any():
            return Estimate(np.nan, trials=len(more))
        gaps = differences(more, less)
        if self.rows is None:
            return corrected_t(gaps, self.overlap)
        # The mean is that of the reported scores, which may have been summed at another precision.
        return replace(self.rows.contrast(dict.fromkeys(plus, 1) | dict.fromkeys(minus, -1)), mean=float(gaps.mean()))

    def margin_of(self, *names: str) -> float:
        """In the score's own unit."""
        size = np.mean([abs(self.scores[name].mean()) for name in names]) if self.measure.relative else 1
        return float(self.margin * size)

    def judge(self, family: Sequence[Estimate], margins: Sequence[float]) -> list[Judgement]:
        return judge(family, margins, self.measure.sign)

    def judge_pairs(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[Estimate, Judgement]]:
        family = [self.difference(*pair) for pair in pairs]
        return list(zip(family, self.judge(family, [self.margin_of(*pair) for pair in pairs]), strict=True))


class Referee:
    """Sets up contests on a study's datasets, whose designs the audit knows."""

    def __init__(self, results: StudyResults, audit: pd.DataFrame) -> None:
        self._results, self._facts = results, audit.set_index("dataset")
        self._designs: dict[str, Design] = {}
        self._of_variants: dict[str, Contest] = {}

    def contest(self, scores: pd.DataFrame, by: Sequence[str] = ("method",)) -> Contest:
        """`scores` are selected runs on one dataset. A series is named by its values in `by`, joined by spaces."""
        results, dataset = self._results, scores["dataset"].iloc[0]
        series: Mapping[str, pd.DataFrame] = {
            " ".join(names): runs.sort_values("trial") for names, runs in scores.groupby(list(by))
        }
        facts, measure, design = self._facts.loc[dataset], results.measure_of(scores), self._design(dataset)
        rows = None
        if results.study.verdict_test == "rows":
            whole = {name: runs for name, runs in series.items() if runs["score"].notna().all()}
            rows = results.row_test(dataset, whole, design) if whole else RowTest(design, {}, [])
        return Contest(
            {name: runs["score"].to_numpy() for name, runs in series.items()},
            measure,
            results.margin(measure),
            design,
            0.0 if facts["fixed_split"] else facts["test_rows"] / facts["training_rows"],
            rows,
        )

    def contest_of_variants(self, scores: pd.DataFrame) -> Contest:
        """Of every method in every variant of one dataset. Several tables ask for it."""
        if (dataset := scores["dataset"].iloc[0]) not in self._of_variants:
            self._of_variants[dataset] = self.contest(scores, ["method", self._results.cell[-1]])
        return self._of_variants[dataset]

    def _design(self, name: str) -> Design:
        if name not in self._designs:
            facts, dataset = self._facts.loc[name], self._results.dataset(name)
            copies = bool(facts["copied_rows"]) and dataset.times is None
            linked = copies or dataset.groups is not None
            self._designs[name] = Design(
                KINDS[facts["design"]],
                facts["training_rows"] / facts[["training_rows", "validation_rows", "test_rows"]].sum(),
                linked_rows(dataset, np.arange(dataset.rows), copies) if linked else None,
                dataset.times,
            )
        return self._designs[name]
