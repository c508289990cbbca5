"""Anyone's scores, long or wide, as a table with a column a method. A unit is a dataset or a fold; NaN a failure."""

import re
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairtrial.analysis.plain_table import FOLD_COLUMN, FOLD_LABEL, PlainTable
from fairtrial.analysis.results import whole_mean
from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError
from fairtrial.tables.formats.spelling import folded
from fairtrial.tables.reading.names import column_list, find_column
from fairtrial.tables.reading.user_file import naming
from fairtrial.wording import count, listed, quoted

METHOD_COLUMN = re.compile(r"(method|model|algorithm|framework|classifier|learner|estimator|optimi[sz]er)s?")
SUMMARY = re.compile(
    r"((grand|overall|geometric|geo)\W*)?(average|avg|mean|median|overall|total|std|sd|stdev|std\W+dev|min|max)"
    r"([\W_]+(rank|score|accuracy|error|all))?\W*|wins?|rank",
    re.IGNORECASE,
)
MOST_UNITS = 2000  # The Bayesian test keeps 20,000 draws for each dataset.
MOST_METHODS = 200
NEAR_MEAN = 0.02  # standard deviations
METRIC_COLUMN = re.compile(r"(.*[ _.])?(metric|measure|scoring|scorer)([ _.]?(name|id))?")
USE_VERDICT = (
    "Folds of one dataset share rows, so a test across them as datasets is far too sure. For folds, use "
    "`fairtrial verdict` with --test-share."
)


class Roles(NamedTuple):
    """The columns that the user named."""

    unit: str | None
    method: str | None
    score: str | None


class ScoreRows(NamedTuple):
    rows: pd.DataFrame  # unit, method, score
    others: pd.DataFrame  # the table's further columns as text, for the same rows
    unit_column: str | None  # None where the units are the table's rows or columns, unnamed


def score_rows(table: PlainTable, noun: str, roles: Roles) -> ScoreRows:
    """`noun` is `dataset` or `fold`."""
    unit, method, score = map(partial(_find, table), (noun, "method", "score"), roles)
    named = [name for name in (unit, method, score) if name]
    if len(set(named)) < len(named):
        raise UserError(f"The {noun}, the method and the score must be three different columns.")
    if noun == "fold" and not unit:
        unit = next((name for name in table.named(FOLD_COLUMN) if name not in named), None)
    if unit and method and score:
        used = [unit, method, score]
        rows = pd.DataFrame({"unit": table.labels(unit), "method": table.labels(method)})
        rows["score"] = table.scores([score])[0]
    elif not (score or method) and (unit or not table.named(METHOD_COLUMN)):
        unit = unit or _label_column(table)
        rows, used = _melted(table, unit, noun, "unit", "method")
    elif not (score or unit) and _is_key(table, method := method or table.named(METHOD_COLUMN)[0]):
        rows, used = _melted(table, method, noun, "method", "unit")
        table.notes.append(f"Each row was read as a method, and each column as a {noun}: {listed(used[1:])}.")
    else:
        absent = noun if not unit else "method" if not method else "score"
        raise UserError(f"There is no column '{absent}'. {_layouts(table, noun)}")
    others = pd.DataFrame({name: table.texts(name) for name in table.names if name not in used}, rows.index.unique())
    others, rows = others.loc[rows.index].reset_index(drop=True), rows.reset_index(drop=True)
    rows["score"] = rows.groupby("method")["score"].transform(_as_typed)
    summary = rows["unit"].str.fullmatch(SUMMARY)
    if summary.any() and not summary.all():
        table.notes.append(f"Left out {listed(list(rows.loc[summary, 'unit'].unique()))}: a summary, not a {noun}.")
        rows, others = rows[~summary], others[~summary]
    _check_one_measure(rows, others, noun, table.notes)
    return ScoreRows(rows, others, unit)


def _find(table: PlainTable, role: str, given: str | None) -> str | None:
    if given is not None:
        return find_column(given, table.names, f"{role}-column")
    found = [name for name in table.names if folded(name).removesuffix(".1") == role]
    if len(found) > 1:
        raise UserError(f"Two columns are named '{role}'. Rename one.")
    return found[0] if found else None


def _layouts(table: PlainTable, noun: str) -> str:
    return (
        f"The table needs the columns {noun}, method and score, or else a row a {noun} and a column a method. Name "
        f"other columns with --{noun}-column, --method-column and --score-column. {column_list(table.names)}"
    )


def _is_key(table: PlainTable, name: str) -> bool:
    return len(set(table.texts(name))) == len(table.grid.lines)


