"""Chooses how a user's table is tested, where the user has not. docs/splits.md gives the rules."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from fairtrial.config.data_settings import SplitSettings
from fairtrial.errors import UserError
from fairtrial.seeds import derive_seed
from fairtrial.store.layout import ChosenDesign
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.flattery import FOLDS, Flattery, Probe, metric_for, rows_of
from fairtrial.tables.splitters import make_split, sampled_rows
from fairtrial.tables.structure import (
    PERSON_WORDS,
    Columns,
    code_columns,
    is_named,
    panel_units,
    subject_columns,
    time_columns,
)

MOST_ROWS = 8000
MOST_CANDIDATES = 3  # of subjects, and of times
FEWEST_IN_A_WINDOW = 20
_STRETCHES = 400  # of time. A large table is thinned by whole stretches, so that neighbours stay neighbours.


def choose_design(
    dataset: Dataset, with_subjects: Callable[[], Dataset], settings: SplitSettings, seed: int, trials: int
) -> ChosenDesign:
    """`with_subjects` reads the table again, with the codes of subjects that were left out."""
    whole = with_subjects() if set(dataset.subjects) - set(dataset.table) else dataset
    codes = code_columns(whole)
    if dataset.times is not None:
        units = panel_units(whole, dataset.times, codes)
        return ChosenDesign({"panel": units[0]} if units else {})
    times = dict(list(time_columns(whole, codes).items())[:MOST_CANDIDATES])
    panels = {name: units for name, values in times.items() if (units := panel_units(whole, values, codes))}
    subjects = [name for name in subject_columns(whole, codes) if not any(name in units for units in panels.values())]
    chosen = ChosenDesign({}, metric_for(dataset).short)
    chosen = _by_subject(dataset, {name: codes[name] for name in subjects[:MOST_CANDIDATES]}, chosen, seed)
    if group := chosen.options.get("group"):
        times = {name: np.where(np.isnan(codes[group]), np.nan, values) for name, values in times.items()}
        return _by_time(_grouped(dataset, group, codes[group]), times, chosen, settings, Probe(seed), trials)
    if not panels:
        return _by_time(dataset, times, chosen, settings, Probe(seed), trials)
    time, (unit, *_) = next(iter(panels.items()))
    with_unit = _without(whole, set(whole.table) - {unit, *dataset.table})
    # A method that knows each unit's mean is flattered by other things than one that must find the unit by its traits.
    for probe in (Probe(seed), Probe(seed, uses_codes=False)):
        if (found := _by_time(with_unit, {time: times[time]}, chosen, settings, probe, trials)).options:
            return replace(found, options=found.options | {"panel": unit})
    return replace(found, options={"categorical": [unit]})


def _by_subject(dataset: Dataset, subjects: Columns, chosen: ChosenDesign, seed: int) -> ChosenDesign:
    found = {}
    for name, codes in subjects.items():
        grouped = _grouped(dataset, name, codes)
        # New rows may well be of known shops, so to know the shop is fair. To know the patient is not.
        is_person = is_named(name, PERSON_WORDS)
        usual = dataset if is_person else replace(grouped, groups=None)
        probe = Probe(seed, is_centred=not is_person)
        if flattery := probe.measure(usual, grouped, _sample(dataset, codes, seed), FOLDS):
            found[name] = flattery
    if not found:
        return chosen
    name = max(found, key=lambda name: found[name].rank)
    return _with_finding(chosen, "group", name, found[name], subjects[name])


def _by_time(
    dataset: Dataset, times: Columns, chosen: ChosenDesign, settings: SplitSettings, probe: Probe, trials: int
) -> ChosenDesign:
    found: dict[str, Flattery] = {}
    windows, seed = {}, probe.seed
    for name, values in times.items():
        timed = replace(dataset, times=values)
        rows = _sample(dataset, (pd.Series(values).rank(pct=True) * _STRETCHES).round().to_numpy(), seed)
        folds = _most_windows(rows_of(timed, rows), SplitSettings(), seed, FOLDS, 1)
        if folds and (flattery := probe.measure(dataset, replace(timed, time_name=name), rows, folds)):
            placed = rows_of(timed, np.flatnonzero(~np.isnan(values)))
            windows[name] = _most_windows(placed, settings, seed, trials, FEWEST_IN_A_WINDOW)
            found |= {name: flattery} if windows[name] else {}
    if not found:
        return chosen
    name = max(found, key=lambda name: found[name].rank)
    chosen = _with_finding(chosen, "time", name, found[name], times[name])
    return replace(chosen, windows=windows[name]) if found[name].is_shown else chosen


def _with_finding(chosen: ChosenDesign, key: str, name: str, flattery: Flattery, values: np.ndarray) -> ChosenDesign:
    chosen = replace(chosen, scores=chosen.scores | {key: [name, flattery.usual, flattery.cautious]})
    if not flattery.is_shown:
        return chosen
    return replace(
        chosen, options=chosen.options | {key: name}, has_gaps=chosen.has_gaps or bool(np.isnan(values).any())
    )


def _most_windows(dataset: Dataset, settings: SplitSettings, seed: int, wanted: int, fewest_rows: int) -> int:
    """So many can each be trained and scored; 0 if not even one can."""
    for windows in range(min(wanted, max(dataset.rows // 2 // fewest_rows, 2)), 0, -1):
        splits = (make_split(dataset, settings, seed, trial, windows=windows) for trial in range(windows))
        try:
            if all(np.ptp(dataset.target[rows]) for split in splits for rows in (split.train, split.test)):
                return windows
        except UserError:
            continue
    return 0


def _sample(dataset: Dataset, units: np.ndarray, seed: int) -> np.ndarray:
    """The rows that have a unit; of a large table, whole units."""
    rows, _ = sampled_rows(dataset, SplitSettings().max_rows, SplitSettings().least_of_a_class, seed)
    rows = rows[~np.isnan(units[rows])]
    rng = np.random.default_rng(derive_seed(seed, "evidence"))
    distinct, codes = np.unique(units[rows], return_inverse=True)
    # Few and large units are thinned, as too few of them would be left.
    thinning = min(1, MOST_ROWS * len(distinct) / (len(rows) * min(len(distinct), _STRETCHES // 8)))
    order = np.argsort(rng.permutation(len(distinct))[codes] + rng.random(len(rows)) / 2)
    return np.sort(rows[order[rng.random(len(rows)) < thinning][:MOST_ROWS]])


def _grouped(dataset: Dataset, name: str, codes: np.ndarray) -> Dataset:
    return replace(_without(dataset, [name]), groups=np.nan_to_num(codes).astype(int))


def _without(dataset: Dataset, names: Collection[str]) -> Dataset:
    return replace(dataset, table=dataset.table.drop(columns=list(names), errors="ignore"))
