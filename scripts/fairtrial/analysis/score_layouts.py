"""From a table of scores, long or wide, to a row for each score. A unit is a dataset or a fold."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairtrial.analysis.plain_table import FOLD_COLUMN, PlainTable
from fairtrial.errors import UserError
from fairtrial.tables.formats.spelling import folded
from fairtrial.tables.reading.names import column_list, find_column
from fairtrial.wording import listed, quoted

METHOD_COLUMN = re.compile(r"(method|model|algorithm|framework|classifier|learner|estimator|optimi[sz]er)s?")
SUMMARY = re.compile(
    r"((grand|overall|geometric|geo)\W*)?(average|avg|mean|median|overall|total|std|sd|stdev|std\W+dev|min|max)"
    r"([\W_]+(rank|score|accuracy|error|all))?\W*|wins?|rank",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Roles:
    """The columns that the user named."""

    unit: str | None = None
    method: str | None = None
    score: str | None = None


@dataclass(frozen=True)
class ScoreRows:
    rows: pd.DataFrame  # unit, method, score
    others: pd.DataFrame  # the table's further columns as text, for the same rows
    unit_column: str | None  # None where the units are the table's rows or columns, unnamed


def score_rows(table: PlainTable, noun: str, roles: Roles) -> ScoreRows:
    """`noun` is `dataset` or `fold`."""
    unit, method, score = (
        _find(table, role, given)
        for role, given in ((noun, roles.unit), ("method", roles.method), ("score", roles.score))
    )
    named = [name for name in (unit, method, score) if name]
    if len(set(named)) < len(named):
        raise UserError(f"The {noun}, the method and the score must be three different columns.")
    if noun == "fold" and not unit:
        unit = next((name for name in table.named(FOLD_COLUMN) if name not in named), None)
    if unit and method and score:
        used = [unit, method, score]
        rows = pd.DataFrame(
            {"unit": table.labels(unit), "method": table.labels(method), "score": table.scores([score])[0]}
        )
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
