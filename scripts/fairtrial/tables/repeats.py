"""Which rows of a table repeat each other."""

import numpy as np

MANY = 10  # rows with one set of inputs
FINE_TARGET = 50  # distinct values


def first_with_same(values: np.ndarray) -> np.ndarray:
    """For each value, the place of the first that equals it."""
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return first[inverse]


def first_equal_row(matrix: np.ndarray) -> np.ndarray:
    """For each row, the number of the first row that equals it. Missing cells equal each other."""
    # Rows are compared as bytes, so NaN and zero each need one spelling; adding 0 turns −0 into 0.
    cells = np.ascontiguousarray(np.where(np.isnan(matrix), np.nan, matrix + 0.0))
    return first_with_same(cells.view(np.dtype((np.void, cells.itemsize * cells.shape[1]))).ravel())


def first_copy(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """For each row, the first row that it is a copy of, or else itself.

    Rows with equal inputs are copies, unless such inputs repeat by the nature of the data: then new rows will repeat
    them too, and nothing leaks. docs/splits.md gives the rules.
    """
    rows = np.arange(len(target))
    same_inputs = first_equal_row(features)
    if (same_inputs == rows).all():
        return rows
    same_row = first_equal_row(np.column_stack([same_inputs, target]))
    equals, twins = _sizes(same_inputs), _sizes(same_row)
    # How many rows would have these inputs by chance, if the columns were independent.
    by_chance = len(rows) * np.exp(sum(np.log(_sizes(column) / len(rows)) for column in features.T))
    share, outcomes_differ = by_chance / np.maximum(equals - 1, 1), twins < equals
    natural = (equals > 1) & ((share >= 1 / 4) | (outcomes_differ & ((share >= 1 / 50) | (equals >= MANY))))
    # Columns that depend on each other make chance look rarer than it is. One large set (empty rows) shows nothing.
    telling = (equals > 1) & (same_inputs != same_inputs[equals.argmax()])
    if natural[telling].sum() > telling.sum() / 2:
        natural |= (share >= 1 / 1000) | (equals >= MANY) | outcomes_differ
    first = np.where(natural, rows, same_inputs)
    if len(np.unique(target)) >= FINE_TARGET and _ties_beyond_chance(same_inputs[natural], target[natural]):
        first = np.where(natural & (_sizes(target) == twins), same_row, first)
    if (times := np.gcd.reduce(twins)) > 1 and len(np.unique(same_row)) >= MANY:  # The whole table was copied.
        order = np.argsort(same_row, kind="stable")
        in_sets = np.empty_like(rows)
        in_sets[order] = np.repeat(order[::times], times)
        first = np.where(natural, in_sets, first)
    return first


def _ties_beyond_chance(inputs: np.ndarray, target: np.ndarray) -> bool:
    """Whether rows with equal inputs have equal targets much more often than targets that are a few steps apart."""
    order = np.lexsort([target, inputs])
    gaps = np.diff(target[order])[np.diff(inputs[order]) == 0]
    step = np.diff(np.unique(target)).min(initial=np.inf)
    return bool(np.sum(gaps == 0) > np.sum((gaps > 0) & (gaps < 3.5 * step)) + 2)


def _sizes(values: np.ndarray) -> np.ndarray:
    """For each value, how often it occurs."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[inverse]
