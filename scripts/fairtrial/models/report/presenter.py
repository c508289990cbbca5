"""A model study's part of the figures, the page and the LaTeX."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from fairtrial.analysis.decision import Decision
from fairtrial.models.report import sections, words
from fairtrial.models.report.dataset_figures import model_plates
from fairtrial.models.report.study_figures import score_plates
from fairtrial.models.results import ModelResults
from fairtrial.report.page.blocks import Block, Section
from fairtrial.report.plots.plate import Plate
from fairtrial.report.presenter import Drawn, Presenter
from fairtrial.wording import MOST_NAMES, listing, percent


@dataclass(frozen=True)
class ModelPresenter(Presenter):
    results: ModelResults

    def dataset_plates(self, dataset: str) -> Iterator[Plate]:
        return model_plates(self.results, dataset, self.results.runs_of(dataset))

    def study_plates(self) -> Iterator[Plate]:
        yield from score_plates(self.results)

    def terms(self) -> dict[str, str]:
        return words.terms(self.results)

    def remarks(self, decision: Decision) -> Iterator[str]:
        findings = self.results.analysis.findings
        yield from (own.finding for own in findings if (own.dataset, own.kind) == (decision.dataset, "preprocessing"))
        if decision.method not in self.results.study.trained:
            shares = words.member_shares(self.results, decision.cell).items()
            yield f"It mixes {listing((f'{name} ({percent(share)})' for name, share in shares), MOST_NAMES)}."

    def silent_failures(self) -> list[Block]:
        return sections.unlearned(self.results)

    def sections(self, drawn: Drawn) -> list[Section]:
        return [sections.preprocessing(self.results, drawn("preprocessing"))]

    def variant_blocks(self, summary: pd.DataFrame) -> Iterator[Block]:
        return sections.variant_blocks(self.results, summary)

    def protocol(self) -> Iterator[str]:
        return words.protocol_sentences(self.results)
