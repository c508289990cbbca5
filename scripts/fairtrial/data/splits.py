"""Training, validation and test rows, for both studies.

A *block* is a set of rows that must stay on one side: a group, rows with equal inputs, or else a single row.
A *stratum* is a class, or all rows where the split is not stratified.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fairtrial.config.fit_settings import SplitSettings
from fairtrial.data.dataset import Dataset
from fairtrial.data.equal_rows import first_equal_row
from fairtrial.data.stored import Stored
from fairtrial.errors import UserError
from fairtrial.seeds import derive_seed

TRAIN, VALIDATION, TEST = PARTS = (0, 1, 2)
# A class too rare for all three parts must first be learned, then scored.
NEEDIEST_FIRST = (TRAIN, TEST, VALIDATION)


@dataclass(kw_only=True)
class Split(Stored):
    """Row numbers of the dataset, in shuffled order unless shuffling is off."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def make_split(dataset: Dataset, settings: SplitSettings, seed: int, trial: int) -> Split:
    """`seed` is the dataset's, the same for all trials."""
    rows = _capped_rows(dataset.rows, settings.max_rows, seed)
    shares = dataset.counts if settings.file_counts and dataset.counts else settings.fractions
    sizes = _apportion(len(rows), np.array(shares, dtype=float))
    stratified = settings.shuffle and settings.stratify and dataset.task == "classification"
    rng = np.random.default_rng(derive_seed(seed, "split", trial))
    if settings.shuffle:
        rows = rng.permutation(rows)
    blocks = _blocks(dataset, rows, settings.keep_duplicates_together)
    if settings.shuffle:
        strata = np.unique(dataset.target[rows], return_inverse=True)[1] if stratified else np.zeros_like(rows)
        parts = _deal(blocks, strata, sizes, rng)
    else:
        parts = _cut_in_order(blocks, sizes)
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


def _apportion(total: int, weights: np.ndarray) -> np.ndarray:
    """Whole numbers that add up to `total`, in proportion to `weights`, by largest remainders."""
    exact = total * weights / weights.sum() if weights.any() else np.array([total, 0, 0])
    counts = np.floor(exact).astype(int)
    counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
    return counts


def _cut_in_order(blocks: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each row's part. Blocks line up by their first rows, and each goes where its middle falls."""
    lengths = np.bincount(blocks)
    middles = np.cumsum(lengths) - lengths / 2
    return np.searchsorted(np.cumsum(sizes), middles)[blocks]


def _deal(blocks: np.ndarray, strata: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's part. Blocks of several rows go first; single rows, already shuffled, fill the room that is left."""
    quotas = _quotas(np.bincount(strata), sizes)
    parts = np.full(len(blocks), -1)
    single = np.bincount(blocks)[blocks] == 1
    if not single.all():
        parts[~single] = _deal_blocks(blocks[~single], strata[~single], strata[single], quotas, rng)
    for stratum, quota in enumerate(quotas):
        held = np.bincount(parts[~single & (strata == stratum)], minlength=len(PARTS))
        waiting = np.flatnonzero(single & (strata == stratum))
        first = _one_for_each_empty_part(len(waiting), held)
        counts = first + _apportion(len(waiting) - first.sum(), np.maximum(quota - held - first, 0))
        parts[waiting] = np.repeat(PARTS, counts)
    return parts


def _one_for_each_empty_part(available: int, held: np.ndarray) -> np.ndarray:
    return np.isin(PARTS, [part for part in NEEDIEST_FIRST if held[part] == 0][:available]).astype(int)


def _quotas(stratum_sizes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Rows due from each stratum to each part. The commonest stratum comes last, and makes up for the rounding."""
    quotas = np.zeros((len(stratum_sizes), len(PARTS)), dtype=int)
    for stratum in np.argsort(stratum_sizes, kind="stable"):
        quota = _apportion(stratum_sizes[stratum], np.maximum(sizes - quotas.sum(axis=0), 0))
        for part in NEEDIEST_FIRST[: stratum_sizes[stratum]]:
            if quota[part] == 0:
                spare = quota - np.isin(PARTS, NEEDIEST_FIRST[: stratum_sizes[stratum]])
                quota[spare.argmax()] -= 1
                quota[part] += 1
        quotas[stratum] = quota
    return quotas


def _deal_blocks(
    blocks: np.ndarray, strata: np.ndarray, single_strata: np.ndarray, quotas: np.ndarray, rng: np.random.Generator
) -> list[int]:
    """The part of each row. Largest first, a block goes at random to a part with room for it, else to the roomiest."""
    contents: dict[int, Counter[int]] = {}
    for block, stratum in zip(blocks.tolist(), strata.tolist(), strict=True):
        contents.setdefault(block, Counter())[stratum] += 1
    blocks_left = Counter(single_strata.tolist()) + Counter(stratum for rows in contents.values() for stratum in rows)
    stratum_sizes, room, total_room = quotas.sum(axis=1).tolist(), quotas.tolist(), quotas.sum(axis=0).tolist()
    lacking = [list(NEEDIEST_FIRST) for _ in quotas]
    part_of = {}
    for block, rows in sorted(contents.items(), key=lambda item: -item[1].total()):
        rarest_first = sorted(rows, key=lambda stratum: (stratum_sizes[stratum], stratum))
        rarest = rarest_first[0]
        # The last blocks of a stratum must go to the parts that have none of it.
        owed = (lacking[s][: blocks_left[s]] for s in rarest_first if blocks_left[s] <= len(lacking[s]))
        allowed = next(owed, list(PARTS))
        roomy = [part for part in allowed if total_room[part] >= rows.total()]
        fitting = [part for part in roomy if room[rarest][part] >= rows[rarest]]
        if fitting:
            ends = np.cumsum([room[rarest][part] for part in fitting])
            part = fitting[ends.searchsorted(rng.random() * ends[-1])]
        else:
            part = max(roomy, key=room[rarest].__getitem__) if roomy else max(allowed, key=total_room.__getitem__)
        part_of[block] = part
        total_room[part] -= rows.total()
        for stratum, count in rows.items():
            room[stratum][part] -= count
            blocks_left[stratum] -= 1
            lacking[stratum] = [other for other in lacking[stratum] if other != part]
    return [part_of[block] for block in blocks.tolist()]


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
