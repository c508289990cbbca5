"""Anyone's scores, by dataset or by fold, as a table with a column a method. NaN is a failure."""

import re

import pandas as pd

from fairtrial.analysis.plain_table import FOLD_COLUMN, FOLD_LABEL, PlainTable
from fairtrial.analysis.score_layouts import Roles, ScoreRows, score_rows
from fairtrial.analysis.scores import whole_mean
from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError
from fairtrial.tables.formats.spelling import folded
from fairtrial.tables.reading.user_file import naming
from fairtrial.wording import count, listed, quoted

MOST_UNITS = 2000  # The Bayesian test keeps 20,000 draws for each dataset.
MOST_METHODS = 200
NEAR_MEAN = 0.02  # standard deviations
METRIC_COLUMN = re.compile(r"(.*[ _.])?(metric|measure|scoring|scorer)([ _.]?(name|id))?")
USE_VERDICT = (
    "Folds of one dataset share rows, so a test across them as datasets is far too sure. For folds, use "
    "`fairtrial verdict` with --test-share."
)


def read_scores(path: str, options: TableOptions, roles: Roles) -> tuple[pd.DataFrame, list[str]]:
    """A row a dataset; and what the user should be told."""
    with naming(path):
        table = PlainTable(path, options, roles.score or "score")
        _check_for_datasets(table, roles)
        found = score_rows(table, "dataset", roles)
        _check_one_measure(found, "dataset", table.notes)
        scores = _by_unit_and_method(found.rows, "dataset", table.notes)
        notes = [*table.notes, *_averaging(found.rows), *_likeness_to_folds(found)]
        if failed := scores.columns[scores.isna().any()].tolist():
            notes.append(
                f"A score is missing for {listed(failed)}. A method comes last on a dataset where it lacks one."
            )
        return scores, notes


def read_fold_scores(path: str, options: TableOptions, roles: Roles) -> tuple[pd.DataFrame, list[str]]:
    """A row a fold of one dataset; and what the user should be told."""
    with naming(path):
        table = PlainTable(path, options, roles.score or "score")
        for name in table.named(re.compile(r"(data ?set|task)([ _.]?(name|id))?")):
            if name != roles.unit and len(datasets := sorted(set(table.texts(name)))) > 1:
                raise UserError(
                    f"Column {quoted(name)} names several datasets: {listed(datasets)}. A verdict is on one. Keep its "
                    "rows only, or use `fairtrial rank` to compare across them."
                )
        found = score_rows(table, "fold", roles)
        _check_one_measure(found, "fold", table.notes)
        rows = found.rows.copy()
        for name in found.others:  # Repeated K-fold has a column for the repeat, too.
            if FOLD_COLUMN.fullmatch(folded(name)) and rows.duplicated(["unit", "method"]).any():
                rows["unit"] += f", {name} " + found.others[name]
        if len(twice := rows[rows.duplicated(["unit", "method"])]):
            raise UserError(
                f"The method {quoted(twice['method'].iloc[0])} has several scores on the fold "
                f"{quoted(twice['unit'].iloc[0])}. Keep one, or tell repeats apart in a column named 'repeat'."
            )
        return _by_unit_and_method(rows, "fold", table.notes), table.notes


def _check_for_datasets(table: PlainTable, roles: Roles) -> None:
    """Refuse a table in which folds are all that tells one method's scores apart."""
    folds = table.named(FOLD_COLUMN)
    if roles.unit or not folds or table.named(re.compile(r"data ?set.*|task.*")):
        return
    rest = [name for name in table.names if name not in folds and folded(name) != "method" and name != roles.method]
    if not any(table.words(name).mean() > 0.5 for name in rest):
        raise UserError(
            f"There is a column {quoted(folds[0])}, but no column 'dataset', and no --dataset-column. {USE_VERDICT}"
        )


