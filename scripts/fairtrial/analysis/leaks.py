"""Columns that could make a score too good: identifiers, copies of the target, and codes of subjects."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fairtrial.tables.dataset import Dataset
from fairtrial.tables.features import Standardiser, standardised
from fairtrial.tables.reading.identifiers import SERIAL_WORDS, Sign, identifier_sign, names_subjects, words_in
from fairtrial.wording import count, flag, percent

FEWEST_SUBJECTS = 10
MOST_ROWS_SEARCHED = 5000
ALL_BUT = 0.99
FEWEST_ROWS = 20  # fewer can agree with the target by chance
ROWS_PER_LEVEL = 5  # with fewer, a category fits any target


def suspect_features(dataset: Dataset) -> Iterator[tuple[str, str, str]]:
    """The kind of each finding, its column, and a sentence."""
    for name, levels, column in zip(dataset.feature_names, dataset.levels, dataset.features.T, strict=True):
        known = ~np.isnan(column)
        if evidence := _told_by_missing(known, dataset):
            yield "leak", name, f"The missing cells of '{name}' give the target away: {evidence}."
        values, target = column[known], dataset.target[known]
        distinct = len(np.unique(values))
        if len(values) < FEWEST_ROWS or distinct < 2:
            continue
        if identifier_sign(name, column, levels) in (Sign.UNIQUE, Sign.ROW_NUMBER, Sign.SERIAL):
            size = f"{count(distinct, 'distinct value')} in {count(len(values), 'row')}"
            yield "identifier", name, f"'{name}' looks like an identifier: {size}."
        elif dataset.groups is None and _codes_subjects(name, values, levels, target, dataset):
            yield "subject", name, subject_finding(name)
        if np.ptp(target) == 0 or (levels is not None and len(values) < ROWS_PER_LEVEL * distinct):
            continue
        if dataset.task == "regression":
            agreement = _correlation(values, target, categorical=levels is not None)
            evidence = f"correlation {agreement:.3f}"
        else:
            agreement = _balanced_accuracy(values, target, categorical=levels is not None)
            evidence = f"alone it gets {percent(agreement)} of each class right, on average"
        if agreement >= ALL_BUT:
            yield "leak", name, f"'{name}' all but equals the target ({evidence})."


def _correlation(values: np.ndarray, target: np.ndarray, categorical: bool) -> float:
    """The larger of |Pearson| and |Spearman|; for categories, the correlation ratio."""
    if categorical:
        return float(pd.Series(target).groupby(values).transform("mean").to_numpy().std() / target.std())
    return float(
        max(abs(np.corrcoef(values, target)[0, 1]), abs(np.corrcoef(rankdata(values), rankdata(target))[0, 1]))
    )


def _balanced_accuracy(values: np.ndarray, target: np.ndarray, categorical: bool) -> float:
    """Of guessing the commonest class of each category, or of each of as many stretches as there are classes."""
    _, labels, sizes = np.unique(target, return_inverse=True, return_counts=True)
    if not categorical:
        by_median = np.argsort([np.median(values[labels == label]) for label in range(len(sizes))])
        ends = np.sort(values)[np.cumsum(sizes[by_median]) - 1]
        values = np.searchsorted(ends, values)
    cells = np.unique(values, return_inverse=True)[1]
    table = np.zeros((cells.max() + 1, len(sizes)))
    np.add.at(table, (cells, labels), 1)
    return float((table / sizes).max(axis=1).sum() / len(sizes))


def subject_finding(name: str) -> str:
    return (
        f"'{name}' looks like the code of a subject that has several rows. If they lie on both sides of a split, the "
        f"scores are too good. Give {flag('group', name)}."
    )


def columns_behind(dataset: Dataset) -> list[str]:
    """The few features that a near-perfect score mostly rests on."""
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
    from sklearn.linear_model import orthogonal_mp

    rows = np.random.default_rng(0).permutation(dataset.rows)[:MOST_ROWS_SEARCHED]
    x = np.column_stack([Standardiser().fit(column).transform(column) for column in dataset.features[rows].T])
    names, target = np.array(dataset.feature_names), dataset.target[rows]
    if dataset.task == "regression":  # A sum of a few columns, which trees would find only roughly.
        target = standardised(target)
        for size in range(1, min(4, len(names)) + 1):
            with warnings.catch_warnings(action="ignore"):
                slopes = orthogonal_mp(x, target, n_nonzero_coefs=size).reshape(-1)
            if np.mean((target - x @ slopes) ** 2) < (1 - ALL_BUT) / 10:
                return names[slopes != 0].tolist()
    kind = ExtraTreesRegressor if dataset.task == "regression" else ExtraTreesClassifier
    missing = np.isnan(dataset.features[rows])
    importances = (
        kind(30, max_features=0.5, random_state=0).fit(np.where(missing, x.min() - 3, x), target).feature_importances_
    )
    order = np.argsort(-importances)
    return names[order[: min(4, np.searchsorted(np.cumsum(importances[order]), 0.8) + 1)]].tolist()


def _told_by_missing(known: np.ndarray, dataset: Dataset) -> str | None:
    """Whether the rows where a column is filled, or those where it is empty, all but share one outcome."""
    if known.all() or not known.any():
        return None
    outcomes, labels, sizes = np.unique(dataset.target, return_inverse=True, return_counts=True)
    names = [f"'{dataset.classes[int(value)]}'" for value in outcomes] if dataset.classes else []
    if not names:
        if _correlation(known.astype(float), dataset.target, categorical=True) >= 0.95:
            return "they all but settle its value"
        usual = sizes.argmax()
        if sizes[usual] < len(labels) / 5:
            return None
        labels, names = (labels != usual) * 1, [f"{outcomes[usual]:g}", f"not {outcomes[usual]:g}"]
        sizes = np.bincount(labels)
    for state, rows in (("filled", known), ("empty", ~known)):
        counts = np.bincount(labels[rows], minlength=len(sizes))
        top, share = counts.argmax(), sizes[counts.argmax()] / len(labels)
        by_chance = share ** counts[top]
        if counts[top] >= ALL_BUT * rows.sum() and counts[top] >= sizes[top] / 4 and share < 0.9 and by_chance < 1e-9:
            return f"where it is {state}, the target is {names[top]} in {counts[top]:,} of {rows.sum():,} rows"
    return None


def _codes_subjects(
    name: str, values: np.ndarray, levels: list[str] | None, target: np.ndarray, dataset: Dataset
) -> bool:
    """Rows with one code have much the same target, and those with the next code have not."""
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if len(sizes) < FEWEST_SUBJECTS or len(values) < 2 * len(sizes) or (levels is None and np.any(values % 1)):
        return False
    # By code, and within it at random, so that neighbours in the file do not stand for their code.
    order = np.lexsort([np.random.default_rng(0).random(len(codes)), codes])
    steps = np.diff(target[order] if dataset.classes else standardised(rankdata(target))[order])
    distances, same_code = (steps != 0) * 1.0 if dataset.classes else steps**2, np.diff(codes[order]) == 0
    within, between = distances[same_code].mean(), distances[~same_code].mean()
    if np.count_nonzero(distances[~same_code]) < FEWEST_SUBJECTS / 2:
        return False
    if names_subjects(name) or words_in(name)[-1] in SERIAL_WORDS:
        return within < 0.6 * between
    return len(sizes) >= 2 * FEWEST_SUBJECTS and within < 0.15 * between
