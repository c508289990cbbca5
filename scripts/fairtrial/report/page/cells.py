"""A cell is one dataset and variant: how the page names it, and finds its rows in a table."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.analysis.study import Analysis

MOST_CELLS = 4


def is_small(results: StudyResults, analysis: Analysis) -> bool:
    """A small study is told cell by cell, a large one by its rankings."""
    return analysis.summary.groupby(results.cell).ngroups <= MOST_CELLS


def best_first(results: StudyResults, summary: pd.DataFrame) -> pd.DataFrame:
    return summary.sort_values(["mean", "method"], ascending=[not results.measure_of(summary).higher_is_better, True])


def margin_words(results: StudyResults, analysis: Analysis) -> str:
    """Such as "0.01 of R² or AUC"."""
    names = defaultdict(list)
    for measure in (measure for name, measure in results.measures.items() if name in set(analysis.summary["measure"])):
        margin = results.margin(measure)
        names[f"{100 * margin:g}% of the pair's mean" if measure.relative else f"{margin:g} of"].append(measure.short)
    return ", or ±".join(f"{size} {' or '.join(own)}" for size, own in names.items())


def rows_like(table: pd.DataFrame, row: pd.Series, columns: list[str]) -> pd.DataFrame:
    return table[np.logical_and.reduce([table[column].to_numpy() == row[column] for column in columns])]


def setting_words(setting: str) -> str:
    """With room for a line to break between the params."""
    return re.sub(r",(?=\S)", ", ", setting)
