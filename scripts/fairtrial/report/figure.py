"""A drawn figure, as the report's page sees it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """All fields are JSON values, so that one job can draw and another can write the page."""

    path: str  # the PNG, from the study's folder
    caption: str  # plain text
    dataset: str | None  # None for a figure of the whole study
    variant: str | None  # an architecture, or preprocessing "off" or "on"
    kind: str  # docs/figures.md lists the kinds
    method: str | None
    prominent: bool  # False: the page folds it away