def _check_one_measure(found: ScoreRows, noun: str, notes: list[str]) -> None:
    """Rows that a column of words tells apart, such as AUC and log loss, or train and test, are not repeats."""
    cells = [found.rows["unit"], found.rows["method"]]
    for name, column in found.others.items():
        values, is_metric = column.unique().tolist(), METRIC_COLUMN.fullmatch(folded(str(name)))
        kinds = column.groupby(cells).nunique()
        worded = all(re.search(r"[^\W\d]{2}", value) and not FOLD_LABEL.fullmatch(value) for value in values)
        is_kind = worded and kinds.min() == len(values) > 1 and (name == "split" or not _is_fold(str(name)))
        if is_kind or (
            is_metric and column.groupby(cells[0] if noun == "dataset" else lambda _: 0).nunique().max() > 1
        ):
            raise UserError(
                f"Column {quoted(str(name))} has {listed(values)}, so the scores are of different kinds, and cannot "
                "be pooled. Keep the rows of one kind."
            )
        if is_metric and len(values) > 1:
            notes.append(
                f"Column {quoted(str(name))} has {listed(values)}. All are read in one direction, and on one scale."
            )


def _is_fold(name: str) -> bool:
    return bool(FOLD_COLUMN.fullmatch(folded(name)))


def _by_unit_and_method(rows: pd.DataFrame, noun: str, notes: list[str]) -> pd.DataFrame:
    for column, word, most in (("unit", noun, MOST_UNITS), ("method", "method", MOST_METHODS)):
        if (size := rows[column].nunique()) > most:
            raise UserError(f"The table has {count(size, word)}, and at most {most:,} can be compared.")
    sizes = pd.crosstab(rows["unit"], rows["method"]).stack()
    if absent := sizes.index[sizes == 0].tolist():
        unit, method = absent[0]
        others = f" (and {count(len(absent) - 1, 'more pair')} of the two)" if len(absent) > 1 else ""
        raise UserError(
            f"There is no row for the method {quoted(method)} on the {noun} {quoted(unit)}{others}. Check their "
            "spelling. If it failed there, add the row with an empty score."
        )
    scores = rows.groupby(["unit", "method"])["score"].agg(whole_mean).unstack()
    void = scores.isna().all(axis="columns")
    if void.all():
        raise UserError(f"No method has all its scores on any {noun}.")
    if void.any():
        notes.append(f"Left out {listed(scores.index[void].tolist())}: no method has a score there.")
    notes += _likeness_to_a_mean(scores, rows["unit"].iloc[-1], noun)
    return scores[~void]


def _likeness_to_a_mean(scores: pd.DataFrame, last: str, noun: str) -> list[str]:
    """A summary may have any name. A real row can be this close by chance, so it is kept."""
    rest = scores.drop(index=last)
    if len(rest) > 2 and ((scores.loc[last] - rest.mean()).abs() < NEAR_MEAN * rest.std()).all():
        return [f"The scores of {quoted(last)} are the means of the others. If it is no {noun}, delete it."]
    return []


def _averaging(rows: pd.DataFrame) -> list[str]:
    sizes = rows.groupby(["unit", "method"]).size()
    if sizes.max() == 1:
        return []
    dataset, method = sizes.idxmax()
    each = "Each method has" if sizes.min() == sizes.max() else f"Unlike some others, {quoted(method)} has"
    where = "each dataset" if sizes.min() == sizes.max() else quoted(dataset)
    note = f"{each} {sizes.max():,} rows on {where}. Such rows are averaged: the dataset is the unit."
    return [note + " If they are folds, `fairtrial verdict` can test them." * (rows["unit"].nunique() == 1)]


def _likeness_to_folds(found: ScoreRows) -> list[str]:
    units = found.rows["unit"].unique().tolist()
    numbered = any(set(units) == {str(start + step) for step in range(len(units))} for start in (0, 1))
    if len(units) > 1 and (numbered or _is_fold(found.unit_column or "") or all(map(FOLD_LABEL.fullmatch, units))):
        return [f"The datasets {listed(units, 3)} look like folds. {USE_VERDICT}"]
    return []
