"""A study's rankings across datasets. The dataset is the unit."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import pandas as pd

from fairtrial.analysis.results import RankedBy, StudyResults
from fairtrial.analysis.scores import whole_mean
from fairtrial.config.study import Study
from fairtrial.stats.across import rank_methods
from fairtrial.stats.comparisons import datasets_needed, pairs_to_compare


def rank_study(results: StudyResults, rankings: list[RankedBy]) -> dict[str, pd.DataFrame]:
    """The tables `ranks`, `dataset_ranks`, `rank_tests`, `rank_pairs` and `wins`, by name."""
    study, parts = results.study, defaultdict(list)
    for ranked in rankings:
        measure, rows = ranked.measure, ranked.rows
        table = rows.groupby(["dataset", "method"])["value"].agg(whole_mean).unstack()
        pairs = pairs_to_compare(table.columns, study.baseline, study.comparisons)
        ranking = rank_methods(table, measure, results.margin(measure), pairs, results.seed, study.baseline)
        not_ok = rows.groupby("method")["not_ok"].sum()
        not_ok_by_dataset = rows.groupby(["dataset", "method"], as_index=False)["not_ok"].sum()
        size = {"datasets": len(table), "methods": len(table.columns)}
        ranks = ranking.ranks.copy()
        ranks.insert(list(ranks).index("unscored") + 1, "not_ok", ranks["method"].map(not_ok))
        tables = {
            "ranks": ranks,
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


def fewer_comparisons(study: Study, tasks: dict[str, str | None]) -> Iterator[str]:
    """Advice where the datasets are too few for all pairs. `tasks` has each dataset's task, or None if unknown."""
    methods = len(study.methods)
    if study.comparisons == "baseline" or methods < 3:
        return
    by_task = "task" in study.variant_columns and None not in tasks.values()
    sizes = Counter(tasks.values()).values() if by_task else [len(tasks)]
    for_all, for_baseline = datasets_needed(methods * (methods - 1) // 2), datasets_needed(methods - 1)
    too_few = max((size for size in sizes if size < for_all), default=0)
    needed = f"{for_baseline} datasets" + " of one task" * ("task" in study.variant_columns)
    if too_few >= for_baseline:
        yield (
            f"Set `comparisons: baseline` to test each method against {study.baseline} only. "
            f"A verdict on those {methods - 1} comparisons takes {needed}."
        )
    elif too_few > 1 and for_baseline < for_all:
        yield f"With `comparisons: baseline`, a verdict across datasets would still take {needed}."


def _with_not_ok(pairs: pd.DataFrame, not_ok: pd.Series) -> pd.DataFrame:
    return pairs.assign(not_ok=[not_ok[a] + not_ok[b] for a, b in zip(pairs["a"], pairs["b"], strict=True)])
