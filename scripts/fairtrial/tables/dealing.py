"""Deals rows out to training, validation and test, in given numbers.

A *block* is a set of rows that must stay on one side: a group, copies of a row, or else a single row.
A *stratum* is a class, or all rows where the split is not stratified.
"""

from collections import Counter

import numpy as np

TRAIN, VALIDATION, TEST = PARTS = (0, 1, 2)
# A class too rare for all three parts must first be learned, then scored.
NEEDIEST_FIRST = (TRAIN, TEST, VALIDATION)


def apportion(total: int, weights: np.ndarray) -> np.ndarray:
    """Whole numbers that add up to `total`, in proportion to `weights`, by largest remainders."""
    exact = total * weights / weights.sum() if weights.any() else np.array([total, 0, 0])
    counts = np.floor(exact).astype(int)
    counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
    return counts


def cut_in_order(blocks: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each row's part. Blocks line up by their first rows, and each goes where its middle falls."""
    lengths = np.bincount(blocks)
    middles = np.cumsum(lengths) - lengths / 2
    return np.searchsorted(np.cumsum(sizes), middles)[blocks]


def deal(blocks: np.ndarray, strata: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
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
        counts = first + apportion(len(waiting) - first.sum(), np.maximum(quota - held - first, 0))
        parts[waiting] = np.repeat(PARTS, counts)
    return parts


def _one_for_each_empty_part(available: int, held: np.ndarray) -> np.ndarray:
    return np.isin(PARTS, [part for part in NEEDIEST_FIRST if held[part] == 0][:available]).astype(int)


def _quotas(stratum_sizes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Rows due from each stratum to each part. The commonest stratum comes last, and makes up for the rounding."""
    quotas = np.zeros((len(stratum_sizes), len(PARTS)), dtype=int)
    for stratum in np.argsort(stratum_sizes, kind="stable"):
        quota = apportion(stratum_sizes[stratum], np.maximum(sizes - quotas.sum(axis=0), 0))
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
