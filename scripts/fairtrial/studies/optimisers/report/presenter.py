"""An optimiser study's part of the figures, the page and the LaTeX."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fairtrial.analysis.results import RankedBy
from fairtrial.data.dataset import Dataset
from fairtrial.report.latex.tables import PaperTable
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Column, Fragment, Section
from fairtrial.report.page.cells import rows_like
from fairtrial.report.page.datasets import settings_section
from fairtrial.report.plots.leaderboard import Board
from fairtrial.report.plots.plate import Plate
from fairtrial.report.presenter import Drawn, Presenter
from fairtrial.studies.optimisers.matching import WORK
from fairtrial.studies.optimisers.report import pgfplots, sections, words
from fairtrial.studies.optimisers.report.dataset_figures import optimiser_plates
from fairtrial.studies.optimisers.report.explorer import explorer_html
from fairtrial.studies.optimisers.report.study_figures import matching_board, stopping_plate
from fairtrial.studies.optimisers.results import OptimiserResults
from fairtrial.wording import count, millions


@dataclass(frozen=True)
class OptimiserPresenter(Presenter):
    results: OptimiserResults

    def dataset_plates(self, dataset: str) -> Iterator[Plate]:
        return optimiser_plates(self.results, dataset, self.results.runs_of(dataset))

    def study_plates(self) -> Iterator[Plate]:
        yield stopping_plate(self.results.analysis.stopping_rules, self.results.study.stopping.ends_run)

    def findings(self) -> Iterator[str]:
        return words.work_findings(self.results, self.results.analysis)

    def fairer_than(self, ranking: RankedBy) -> tuple[Board, Section] | None:
        analysis, baseline = self.results.analysis, str(self.results.study.baseline)
        if ranking.measure != WORK or analysis.matching_work.empty:
            return None
        blocks = list(sections.matching_blocks(self.results, analysis))
        return matching_board(analysis, baseline), Section(f"By work to match {baseline}", blocks)

    def sections(self, drawn: Drawn) -> list[Section]:
        rules = sections.stopping_rules(self.results.analysis, self.results.study)
        return [
            Section("Stopping rules", [*rules, *drawn("stopping"), Fragment(explorer_html(self.results))]),
            Section("Sanity check", sections.sanity(self.results.analysis)),
        ]

    def variant_blocks(self, summary: pd.DataFrame) -> Iterator[Block]:
        first = summary.iloc[0]
        if (rows_like(self.results.analysis.settings, first, self.results.cell)["setting"] != "").any():
            columns = {"Best epoch": show.figure("best_epoch"), "Validation error": show.figure("validation")}
            yield settings_section(self.results, first, columns)

    def score_columns(self, summary: pd.DataFrame) -> tuple[dict[str, Column], list[str]]:
        columns = {"Work": show.figure("work", millions), "Never fired": show.whole("never_fired")}
        notes = [
            "Errors are squared error percentages. "
            "Seconds and work (millions of connection traversals) are means, up to the lowest validation error. "
            "Never fired: trials that ended before the stopping rule fired."
        ]
        if len(set(summary["engine"]) - {""}) > 1:
            columns["Engine"] = show.words("engine")
            notes.append("Seconds do not compare between compiled and plain-Python methods; work does.")
        return columns, notes

    def describe_target(self, dataset: Dataset) -> str:
        if dataset.outputs is None:
            return super().describe_target(dataset)
        return f"The network fits the file's {count(dataset.outputs.shape[1], 'output')}."

    def protocol(self) -> Iterator[str]:
        return words.protocol_sentences(self.results.study)

    def write_dataset_latex(self, dataset: str) -> list[Path]:
        return pgfplots.write_blocks(self.results, dataset, self.results.runs_of(dataset))

    def latex_appendix(self) -> tuple[list[str], list[str]]:
        return pgfplots.appendix(self.results.analysis.summary)

    def paper_tables(self) -> Iterator[PaperTable]:
        analysis = self.results.analysis
        cell = ["dataset", "architecture"]
        yield PaperTable(
            "matching_work",
            "Work to match the baseline",
            "Median connection traversals until the validation error is within the margin of the baseline's lowest. "
            "A dash: half of the trials or more never get there.",
            analysis.matching_work,
            cell,
            ["method", "work", "times_baseline", "reached", "trials", "not_ok"],
        )
        published = ["prechelt_linear", "prechelt_multilayer", "prechelt_architecture"]
        has_published = len(analysis.sanity) and analysis.sanity["prechelt_linear"].notna().any()
        yield PaperTable(
            "sanity",
            "Sanity check",
            "Mean squared error percentages on the test rows."
            + (" Prechelt's (1994) are on each file's own split, so this is a rough check." if has_published else ""),
            analysis.sanity,
            cell,
            ["method", "test_error", "mean_predictor", *(published if has_published else []), "not_ok"],
        )
        yield PaperTable(
            "stopping",
            "Stopping rules, replayed",
            "Epochs spent and test error lost are shares of the whole run's.",
            analysis.stopping_rules,
            [],
            ["rule", "epochs_share", "error_lost_share", "runs", "never_fired", "not_ok"],
        )
