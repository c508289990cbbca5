"""The tables that need an optimiser study's stored curves. Each run's file is opened once for all of them."""

import pandas as pd

from fairtrial.analysis import matching, replay, sanity
from fairtrial.analysis.measure import margin_of
from fairtrial.config.schema import OptimiserStudy
from fairtrial.runs.results import StudyResults


def curve_tables(results: StudyResults, study: OptimiserStudy, scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    files = {entry.name: entry.proben1 for entry in study.datasets}
    replayed, matched, checked = [], [], []
    for (dataset, _), trials in scores.groupby(["dataset", "architecture"]):
        runs = {path: results.run(path) for path in trials.loc[trials["score"].notna(), "path"]}
        replayed += replay.replay_rules(trials, runs, study.stopping.strip)
        matched += matching.matching_work(trials, runs, study.baseline, margin_of(study))
        checked += sanity.reference_errors(trials, runs, files[dataset])
    by_method = pd.DataFrame(replayed, columns=replay.COLUMNS)
    work = pd.DataFrame(matched, columns=matching.COLUMNS)
    return {
        "stopping_by_method": by_method,
        "stopping_rules": replay.summarise_replay(by_method),
        "matching_work": work,
        "matching_ranks": matching.matching_ranks(work, results.seed),
        "sanity": pd.DataFrame(checked, columns=sanity.COLUMNS),
    }
