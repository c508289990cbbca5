"""An optimiser study's part of the figures, the page and the LaTeX."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fairtrial.analysis.results import RankedBy, rows_like
from fairtrial.optimisers.report import pgfplots, sections, speed, words
from fairtrial.optimisers.report.dataset_figures import optimiser_plates
from fairtrial.optimisers.report.explorer import explorer_html
from fairtrial.optimisers.report.speed import pair_html
from fairtrial.optimisers.report.study_figures import matching_board, share_charts, share_plate, stopping_plate
from fairtrial.optimisers.report.units import error_units
from fairtrial.optimisers.results import OWN_BEST, OptimiserResults
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Column, Fragment, Section
from fairtrial.report.page.datasets import settings_section
from fairtrial.report.plots.plate import Plate
from fairtrial.report.plots.ranks import Board
from fairtrial.report.presenter import Drawn, Presenter
from fairtrial.report.style import method_styles
from fairtrial.report.typesetting import PaperTable
from fairtrial.tables.dataset import Dataset
from fairtrial.wording import count, millions


@dataclass(frozen=True)
class OptimiserPresenter(Presenter):
    results: OptimiserResults

    def dataset_plates(self, dataset: str) -> Iterator[Plate]:
        return optimiser_plates(self.results, dataset, self.results.runs_of(dataset))

    def study_plates(self) -> Iterator[Plate]:
        yield stopping_plate(self.results.analysis.stopping_rules, self.results.study.stopping.ends_run)
        yield from (share_plate(chart, method_styles(self.results.methods)) for chart in share_charts(self.results))

    def answers(self) -> Iterator[str]:
        return words.work_findings(self.results)

    def terms(self) -> dict[str, str]:
        return words.terms(self.results)

    def fairer_than(self, ranking: RankedBy) -> tuple[Board, Section] | None:
        analysis, baseline = self.results.analysis, str(self.results.study.baseline)
        if ranking.measure != OWN_BEST or analysis.matching_work.empty:
            return None
        blocks = list(sections.matching_blocks(self.results))
        return matching_board(analysis, baseline), Section(f"By work to match {baseline}", blocks)

    def sections(self, drawn: Drawn) -> list[Section]:
        rules = sections.stopping_rules(self.results.analysis, self.results.study)
        pair: list[Block] = [Fragment(pair_html(self.results))] if len(self.results.methods) > 1 else []
        return [
            Section("Work to reach a target", list(speed.speed_blocks(self.results, drawn)), label="Targets"),
            Section("Two optimisers", pair),
            Section("Stopping rules", [*rules, *drawn("stopping")]),
            Section("Stopping explorer", [Fragment(explorer_html(self.results))]),
            Section("Sanity check", sections.sanity(self.results.analysis)),
        ]

    def variant_blocks(self, summary: pd.DataFrame) -> Iterator[Block]:
        first = summary.iloc[0]
        if (rows_like(self.results.analysis.settings, first, self.results.cell)["setting"] != "").any():
            columns = {"Best epoch": show.figure("best_epoch"), "Validation error": show.figure("validation")}
            yield settings_section(self.results, first, columns)

    def score_columns(self, summary: pd.DataFrame) -> tuple[dict[str, Column], list[str]]:
        columns = {"Work to own best": show.figure("work", millions), "Never fired": show.whole("never_fired")}
        notes = [
            f"Errors are {error_units(summary)}. "
            "Seconds and work (millions of connection traversals) are means, up to the lowest validation error. "
            "Never fired: trials that ended before the stopping rule fired."
        ]
        if caveat := self.results.caveat_on_seconds(summary):
            columns["Engine"] = show.words("engine")
            notes.append(caveat)
        return columns, notes

    def describe_target(self, dataset: Dataset) -> str:
        if dataset.outputs is None:
            return super().describe_target(dataset)
        return f"The network fits the file's {count(dataset.outputs.shape[1], 'output')}."

    def protocol(self) -> Iterator[str]:
        return words.protocol_sentences(self.results)

    def write_dataset_latex(self, dataset: str) -> list[Path]:
        return pgfplots.write_blocks(self.results, dataset, self.results.runs_of(dataset))

    def write_study_latex(self) -> list[Path]:
        return [pgfplots.write_chart(self.results, chart) for chart in share_charts(self.results)]

    def latex_appendix(self) -> tuple[list[str], list[str]]:
        return pgfplots.appendix(self.results)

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
        ranks = analysis.matching_ranks
        yield PaperTable(
            "matching_ranks",
            "Ranks by work to match the baseline",
            "Rank 1 is best. A method comes last on a dataset where it mostly does not match the baseline.",
            ranks[ranks["datasets"] > 1] if len(ranks) else ranks,
            [],
            ["method", "mean_rank", "interval", "datasets", "unmatched", "not_ok"],
            {"unmatched": ("No match on", ".0f")},
        )
        yield from speed.speed_paper_tables(self.results)
        published = ["prechelt_linear", "prechelt_multilayer", "prechelt_architecture"]
        has_published = len(analysis.sanity) and analysis.sanity["prechelt_linear"].notna().any()
        yield PaperTable(
            "sanity",
            "Sanity check",
            f"Means on the test rows. Errors are {error_units(analysis.summary)}."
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
