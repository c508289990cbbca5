"""Cuts strings into pieces, and weighs those by tf-idf. A piece goes by a 64-bit hash, so the work is on arrays."""

import re
from functools import lru_cache
from hashlib import blake2b
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

MOST_PIECES = 30_000  # of one column
PROSE_WORDS = 6  # in the average cell
_MOST_KEPT_CHARACTERS = 4_000_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese, which put no spaces between words.
UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uff66-\uff9f\U00020000-\U0003ffff"
_PUNCTUATION = (
    r"\s!-/:-@\[-`{-~" + "\u00a1-\u00bf\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f"
)
# The usual pattern, \w+, would cut Indic words at their vowels, and take a Chinese sentence for one word.
WORD = re.compile(f"[^{_PUNCTUATION}{UNSPACED}]+|[{UNSPACED}]")


class Vocabulary(NamedTuple):
    """Words and pairs of words for prose; for short names, runs of characters, which survive a misspelling."""

    is_prose: bool
    pieces: np.ndarray  # their hashes, rising
    idf: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray, teaching: np.ndarray) -> "Vocabulary":
        """From the cells at the places `teaching`. Every fold gives the same `cells`, which are then cut only once."""
        sample = np.sort(cells[teaching])[:: len(teaching) // 1000 + 1]
        is_prose = len(WORD.findall(" ".join(sample))) >= PROSE_WORDS * len(sample)
        hashes, counts = _counted(cells, is_prose)
        uses = np.bincount(counts[teaching].indices, minlength=len(hashes))
        (kept,) = np.nonzero(uses > 1)
        kept = np.sort(kept[np.argsort(-uses[kept], kind="stable")[:MOST_PIECES]])
        return cls(is_prose, hashes[kept], (1 + np.log((len(teaching) + 1) / (uses[kept] + 1))).astype(np.float32))

    def tf_idf(self, cells: np.ndarray) -> sparse.csr_matrix:
        """Each row has length 1, or is empty."""
        hashes, counts = _counted(cells, self.is_prose)
        places = np.searchsorted(self.pieces, hashes)
        places[(places == len(self.pieces)) | (np.append(self.pieces, _MIXER)[places] != hashes)] = -1
        (known,) = np.nonzero((columns := places[counts.indices]) >= 0)
        columns, starts = columns[known], np.searchsorted(known, counts.indptr)
        values, rows = counts.data[known] * self.idf[columns], np.repeat(np.arange(len(cells)), np.diff(starts))
        values /= np.sqrt(np.bincount(rows, values**2)).astype(np.float32)[rows]
        return sparse.csr_matrix((values, columns, starts), (len(cells), len(self.pieces)))


def _counted(cells: np.ndarray, is_prose: bool) -> tuple[np.ndarray, sparse.csr_matrix]:
    """The rising hashes of all pieces, and cells x pieces: 1 plus the logarithm of each count."""
    is_small = sum(map(len, cells)) <= _MOST_KEPT_CHARACTERS
    return (_count if is_small else _count.__wrapped__)(tuple(cells), is_prose)


@lru_cache(8)  # The encoders of each fold come for the same cells, in training and for new rows.
def _count(cells: tuple[str, ...], is_prose: bool) -> tuple[np.ndarray, sparse.csr_matrix]:
    split = WORD.findall if is_prose else str.split
    by_cell = [split(cell.lower()) for cell in cells]
    words = list(chain.from_iterable(by_cell))
    rows = spans = np.repeat(
        np.arange(len(cells), dtype=np.int32), list(map(len, by_cell))
    )  # No piece leaves its span.
    if is_prose:
        codes, distinct = pd.factorize(np.array(words, object))
        digests = [blake2b(word.encode(errors="surrogatepass"), digest_size=8).digest() for word in distinct]
        units = np.frombuffer(b"".join(digests), "<u8")[codes]
    else:
        units = np.frombuffer("".join(f" {word} " for word in words).encode("utf-32-le", "surrogatepass"), "<u4")
        spans = np.repeat(np.arange(len(words)), [len(word) + 2 for word in words])
        rows = rows[spans]
    runs = units.astype(np.uint64)
    found = [(runs, rows)] if is_prose else []
    for more in range(1, 2 if is_prose else 4):
        runs = (runs[:-1] + 1) * _MIXER + units[more:]
        whole = spans[more:] == spans[:-more]
        found.append((runs[whole], rows[more:][whole]))
    runs, rows = map(np.concatenate, zip(*found, strict=True))
    columns, hashes = pd.factorize(runs, sort=True)
    counts = sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), (len(cells), len(hashes)))
    counts.data = 1 + np.log(counts.data)
    return hashes, counts
