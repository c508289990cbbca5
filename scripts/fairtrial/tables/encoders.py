"""Features for the columns that a model cannot take as they are: text, dates, and categories with many levels.

An encoder learns from training rows. It offers its column in several ways, each for some kinds of model.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc

from fairtrial.tables.features import Levels, seconds_of

# The forms that inputs take. They are the codings, and "linear" is one-hot for a linear model.
TREES = ("integer", "native")
ONE_HOT = ("one-hot", "linear", "sparse")
DENSE = ("integer", "native", "one-hot", "linear")

MOST_ONE_HOT = 100  # levels
ROWS_A_LEVEL = 5  # with fewer, a column of its own would fit noise
FEWEST_CODES = 4
COMPONENTS = 16
ROWS_A_COMPONENT = 40
MOST_TERMS = 30_000  # of one column
PROSE_WORDS = 6  # in the average cell
PENALTIES = (0.3, 1.0, 3.0, 10.0, 100.0)

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese, which put no spaces between words.
UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uff66-\uff9f\U00020000-\U0003ffff"
_PUNCTUATION = (
    r"\s!-/:-@\[-`{-~" + "\u00a1-\u00bf\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f"
)
# scikit-learn's own pattern would cut Indic words at their vowels, and take a Chinese sentence for one word.
WORD = f"[{UNSPACED}]|[^{_PUNCTUATION}{UNSPACED}]+"

DAY = 86_400.0
YEAR = 365 * DAY
CYCLES = 2
LATEST_SHARE = 0.05  # of the training rows
_ONE_HOT_PARTS = ("hour", "weekday", "month")


class Feature(NamedTuple):
    name: str
    forms: tuple[str, ...]  # the inputs that have it
    values: np.ndarray
    levels: Levels = None


class Encoded(NamedTuple):
    features: list[Feature]
    terms: sparse.csr_matrix | None = None  # for the sparse form


@dataclass(frozen=True)
class Lesson:
    """What the training rows teach."""

    targets: np.ndarray  # rows x outputs, centred: the response, or a column a class
    weights: np.ndarray
    folds: np.ndarray  # copies of a row, and the rows of a group, share one


@dataclass(frozen=True)
class TimeEncoder:
    """The time as a number, from 0 to 1 over the training rows; and of dates, the parts that vary."""

    kind: ClassVar[str] = "time"
    name: str
    first: float
    span: float
    parts: dict[str, np.ndarray]  # each with the values that training saw
    zone: Any
    top: float  # Later times count as this one, except for a linear model.

    @classmethod
    def fit(cls, name: str, array: Any, zone: Any, looks_ahead: bool) -> Self:
        """With `looks_ahead`, the rows to predict are later than the training rows."""
        times = _times(array)
        first, last = np.fmin.reduce(times), np.fmax.reduce(times)
        parts = {}
        for part, (values, period) in (_parts(array, zone) if array.dtype.kind == "M" else {}).items():
            seen = np.unique(values[~np.isnan(values)])
            # Until a cycle has come round again, a model cannot tell it from the trend.
            has_recurred = part == "hour" or last - first >= CYCLES * period
            has_rows = part not in _ONE_HOT_PARTS or len(times) >= ROWS_A_LEVEL * len(seen)
            if len(seen) > 1 and has_recurred and has_rows:
                parts[part] = seen
        # All later rows fall into a tree's last leaf, which must not rest on the luck of a few rows.
        top = np.nanquantile(times, 1 - LATEST_SHARE, method="higher") if looks_ahead else last
        return cls(name, first, last - first, parts, zone, top)

    def transform(self, array: Any) -> Encoded:
        if not self.span > 0:
            return Encoded([])
        time = (_times(array) - self.first) / self.span
        # Beyond its training rows a network has no shape to go by. A line has, but not for ever.
        features = [
            Feature(f"{self.name} (time)", (*TREES, "one-hot"), time.clip(0, (self.top - self.first) / self.span)),
            Feature(f"{self.name} (time)", ("linear", "sparse"), time.clip(-1, 2)),
        ]
        parts = _parts(array, self.zone) if self.parts else {}
        for part, seen in self.parts.items():
            name, values = f"{self.name} ({part})", parts[part][0]
            features.append(Feature(name, TREES, values))
            if part in _ONE_HOT_PARTS:
                features.append(_as_category(name, ONE_HOT, values, seen))
            if part == "weekday":  # Neighbouring hours and months are alike, but Friday need not be like Saturday.
                features.append(_as_category(f"{self.name} (weekday's name)", ("native",), values, seen))
        return Encoded(features)


def _times(array: Any) -> np.ndarray:
    return seconds_of(array) if array.dtype.kind == "M" else array


def _parts(array: Any, zone: Any) -> dict[str, tuple[np.ndarray, float]]:
    """Each with its period in seconds. `zone` is that of dates which were stored in UTC."""
    dates = array.tz_localize("UTC").tz_convert(zone) if zone and array.tz is None else array
    parts = {
        "hour": (dates.hour, DAY),
        "weekday": (dates.day_of_week, 7 * DAY),
        "day": (dates.day, YEAR / 12),
        "month": (dates.month, YEAR),
        "day of the year": (dates.day_of_year, YEAR),
    }
    return {part: (np.asarray(values, float), period) for part, (values, period) in parts.items()}


def _as_category(name: str, forms: tuple[str, ...], values: np.ndarray, seen: np.ndarray) -> Feature:
    places = np.searchsorted(seen, values).clip(max=len(seen) - 1)
    return Feature(name, forms, np.where(seen[places] == values, places, np.nan), [f"{each:.0f}" for each in seen])


@dataclass(frozen=True)
class LevelEncoder:
    """Text, a category with many levels, or whole numbers that act like one.

    Its *terms* are a column for each level that repeats and, for strings, tf-idf. They are sparse. Dense inputs get
    the first components of the tf-idf, and the *score*: what a ridge regression on all terms predicts.
    """

    kind: ClassVar[str] = "levels"
    name: str
    levels: pd.Index
    vectoriser: Any  # None if it has no words
    components: np.ndarray  # tf-idf terms x components
    slopes: np.ndarray  # terms x outputs
    penalty: float  # of that regression. The terms are scaled so that a penalty of 1 does the same.
    is_one_hot: bool  # It has few enough levels to give each a dense column.

    @classmethod
    def fit(cls, name: str, array: Any, lesson: Lesson) -> tuple[Self, Encoded]:
        """Also the training rows. Each one's score is learned from other rows, as a new row's will be."""
        from sklearn.linear_model import ridge_regression
        from sklearn.utils.extmath import randomized_svd

        codes, distinct = _factorised(array)
        sizes = np.bincount(codes[codes >= 0], minlength=len(distinct))
        vectoriser, components, tf_idf = None, np.zeros((0, 0)), None
        if distinct.dtype == object and (array.dtype != "category" or re.search(r"[^\W\d]", "".join(distinct))):
            with suppress(ValueError):  # No term is in two cells.
                tf_idf = (unfitted := vectoriser_for(distinct)).fit_transform([*distinct, ""])
                vectoriser = unfitted
        if tf_idf is not None:
            rank = min(COMPONENTS, len(codes) // ROWS_A_COMPONENT + 1, *tf_idf.shape)
            _, singular, directions = randomized_svd(tf_idf, rank, n_iter=4, random_state=0)
            components = np.ascontiguousarray(directions[singular > 1e-4 * singular[0]].T)
        levels = pd.Index(np.sort(distinct[sizes > 1]), distinct.dtype)
        terms = _terms(levels, distinct, tf_idf)[codes]

        def slopes(rows: np.ndarray, penalty: float) -> np.ndarray:
            targets, weights = lesson.targets[rows], lesson.weights[rows]
            if not (terms[rows].nnz and weights.any()):
                return np.zeros((terms.shape[1], targets.shape[1]))
            found = ridge_regression(terms[rows], targets, penalty, sample_weight=weights, solver="sparse_cg")
            return found.reshape(targets.shape[1], -1).T

        def error(penalty: float) -> float:
            own = lesson.folds == 0
            return lesson.weights[own] @ np.sum((terms[own] @ slopes(~own, penalty) - lesson.targets[own]) ** 2, axis=1)

        scores, penalty = np.zeros(lesson.targets.shape), min(PENALTIES, key=error)
        for fold in np.unique(lesson.folds):
            own = lesson.folds == fold
            scores[own] = terms[own] @ slopes(~own, penalty)
        is_one_hot = distinct.dtype != object and len(distinct) <= MOST_ONE_HOT
        encoder = cls(
            name, levels, vectoriser, components, slopes(np.ones(len(codes), bool), penalty), penalty, is_one_hot
        )
        return encoder, encoder._encoded(codes, distinct, tf_idf, scores)

    def transform(self, array: Any) -> Encoded:
        codes, distinct = _factorised(array)
        return self._encoded(codes, distinct, self.vectoriser and self.vectoriser.transform([*distinct, ""]))

    def _encoded(self, codes: np.ndarray, distinct: np.ndarray, tf_idf: Any, scores: Any = None) -> Encoded:
        terms, features = _terms(self.levels, distinct, tf_idf)[codes], []
        forms: tuple[str, ...]
        if len(self.levels) > 1:
            places = np.append(self.levels.get_indexer(distinct), -1)[codes]
            forms = ("native", *ONE_HOT) if self.is_one_hot else ("native",)
            levels = [level if isinstance(level, str) else f"{level:.0f}" for level in self.levels.tolist()]
            features.append(Feature(f"{self.name} (level)", forms, np.where(places < 0, np.nan, places), levels))
        named = {"score": terms @ self.slopes if scores is None else scores}
        named |= {} if tf_idf is None else {"component": (tf_idf @ self.components)[codes]}
        for kind, matrix in named.items():
            forms = TREES if self.is_one_hot else DENSE
            features += [Feature(f"{self.name} ({kind} {at})", forms, each) for at, each in enumerate(matrix.T, 1)]
        return Encoded(features, None if self.is_one_hot else terms / self.penalty**0.5)


def _factorised(array: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the distinct values, or −1; and those, as strings or numbers."""
    codes, distinct = pd.factorize(array)
    return codes, np.asarray(distinct, float if array.dtype.kind == "f" else object)


