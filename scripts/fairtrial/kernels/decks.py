"""Dealing an optimiser's training rows into new batches. The MLPs gather theirs, and need not compile this."""

from typing import NamedTuple

import numpy as np
from numba import int64, typeof, void

from fairtrial.kernels.batches import shuffle
from fairtrial.kernels.compiling import kernel
from fairtrial.kernels.layout import PANEL, ROWS, Rows


class Deck(NamedTuple):
    table: np.ndarray  # rows × (inputs + targets); empty if the order is fixed
    order: np.ndarray
    seed: int


def make_deck(inputs: np.ndarray, targets: np.ndarray, seed: int) -> Deck:
    table = np.ascontiguousarray(np.hstack([inputs, targets]), np.float32)
    return Deck(table, np.zeros(len(table), np.uint32), seed)


NO_DECK = make_deck(np.zeros((0, 0)), np.zeros((0, 0)), 0)
DECK = typeof(NO_DECK)


@kernel(void(DECK, int64, ROWS), _nrt=False)
def reshuffle(deck: Deck, epoch: int, rows: Rows) -> None:
    """Deal the rows into their groups anew. They must have been packed from the deck's table."""
    table, order = deck.table, deck.order
    if len(table) == 0:
        return
    shuffle(order, len(order), deck.seed, epoch)
    dealt = 0
    for group in range(len(rows.counts)):
        for row in range(rows.counts[group]):
            source, panel, lane = table[order[dealt]], rows.panels[rows.starts[group] + row // PANEL], row % PANEL
            for column in range(len(source)):
                panel[column, lane] = source[column]
            dealt += 1
