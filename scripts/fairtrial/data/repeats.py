"""Which rows of a table repeat each other."""

import numpy as np


def first_equal_row(matrix: np.ndarray) -> np.ndarray:
    """For each row, the number of the first row that equals it. Missing cells equal each other."""
    # Rows are compared as bytes, so NaN and zero each need one spelling; adding 0 turns −0 into 0.
    cells = np.ascontiguousarray(np.where(np.isnan(matrix), np.nan, matrix + 0.0))
    rows = cells.view(np.dtype((np.void, cells.itemsize * cells.shape[1]))).ravel()
    _, first, inverse = np.unique(rows, return_index=True, return_inverse=True)
    return first[inverse]
