"""Runs that ended ok, but did no better than giving every row the same answer."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairtrial.models.results import ModelResults
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Cell, Section, Text
from fairtrial.report.standings import once_a_study
from fairtrial.stats.choice import MOST_NAMES
from fairtrial.wording import count, listing

CHANCE = {"regression": 0.0, "classification": 0.5}  # the R² and the AUC that no constant answer can beat
ROUND_OFF = 1e-9
NARROW = 4  # units in a layer, up to which a whole layer often dies


@once_a_study
def _marked(results: ModelResults) -> pd.DataFrame:
    """The trained runs that are ok, each once, with `unlearned`."""
    runs = results.runs.drop_duplicates("path")
    runs = runs[(runs["status"] == "ok") & runs["method"].isin(results.study.trained)]
    return runs.assign(unlearned=runs["test_score"] <= runs["task"].map(CHANCE).astype(float) + ROUND_OFF)


def cautions_on(results: ModelResults, dataset: str) -> Iterator[str]:
    """Only a run that was chosen has entered a score."""
    runs = _marked(results)
    chosen = runs[(runs["dataset"] == dataset) & runs["selected"]]
    shares = chosen.groupby("method")["unlearned"].agg(["sum", "size"]).query("sum > 0")
    if len(shares):
        which = listing((f"{row[1]} of {row[2]} for {row[0]}" for row in shares.itertuples()), MOST_NAMES)
        yield f"Some runs behind these scores were no better than a fixed guess: {which}. See Failures."


def cautions(results: ModelResults) -> Iterator[str]:
    runs = _marked(results)
    if len(bad := runs[runs["unlearned"] & ~runs["selected"]]):
        methods = listing(sorted(set(bad["method"])), MOST_NAMES)
        yield f"{count(len(bad), 'run')} of {methods} ended ok but learned nothing. No score rests on them."


def blocks(results: ModelResults) -> list[Block]:
    runs = _marked(results)
    if not len(bad := runs[runs["unlearned"]]):
        return []
    flat, widths = [], []
    for path in bad["path"]:
        run = results.run(path)
        flat.append("test_prediction" in run.arrays and not np.ptp(run.arrays["test_prediction"], axis=0).any())
        widths.append(run.details.get("width", 0))
    keys = ["dataset", "method"]
    counts = (
        bad.assign(flat=flat).groupby(keys).agg(runs=("path", "size"), flat=("flat", "sum"), chosen=("selected", "sum"))
    )
    counts = counts.join(runs.groupby(keys).size().rename("ok")).reset_index()
    columns = {
        "Dataset": show.words("dataset", "name"),
        "Method": show.method(),
        "Learned nothing": lambda row: Cell(f"{row.runs:,} of {row.ok:,}", "number"),
        "One answer for all rows": show.whole("flat"),
        "Chosen": show.whole("chosen"),
    }
    narrow = [width for width, is_flat in zip(widths, flat, strict=True) if is_flat and width in range(1, NARROW + 1)]
    text = Text(" ".join(_explanation(bad, sum(flat), narrow)))
    table = show.table("Runs that ended ok but learned nothing", counts, columns)
    return [Section("Which runs learned nothing?", [text, table])]


def _some_of(some: int, whole: int) -> str:
    return f"{some:,} of those" if some < whole else "All of those" if whole > 1 else "It"


def _explanation(bad: pd.DataFrame, flat: int, narrow: list[int]) -> Iterator[str]:
    yield (
        f"{count(len(bad), 'run')} ended ok, but did no better on the test rows than one fixed answer would "
        "(R² of 0 or less, or AUC of 0.5 or less)."
    )
    if flat:
        yield f"{_some_of(flat, len(bad))} gave every row the same answer."
    if narrow:
        yield (
            f"{_some_of(len(narrow), flat)} came from a network at most {count(max(narrow), 'unit')} wide, in which a "
            "whole layer can die and pass nothing on. The param “min_width” widens the built-in mlp."
        )
    if flat < len(bad):
        yield (
            f"{'The others' if flat else 'They'} found no pattern that holds on new rows, "
            "or were thrown far off by an unusual one."
        )
    if chosen := bad["selected"].sum():
        yield f"{chosen:,} had the best validation result of their trial, and so count in the scores."
    else:
        yield "None was the chosen setting of its trial, so they lower no score. They did waste a part of the tuning."