def _label_column(table: PlainTable) -> str | None:
    """The column that names a wide table's rows: one of words or of ids, or a first one that counts."""
    ids, first = table.id_columns(), table.names[0]
    if worded := [name for name in table.names[: len(ids) + 1] if table.words(name).mean() > 0.5]:
        return worded[0]
    whole = [name for name in table.names if all(cell.isdecimal() for cell in table.texts(name))]
    if whole == [first] and first not in ids and _is_key(table, first):
        table.notes.append(f"Column {quoted(first)} was taken to name the rows, and not for a method.")
        return first
    return next(iter(ids + table.named(FOLD_COLUMN)), None)


def _melted(table: PlainTable, label: str | None, noun: str, down: str, across: str) -> tuple[pd.DataFrame, list[str]]:
    """The rows of scores, each indexed by its row in the table; and the columns that they came from."""
    beside = {label, *table.id_columns(), *table.named(FOLD_COLUMN), *table.named(re.compile("metric|measure|dataset"))}
    names = [name for name in table.names if name not in beside]
    if worded := [name for name in names if _holds_words(table, name)]:
        # Where the labels repeat, this is more likely a long table whose columns have other names.
        if not (label and _is_key(table, label)):
            raise UserError(f"Column {quoted(worded[0])} holds words, not scores. {_layouts(table, noun)}")
        table.notes.append(f"Left out {listed(worded)}: words, not scores.")
        names = [name for name in names if name not in worded]
    if not names:
        raise UserError(f"There is no column of scores. {_layouts(table, noun)}")
    wide = pd.DataFrame(table.scores(names).T, columns=names)
    if across == "method" and (summaries := [name for name in names if _sums_up(wide, name)]):
        table.notes.append(f"Left out {listed(summaries)}: a summary of the other columns, not a method.")
        wide = wide.drop(columns=summaries)
    rows = pd.concat([pd.DataFrame({across: name, "score": wide[name]}) for name in wide])
    rows[down] = np.array(table.labels(label) if label else [str(row + 1) for row in wide.index])[rows.index]
    return rows, [label, *names] if label else names


def _holds_words(table: PlainTable, name: str) -> bool:
    """As against scores among which some are words, or have an addition, such as 0.81 ± 0.02."""
    words = table.words(name)
    numeric = any(re.match(r"[-+−]?[.,]?\d", cell) for cell in table.texts(name))
    return bool(words.any()) and not numeric


def _sums_up(wide: pd.DataFrame, name: str) -> bool:
    """A method may be called `mean`, so the numbers must bear the name out."""
    others = wide[[other for other in wide if not SUMMARY.fullmatch(other)]]
    if name in others or len(others.columns) < 2:
        return False
    summaries = others.agg(["mean", "median", "sum", "std", "min", "max"], axis="columns")
    slack = 0.01 * others.abs().max(axis="columns")
    return not summaries.sub(wide[name], axis="index").abs().gt(slack, axis="index").any().all()


def _as_typed(scores: pd.Series) -> pd.Series:
    """0.61 that has been through single precision is 0.6100000143, which would break ties among differences."""
    known = scores.dropna().tolist()
    with np.errstate(over="ignore"):
        for score in known:
            single = float(np.float32(float(f"{score:.6g}")))
            if score not in (single, float(f"{single:.9g}")):
                return scores
    return scores.map(lambda score: float(f"{score:.6g}"))


def read_scores(path: str, options: TableOptions, roles: Roles) -> tuple[pd.DataFrame, list[str]]:
    """A row a dataset; and what the user should be told."""
    with naming(path):
        table = PlainTable(path, options, roles.score or "score")
        _check_for_datasets(table, roles)
        found = score_rows(table, "dataset", roles)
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
        rows, others, _ = score_rows(table, "fold", roles)
        for name in others:  # Repeated K-fold has a column for the repeat, too.
            if _is_fold(name) and rows.duplicated(["unit", "method"]).any():
                rows["unit"] += f", {name} " + others[name]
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


def _check_one_measure(rows: pd.DataFrame, others: pd.DataFrame, noun: str, notes: list[str]) -> None:
    """Rows that a column of words tells apart, such as AUC and log loss, or train and test, are not repeats."""
    cells = [rows["unit"], rows["method"]]
    for name, column in others.items():
        values, is_metric = column.unique().tolist(), METRIC_COLUMN.fullmatch(folded(str(name)))
        kinds = column.groupby(cells).nunique()
        worded = all(re.search(r"[^\W\d]{2}", value) and not FOLD_LABEL.fullmatch(value) for value in values)
        is_kind = worded and kinds.min() == len(values) > 1 and (name == "split" or not _is_fold(str(name)))
        has = f"Column {quoted(str(name))} has {listed(values)}"
        on_one_dataset = column.groupby(cells[0]).nunique().max() if noun == "dataset" else len(values)
        if is_kind or (is_metric and on_one_dataset > 1):
            raise UserError(
                f"{has}, so the scores are of different kinds, and cannot be pooled. Keep the rows of one kind."
            )
        if is_metric and len(values) > 1:
            notes.append(f"{has}. All are read in one direction, and on one scale.")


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