def vectoriser_for(cells: np.ndarray) -> Any:
    """Words and pairs of words for prose; for short names, runs of characters, which survive a misspelling."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    sample = np.sort(cells)[:: len(cells) // 1000 + 1]
    is_prose = len(re.findall(WORD, " ".join(sample))) >= PROSE_WORDS * len(sample)
    kind = (
        {"token_pattern": WORD, "ngram_range": (1, 2)} if is_prose else {"analyzer": "char_wb", "ngram_range": (2, 4)}
    )
    return TfidfVectorizer(**kind, min_df=2, max_features=MOST_TERMS, sublinear_tf=True, dtype=np.float32)


def _terms(levels: pd.Index, distinct: np.ndarray, tf_idf: Any) -> sparse.csr_matrix:
    """A row for each distinct value, and a last one of zeros for missing cells."""
    places = levels.get_indexer(distinct)
    (rows,) = np.nonzero(places >= 0)
    one_hot = sparse.csr_matrix((np.ones(len(rows)), (rows, places[rows])), (len(distinct) + 1, len(levels)))
    return one_hot if tf_idf is None else sparse.hstack([one_hot, tf_idf], "csr")


def acts_like_category(values: np.ndarray, targets: np.ndarray) -> bool:
    """Whole numbers whose targets differ beyond chance, and between neighbours much as between any two."""
    known = ~np.isnan(values)
    if np.any(values[known] % 1):
        return False
    _, codes, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    if len(sizes) < FEWEST_CODES or len(codes) < 3 * len(sizes):
        return False
    line = np.column_stack([np.ones(len(codes)), codes])  # What rises with the number needs no category.
    targets = targets[known] - line @ np.linalg.lstsq(line, targets[known])[0]
    means = np.column_stack([np.bincount(codes, target) for target in targets.T]) / sizes[:, None]
    steps = len(sizes) - 1
    within = np.sum((targets - means[codes]) ** 2) / (len(codes) - len(sizes))
    between = sizes @ np.sum(means**2, axis=1) / steps
    neighbours = np.mean(np.sum(np.diff(means, axis=0) ** 2, axis=1) / (1 / sizes[1:] + 1 / sizes[:-1]))
    # Successive steps share a mean, which leaves them two thirds of their degrees of freedom.
    freedom = 2 / 3 * steps
    is_rough = chdtrc(freedom, freedom * neighbours / max(within, 1e-12)) < 1e-4
    return bool(is_rough and neighbours - within > 0.5 * (between - within))
