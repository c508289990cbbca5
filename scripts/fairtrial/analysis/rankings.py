"""A study's rankings across datasets. The dataset is the unit."""

from collections import defaultdict

import pandas as pd

from fairtrial.analysis.results import RankedBy, StudyResults
from fairtrial.analysis.scores import whole_mean
from fairtrial.stats.across import rank_methods
from fairtrial.stats.comparisons import pairs_to_compare


def rank_study(results: StudyResults, rankings: list[RankedBy]) -> dict[str, pd.DataFrame]:
    """The tables `ranks`, `dataset_ranks`, `rank_tests`, `rank_pairs` and `wins`, by name."""
    study, parts = results.study, defaultdict(list)
    for ranked in rankings:
        measure, rows = ranked.measure, ranked.rows
        table = rows.groupby(["dataset", "method"])["value"].agg(whole_mean).unstack()
        pairs = pairs_to_compare(table.columns, study.baseline, study.comparisons)
        ranking = rank_methods(table, measure, results.margin(measure), pairs, results.seed)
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
        labels = {"ranking": ranked.name, **ranked.labels, "measure": measure.name}
        for name, frame in tables.items():
            parts[name].append(frame.assign(**labels)[[*labels, *frame.columns]])
    return {
        name: pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)
        for name, frames in parts.items()
    }


def _with_not_ok(pairs: pd.DataFrame, not_ok: pd.Series) -> pd.DataFrame:
    return pairs.assign(not_ok=[not_ok[a] + not_ok[b] for a, b in zip(pairs["a"], pairs["b"], strict=True)])
