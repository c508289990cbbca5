"""Two optimisers alone: the data for the part of the page on which the reader picks them."""

import json
from typing import Any

import pandas as pd

from fairtrial.optimisers.report.fragments import fragment, packed
from fairtrial.optimisers.report.units import WORK_AXIS, error_axis
from fairtrial.optimisers.results import OptimiserResults
from fairtrial.report.page.cells import rows_like
from fairtrial.report.plots.text import cell_name
from fairtrial.report.style import method_colours


def pair_html(results: OptimiserResults) -> str:
    """It starts with the best method by test error, and the baseline."""
    analysis = results.analysis
    ranked = analysis.rankings[0]
    order = ranked.own(analysis.ranks)["method"].tolist()
    rival = order[1] if results.study.baseline == order[0] else results.study.baseline
    data = {
        "start": {"a": order[0], "b": rival},
        "methods": results.methods,
        "colours": list(method_colours(results.methods).values()),
        "across": _records(ranked.own(analysis.rank_pairs), ["a", "b", "verdict"]) * (len(results.datasets) > 1),
        "workAxis": WORK_AXIS,
        "cells": [_cell(results, scores) for _, scores in analysis.scores.groupby(results.cell)],
    }
    return fragment("pair.html", data=data)


def _cell(results: OptimiserResults, scores: pd.DataFrame) -> dict[str, Any]:
    """`errors` and `curves` have an entry for each of the study's methods."""
    first, measure = scores.iloc[0], results.measure_of(scores)
    verdicts, lowest = (
        rows_like(table, first, results.cell) for table in (results.analysis.verdicts, results.analysis.lowest_by_work)
    )
    errors = scores.pivot(index="trial", columns="method", values="score")
    curves = [lowest[lowest["method"] == method] for method in results.methods]
    return {
        "name": cell_name(first["dataset"], first["architecture"]),
        "axis": error_axis(measure, "lowest validation"),
        "unit": measure.unit,
        "errors": [packed(errors[method]) for method in results.methods],
        "verdicts": _records(verdicts, ["a", "b", "verdict", "low_adjusted", "high_adjusted"]),
        "work": packed(max((curve["work"] for curve in curves), key=len)),
        "curves": [[packed(curve[column]) for column in ("median", "q25", "q75")] for curve in curves],
    }


def _records(table: pd.DataFrame, columns: list[str]) -> list[list[Any]]:
    """With null for a number that is not finite."""
    return json.loads(table[columns].to_json(orient="values", double_precision=15))
