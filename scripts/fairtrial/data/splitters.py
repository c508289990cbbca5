"""Ways to divide a dataset's rows into training, validation and test rows, for both kinds of study."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fairtrial.config.data_settings import SplitSettings
from fairtrial.data.dataset import Dataset
from fairtrial.data.dealing import TEST, TRAIN, VALIDATION, apportion, cut_in_order, deal
from fairtrial.data.repeats import first_equal_row
from fairtrial.data.stored import Stored
from fairtrial.errors import UserError
from fairtrial.seeds import derive_seed


@dataclass(kw_only=True)
class Split(Stored):
    """Row numbers of the dataset, in shuffled order unless shuffling is off."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


class Splitter(Protocol):
    def split(self, dataset: Dataset, trial: int) -> Split: ...


def make_split(dataset: Dataset, settings: SplitSettings, seed: int, trial: int) -> Split:
    """`seed` is the dataset's, the same for all trials."""
    splitter: Splitter = RandomSplit(settings, seed)
    return splitter.split(dataset, trial)


@dataclass(frozen=True)
class RandomSplit:
    """Each trial deals the rows out afresh; or, with shuffling off, cuts them in the file's order."""

    settings: SplitSettings
    seed: int

    def split(self, dataset: Dataset, trial: int) -> Split:
        settings = self.settings
        rows = _capped_rows(dataset.rows, settings.max_rows, self.seed)
        shares = dataset.counts if settings.file_counts and dataset.counts else settings.fractions
        sizes = apportion(len(rows), np.array(shares, dtype=float))
        stratified = settings.shuffle and settings.stratify and dataset.task == "classification"
        rng = np.random.default_rng(derive_seed(self.seed, "split", trial))
        if settings.shuffle:
            rows = rng.permutation(rows)
        blocks = _blocks(dataset, rows, settings.keep_duplicates_together)
        if settings.shuffle:
            strata = np.unique(dataset.target[rows], return_inverse=True)[1] if stratified else np.zeros_like(rows)
            parts = deal(blocks, strata, sizes, rng)
        else:
            parts = cut_in_order(blocks, sizes)
        split = Split(train=rows[parts == TRAIN], validation=rows[parts == VALIDATION], test=rows[parts == TEST])
        _refuse_unusable(split, dataset, len(np.unique(blocks)), stratified, settings)
        return split


def _capped_rows(rows: int, max_rows: int | None, seed: int) -> np.ndarray:
    if max_rows is None or rows <= max_rows:
        return np.arange(rows)
    return np.sort(np.random.default_rng(derive_seed(seed, "row cap")).choice(rows, max_rows, replace=False))


def _blocks(dataset: Dataset, rows: np.ndarray, keep_duplicates_together: bool) -> np.ndarray:
    """For each of `rows`, the position of the first row of its block."""
    links = []
    if dataset.groups is not None:
        links.append(_first_with_same(dataset.groups[rows]))
    if keep_duplicates_together:
        links.append(first_equal_row(dataset.features[rows]))
    if len(links) < 2:
        return links[0] if links else np.arange(len(rows))

    # Equal rows in two groups join those groups, and so on in chains. Few studies need this slow import.
    from scipy.sparse import coo_array, csgraph

    starts = np.tile(np.arange(len(rows)), 2)
    graph = coo_array((np.ones(len(starts)), (starts, np.concatenate(links))), shape=(len(rows), len(rows)))
    return _first_with_same(csgraph.connected_components(graph, directed=False)[1])


def _first_with_same(values: np.ndarray) -> np.ndarray:
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return first[inverse]


def _refuse_unusable(split: Split, dataset: Dataset, blocks: int, stratified: bool, settings: SplitSettings) -> None:
    parts = {"training": split.train, "validation": split.validation, "test": split.test}
    total = sum(map(len, parts.values()))
    faults = [f"no {name} rows" for name, rows in parts.items() if len(rows) == 0]
    if stratified:
        faults += [
            f"only one class among the {name} rows"
            for name in ("training", "test")
            if len(np.unique(dataset.target[parts[name]])) == 1
        ]
    if not faults:
        return
    fixes = ["Use more rows, of each class" if stratified else "Use more rows"]
    cause = ""
    if blocks < total:
        cause = f" They form {blocks} {'set' if blocks == 1 else 'sets'} of rows that must stay on one side."
        fixes += ["leave out `group`"] * (dataset.groups is not None)
        fixes += ["set `split.keep_duplicates_together` to false"] * settings.keep_duplicates_together
    if total < dataset.rows:
        fixes.append("raise `split.max_rows`")
    raise UserError(
        f"Too few rows to split the data for '{dataset.target_name}': its {total} rows leave {faults[0]}.{cause} "
        f"{', or '.join(fixes)}."
    )
