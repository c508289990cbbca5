"""Deals rows into their groups anew, inside the panels that the kernels read."""

from typing import NamedTuple

import numpy as np
from numba import int64, typeof, void

from fairtrial.network.compiling import kernel
from fairtrial.network.layout import PANEL, ROWS, Rows


class Deck(NamedTuple):
    table: np.ndarray  # rows × (inputs + targets); empty if the order is fixed
    order: np.ndarray
    rng_state: np.ndarray  # one number, as passing a Generator to a kernel takes longer than a small epoch


def make_deck(inputs: np.ndarray, targets: np.ndarray, seed: int) -> Deck:
    table = np.ascontiguousarray(np.hstack([inputs, targets]), np.float32)
    return Deck(table, np.arange(len(table)), np.array([seed], np.uint64))


NO_DECK = make_deck(np.zeros((0, 0)), np.zeros((0, 0)), 0)
DECK = typeof(NO_DECK)


@kernel(int64(DECK, int64), _nrt=False, forceinline=True)
def _below(deck: Deck, limit: int) -> int:
    """The high bits of a linear congruential generator, with the constants of Knuth's MMIX."""
    deck.rng_state[0] = deck.rng_state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int((deck.rng_state[0] >> np.uint64(11)) * 2.0**-53 * limit)


@kernel(void(DECK, ROWS), standalone=True, _nrt=False)
def reshuffle(deck: Deck, rows: Rows) -> None:
    """Fisher and Yates's shuffle. `rows` must have been packed from the deck's table."""
    table, order = deck.table, deck.order
    if len(table) == 0:
        return
    dealt = 0
    for group in range(len(rows.counts)):
        for row in range(rows.counts[group]):
            drawn = dealt + _below(deck, len(order) - dealt)
            order[dealt], order[drawn] = order[drawn], order[dealt]
            source, panel, lane = table[order[dealt]], rows.panels[rows.starts[group] + row // PANEL], row % PANEL
            for column in range(len(source)):
                panel[column, lane] = source[column]
            dealt += 1
