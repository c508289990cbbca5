"""A study's rankings across datasets. The dataset is the unit, and regression and classification are never pooled."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from fairtrial.analysis.across import rank_methods
from fairtrial.analysis.comparisons import pairs_to_compare
from fairtrial.analysis.measure import BY_TASK, TEST_ERROR, WORK, Measure, margin_of
from fairtrial.analysis.scores import whole_mean
from fairtrial.config.schema import Study


def rank_study(summary: pd.DataFrame, study: Study, seed: int) -> dict[str, pd.DataFrame]:
    """The tables `ranks`, `dataset_ranks`, `rank_tests`, `rank_pairs` and `wins`, by name."""
    parts = defaultdict(list)
    for labels, measure, rows, column in _rankings(summary, study):
        table = rows.groupby(["dataset", "method"])[column].agg(whole_mean).unstack()
        pairs = pairs_to_compare(table.columns, study.baseline, study.comparisons)
        ranking = rank_methods(table, measure, margin_of(study), pairs, seed)
        not_ok = rows.groupby("method")["not_ok"].sum()
        not_ok_by_dataset = rows.groupby(["dataset", "method"], as_index=False)["not_ok"].sum()
        size = {"datasets": len(table), "methods": len(table.columns)}
        tables = {
            "ranks": ranking.ranks.assign(not_ok=ranking.ranks["method"].map(not_ok)),
            "dataset_ranks": ranking.dataset_ranks.merge(not_ok_by_dataset),
            "rank_tests": pd.DataFrame([size | ranking.tests | {"not_ok": not_ok.sum()}]),
            "rank_pairs": _with_not_ok(ranking.pairs, not_ok),
            "wins": _with_not_ok(ranking.wins, not_ok),
        }
        labels |= {"measure": measure.name}
        for name, frame in tables.items():
            parts[name].append(frame.assign(**labels)[[*labels, *frame.columns]])
    return {
        name: pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)
        for name, frames in parts.items()
    }


def _rankings(summary: pd.DataFrame, study: Study) -> Iterator[tuple[dict[str, str], Measure, pd.DataFrame, str]]:
    if study.kind == "optimisers":
        # Seconds are not ranked: they depend on the machine, and on whether an optimiser is compiled.
        yield {"ranking": TEST_ERROR.label}, TEST_ERROR, summary, "mean"
        # A run that diverges early has spent little, which must not count in its favour.
        work = summary["work"].where(summary["diverged"] == 0)
        yield {"ranking": WORK.label}, WORK, summary.assign(work=work), "work"
        return
    for (task, preprocessing), rows in summary.groupby(["task", "preprocessing"]):
        labels = {"ranking": f"{task}, preprocessing {preprocessing}", "task": task, "preprocessing": preprocessing}
        yield labels, BY_TASK[task], rows, "mean"


def _with_not_ok(pairs: pd.DataFrame, not_ok: pd.Series) -> pd.DataFrame:
    return pairs.assign(not_ok=[not_ok[a] + not_ok[b] for a, b in zip(pairs["a"], pairs["b"], strict=True)])
