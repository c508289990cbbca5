"""A cell is one dataset and variant: how the page names it, and finds its rows in a table."""

import pandas as pd

from fairtrial.analysis.measure import MEASURES
from fairtrial.analysis.scores import cell_columns
from fairtrial.analysis.study import Analysis
from fairtrial.runs.results import StudyResults

MOST_CELLS = 4


def is_small(results: StudyResults, analysis: Analysis) -> bool:
    """A small study is told cell by cell, a large one by its rankings."""
    return analysis.summary.groupby(cell_columns(results)).ngroups <= MOST_CELLS


def cell_title(row: pd.Series) -> str:
    return f"{row['dataset']}, {variant_title(row)}"


def variant_title(row: pd.Series) -> str:
    if "architecture" not in row:
        return f"preprocessing {row['preprocessing']}"
    return "linear network" if row["architecture"] == "linear" else f"network {row['architecture']}"


def best_first(summary: pd.DataFrame) -> pd.DataFrame:
    higher_is_better = MEASURES[summary["measure"].iloc[0]].higher_is_better
    return summary.sort_values(["mean", "method"], ascending=[not higher_is_better, True])


def rows_like(table: pd.DataFrame, row: pd.Series, columns: list[str]) -> pd.DataFrame:
    return table[(table[columns] == row[columns]).all(axis="columns")]
