"""The ways into this package, as tasks name them. Each imports what it needs, so that planning stays quick."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fairtrial.errors import UserError

if TYPE_CHECKING:
    from fairtrial.config.data_settings import SplitSettings
    from fairtrial.store.layout import ChosenDesign
    from fairtrial.tables.dataset import Dataset
    from fairtrial.tables.splitters import Split


def read_table(path: str, options: dict[str, Any], **how: bool) -> "Dataset":
    from fairtrial.tables.reading.user_file import read_dataset

    return read_dataset(path, options, **how)


def read_proben1(path: str) -> "Dataset":
    from fairtrial.tables.formats.dt import read_dt

    return read_dt(path)


def read_openml(path: str, task: Any) -> "Dataset":
    from fairtrial.tables.sources.openml_file import read_openml_file

    return read_openml_file(path, task)


def read_sklearn(name: str) -> "Dataset":
    from fairtrial.tables.sources.bundled import read_bundled

    return read_bundled(name)


def split_dataset(dataset: "Dataset", settings: "SplitSettings", seed: int, trial: int, **how: Any) -> "Split":
    from fairtrial.tables.splitters import make_split

    return make_split(dataset, settings, seed, trial, **how)


def choose_design(
    dataset: "Dataset",
    path: str,
    options: dict[str, Any],
    settings: "SplitSettings",
    seed: int,
    trials: int,
    rounds: int = 0,
) -> "ChosenDesign":
    from fairtrial.tables import designs

    # To leave a column out does not undo what it says of the rows.
    whole, left_out = dataset, [name for name in dataset.subjects if name not in dataset.table]
    for drop in ([], [name for name in options["drop"] if name not in left_out]) * bool(left_out or options["drop"]):
        with suppress(UserError):  # A column may have been dropped because it cannot be read.
            whole = read_table(path, options | {"drop": drop, "categorical": [*options["categorical"], *left_out]})
            break
    chosen = designs.choose_design(dataset, whole, settings, seed, trials, rounds)
    if chosen.options.keys() & {"time", "group"} or not rounds:
        return chosen
    fewer = designs.with_fewer_folds(dataset, settings, seed, trials, rounds)
    return replace(chosen, trials=fewer.trials, folds=fewer.folds)


def keep_design(dataset: "Dataset", settings: "SplitSettings", seed: int, trials: int, rounds: int) -> "ChosenDesign":
    from fairtrial.store.layout import ChosenDesign
    from fairtrial.tables.designs import with_fewer_folds

    return with_fewer_folds(dataset, settings, seed, trials, rounds) if rounds else ChosenDesign()
