"""A model study's part of the figures, the page and the LaTeX."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from fairtrial.analysis.verdicts import with_adjusted_interval
from fairtrial.config.reading import preset_chain
from fairtrial.models.advice import chosen_variants
from fairtrial.models.report import details, preprocessing, sections, unlearned, words
from fairtrial.models.report.dataset_figures import model_plates
from fairtrial.models.report.study_figures import score_plates
from fairtrial.models.report.terms import terms
from fairtrial.models.results import ModelResults
from fairtrial.published.figures import hypothesis_plates, two_digit_plates
from fairtrial.report.latex.tables import PaperTable
from fairtrial.report.page.blocks import Block, Section
from fairtrial.report.plots.plate import Plate
from fairtrial.report.presenter import Drawn, Presenter


@dataclass(frozen=True)
class ModelPresenter(Presenter):
    results: ModelResults

    def dataset_plates(self, dataset: str) -> Iterator[Plate]:
        return model_plates(self.results, dataset, self.results.runs_of(dataset))

    def study_plates(self) -> Iterator[Plate]:
        yield from score_plates(self.results, self.results.analysis)
        yield from hypothesis_plates(self.results, self.results.analysis.h1, self.results.analysis.h2)
        yield from two_digit_plates(self.results, self.results.analysis.two_digit_wins)

    @property
    def is_published(self) -> bool:
        """Whether the study repeats the article's, whose questions then lead."""
        return "models-published" in preset_chain(self.results.study.preset)

    def findings(self) -> Iterator[str]:
        return words.hypothesis_findings(self.results.analysis) if self.is_published else iter(())

    def cautions(self) -> Iterator[str]:
        yield from words.wild_scores(self.results.analysis.scores)
        yield from words.metric_notes(self.results)
        yield from unlearned.cautions(self.results)

    def cautions_on(self, dataset: str) -> Iterator[str]:
        return unlearned.cautions_on(self.results, dataset)

    def terms(self) -> dict[str, str]:
        return terms(self.results)

    def contenders(self, scores: pd.DataFrame) -> pd.DataFrame:
        return chosen_variants(scores)

    def manner(self, recommendation: pd.Series) -> str:
        study = self.results.study
        if study.methods[recommendation["method"]].input == "frame" or study.preprocessing == ["off"]:
            return ""
        return f"{'with' if recommendation['preprocessing'] == 'on' else 'without'} preprocessing"

    def remarks(self, recommendation: pd.Series) -> Iterator[str]:
        yield from preprocessing.harm(self.results, recommendation["dataset"])
        yield from words.members(self.results, recommendation)

    def silent_failures(self) -> list[Block]:
        return unlearned.blocks(self.results)

    def sections(self, drawn: Drawn) -> list[Section]:
        results = self.results
        hypotheses = sections.hypotheses(results, drawn("h1"), drawn("h2"))
        two_digits = sections.two_digit_rule(results, drawn("two-digit", "gain", "times"))
        own = [preprocessing.section(results, drawn("preprocessing"))]
        if self.is_published:
            return [
                *own,
                Section("Can an MLP match XGBoost?", [*hypotheses], label="Hypotheses", leads=True),
                two_digits,
            ]
        return [*own, Section("Further questions", [replace(each, folded=True) for each in (*hypotheses, two_digits)])]

    def variant_blocks(self, summary: pd.DataFrame) -> Iterator[Block]:
        return details.variant_blocks(self.results, summary)

    def protocol(self) -> Iterator[str]:
        return words.protocol_sentences(self.results)

    def paper_tables(self) -> Iterator[PaperTable]:
        analysis = self.results.analysis
        yield PaperTable(
            "h1",
            "H1: does an MLP do as well as XGBoost?",
            f"Mean test {self.results.score_names}. The difference is MLP − XGBoost, and both outcomes are the MLP's.",
            with_adjusted_interval(analysis.h1).sort_values(["task", "preprocessing", "dataset"]),
            ["task", "preprocessing"],
            ["dataset", "mlp", "xgboost", "difference", "interval", "two_digit_rule", "verdict", "not_ok"],
            interval="Adjusted interval",
        )
        yield PaperTable(
            "h2",
            "H2: does preprocessing help the MLP more?",
            f"A gain is how much better the test {self.results.score_names} is with preprocessing on than off.",
            analysis.h2.sort_values(["task", "dataset"]) if len(analysis.h2) else analysis.h2,
            ["task"],
            ["dataset", "mlp_gain", "xgboost_gain", "interaction", "interval", "p", "helped_more", "not_ok"],
        )
