"""Anyone's held-out predictions: a column of true values, and a column a method."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fairtrial.analysis.decision import Contest
from fairtrial.analysis.plain_table import FOLD_COLUMN, PlainTable
from fairtrial.analysis.score_table import MOST_METHODS
from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError
from fairtrial.stats.classes import NO, YES, positive_class
from fairtrial.stats.evidence import from_predictions
from fairtrial.stats.metrics import METRICS, Metric, Scored
from fairtrial.stats.row_test import Design
from fairtrial.stats.scoring import score_of
from fairtrial.tables.formats.spelling import number_text
from fairtrial.tables.reading.codes import plain_codes, without_codes
from fairtrial.tables.reading.columns import Column
from fairtrial.tables.reading.names import column_list, find_column, find_columns
from fairtrial.tables.reading.roles import lost_class, written_as
from fairtrial.tables.reading.user_file import naming
from fairtrial.wording import count, flag, listed, quoted

MOST_NUMBERED_CLASSES = 10
BEYOND_CHANCE = 2.5  # standard errors
OF_ORDER_ALONE = ("auc", "average_precision")  # these take any score that rises with the positive class's chance


def prediction_contest(
    path: str,
    options: TableOptions,
    target: str,
    metric_name: str | None,
    positive: str | None,
    margin: float | None,
) -> tuple[Contest, str, list[str]]:
    """`target` is the column of true values. With a sentence on what was read, and what else to tell the user."""
    with naming(path):
        table = PlainTable(path, options, target)
        target = find_column(target, table.names, "truth")
        group = find_column(options.group, table.names, "group") if options.group else None
        if group == target:
            raise UserError("--group and --truth must be different columns.")
        truth, *columns = table.columns([target, *_methods(table, target, group, options.drop)])
        if fault := lost_class(truth, table.grid, table.missing):
            raise UserError(fault)
        codes = plain_codes(truth, may_be_classes=not metric_name or METRICS[metric_name].task != "regression")
        truth = without_codes(replace(truth, notes=[]), codes, options.not_missing, is_target=True)
        table.notes += truth.notes
        known = ~np.isnan(truth.values)
        if len(np.unique(truth.known)) < 2:
            raise UserError(f"Column {quoted(target)} needs at least two different true values.")
        if not known.all():
            words = written_as(truth, table.grid)
            table.notes.append(f"Left out {count(int((~known).sum()), 'row')} with no true value{words}.")
        for column in columns:
            _refuse_shifted(column, truth)
        rows, metric = np.flatnonzero(known), METRICS[metric_name] if metric_name else _usual_metric(truth, columns)
        if metric.task == "regression":
            if positive is not None:
                raise UserError(f"--positive names a class, but {metric.label} judges values. Give --metric.")
            values, reading = _values(truth, metric), ""
            if fault := metric.fault(values[rows]):
                raise UserError(fault)
            predicted = [_values(column, metric) for column in columns]
        else:
            classes = _classes(truth, positive)
            values = _class_numbers(truth, classes)
            predicted = [_chances(column, classes, metric) for column in columns]
            reading = f"The positive class is {quoted(classes[1])}." * (len(classes) == 2)
            graded = [at for at, column in enumerate(columns) if not _holds_classes(column, classes)]
            if positive is None and graded and _are_reversed([columns[at] for at in graded], values, classes):
                predicted = [own[:, ::-1] if at in graded else own for at, own in enumerate(predicted)]
                table.notes.append(
                    f"The probabilities fit {quoted(classes[0])}, so they were read as that class's. If they are "
                    f"those of {quoted(classes[1])}, give {flag('positive', classes[1])}."
                )
        methods = {
            column.name: Scored(rows, values[rows], own[rows]) for column, own in zip(columns, predicted, strict=True)
        }
        groups = pd.factorize(np.array(table.labels(group)))[0] if group else None
    test = from_predictions(metric, {name: [own] for name, own in methods.items()}, Design("fixed", clusters=groups))
    contest = Contest(test.scores, metric if margin is None else replace(metric, margin=margin), rows=test)
    grouped = "" if groups is None else f" in {count(len(set(groups[rows])), 'group')}"
    opening = f"{count(len(methods), 'method')} on {count(len(rows), 'test row')}{grouped}. {reading}"
    return contest, opening.strip(), [*table.notes, *_remarks(metric, methods)]


def _methods(table: PlainTable, truth: str, group: str | None, drop: list[str]) -> list[str]:
    taken = {truth, group, *find_columns(drop, table.names, "drop")}
    ids, folds = (
        [name for name in found if name not in taken] for found in (table.id_columns(), table.named(FOLD_COLUMN))
    )
    for name in ids:
        repeats = group is None and len(set(table.texts(name))) < len(table.grid.lines)
        advice = f" Its values repeat. If such rows belong together, give {flag('group', name)}." * repeats
        table.notes.append(f"Column {quoted(name)} was taken for an identifier, and not for a method.{advice}")
    if folds:
        table.notes.append(
            f"Column {quoted(folds[0])} was left out, and all rows count as one test set. That ignores how models "
            "vary with their training rows. To judge the methods, give scores by fold."
        )
    names = [name for name in table.names if name not in {*taken, *ids, *folds}]
    if not 2 <= len(names) <= MOST_METHODS:
        raise UserError(
            f"A verdict takes 2 to {MOST_METHODS} columns of predictions, one for each method, but there "
            f"{'is' if len(names) == 1 else 'are'} {len(names):,}. {column_list(table.names)}"
        )
    return names


def _refuse_shifted(column: Column, truth: Column) -> None:
    """Many libraries number the classes from 0, whatever the truth calls them."""
    if column.levels or truth.levels or len(np.unique(column.known)) < 2 or not _is_whole(column):
        return
    for shift in (-1, 1):
        moved = column.values + shift
        within = truth.known.min() <= np.nanmin(moved) and np.nanmax(moved) <= truth.known.max()
        hits, unmoved = np.sum(moved == truth.values), np.sum(column.values == truth.values)
        if within and hits > min(len(truth.known) / 2, 2 * unmoved + BEYOND_CHANCE * np.sqrt(hits)):
            raise UserError(
                f"Column {quoted(column.name)} is shifted against the truth: in {count(int(hits), 'row')} it is 1 "
                f"{'less' if shift > 0 else 'more'}. Write its classes as {quoted(truth.name)} has them, or give "
                f"{flag('drop', column.name)}."
            )


def _is_whole(column: Column) -> bool:
    return np.array_equal(column.known, column.known.round())


def _usual_metric(truth: Column, columns: list[Column]) -> Metric:
    distinct = np.unique(truth.known)
    if len(distinct) == 2:
        classes = list(_spellings(truth).values())
        any_calls = any(column.levels or (len(column.known) and _holds_classes(column, classes)) for column in columns)
        return METRICS["accuracy" if any_calls else "auc"]
    numbered = len(distinct) <= MOST_NUMBERED_CLASSES and all(map(_is_whole, [truth, *columns]))
    return METRICS["accuracy" if truth.levels or numbered else "r2"]


def _values(column: Column, metric: Metric) -> np.ndarray:
    if column.levels:
        raise UserError(
            f"Column {quoted(column.name)} holds words, such as {quoted(column.levels[0])}, but {metric.label} takes "
            f"numbers. Give another --metric, or {flag('drop', column.name)} if it is neither truth nor prediction."
        )
    return column.values


def _spellings(column: Column) -> dict[float, str]:
    if column.levels:
        return dict(enumerate(column.levels))
    return {value: number_text(value) for value in np.unique(column.known).tolist()}


def _classes(truth: Column, positive: str | None) -> list[str]:
    """Of two, the positive one is second."""
    classes = list(_spellings(truth).values())
    if len(classes) > max(MOST_NUMBERED_CLASSES, min(len(truth.known) / 2, 1000)):
        raise UserError(f"Column {quoted(truth.name)} has {len(classes):,} different values: too many for classes.")
    if len(classes) > 2:
        if positive is not None:
            raise UserError(f"--positive must be one of two classes, but the classes are {listed(classes)}.")
        return classes
    return classes if positive_class(classes, truth.known > truth.known.min(), positive) else classes[::-1]


def _holds_classes(column: Column, classes: list[str]) -> bool:
    return set(_spellings(column).values()) <= set(classes)


def _are_reversed(columns: list[Column], truth: np.ndarray, classes: list[str]) -> bool:
    """Whether their probabilities are those of the first class. A file does not say whose they are."""
    leanings = {_leaning(column.values, truth): quoted(column.name) for column in columns}
    if {1, -1} <= leanings.keys():
        cause = f"{leanings[1]} seems to hold those of {quoted(classes[1])}, but {leanings[-1]} the other's"
    elif any(leanings) or (classes[0].casefold() in NO and classes[1].casefold() in YES):
        return -1 in leanings
    else:
        cause = "the columns do not show it"
    raise UserError(
        f"It is unclear which class the probabilities are of: {cause}. Write all for one class, and give "
        f"{flag('positive', classes[0])} or {flag('positive', classes[1])}."
    )


def _leaning(scores: np.ndarray, truth: np.ndarray) -> int:
    """1 or -1 if they clearly rise with the second class or the first, or else have a mean near its share. Else 0."""
    rows = ~np.isnan(truth + scores)
    scores, truth = scores[rows], truth[rows]
    if len(np.unique(truth)) < 2:
        return 0
    chance = BEYOND_CHANCE / np.sqrt(len(truth))
    if np.ptp(scores) and abs(rise := np.corrcoef(rankdata(scores), truth)[0, 1]) > chance:
        return int(np.sign(rise))
    share, mean = truth.mean() - 0.5, scores.mean() - 0.5
    is_telling = abs(share) > max(0.1, chance / 2) and abs(mean) > abs(share) / 2
    return int(np.sign(share * mean)) if is_telling and 0 <= scores.min() <= scores.max() <= 1 else 0


def _class_numbers(column: Column, classes: list[str]) -> np.ndarray:
    """NaN for a gap, and for what is no class."""
    number = {name: index for index, name in enumerate(classes)}
    codes = {value: number.get(name, np.nan) for value, name in _spellings(column).items()}
    return pd.Series(column.values).map(codes).to_numpy(float)


def _chances(column: Column, classes: list[str], metric: Metric) -> np.ndarray:
    """Rows x classes, from a column of classes or of the positive class's probability."""
    name, numbers, gaps = quoted(column.name), _class_numbers(column, classes), np.isnan(column.values)
    strays = column.values[np.isnan(numbers) & ~gaps]
    drop = f"If it is no method's, give {flag('drop', column.name)}."
    if len(classes) > 2 and not metric.decisions:
        raise UserError(
            f"{metric.label} needs a probability for each of the {len(classes)} classes. With a column a method, "
            "give the predicted class, and --metric accuracy, balanced_accuracy or f1."
        )
    if not len(strays):
        return np.where(gaps[:, None], np.nan, numbers[:, None] == np.arange(len(classes)))
    if column.levels or len(classes) > 2:
        raise UserError(
            f"Column {name} has {quoted(_spellings(column)[strays[0]])}, which is none of the true classes: "
            f"{listed(classes)}. {drop}" + " If they are amounts, give --metric=r2." * classes[0].isdecimal()
        )
    if metric.name not in OF_ORDER_ALONE and (outside := strays[(strays < 0) | (strays > 1)]).size:
        raise UserError(f"Column {name} has {outside[0]:g}, but {metric.label} takes probabilities from 0 to 1. {drop}")
    return np.column_stack([1 - column.values, column.values])


def _remarks(metric: Metric, methods: dict[str, Scored]) -> list[str]:
    notes = [
        f"{count(clipped, 'prediction')} of {quoted(name)} had to be clipped for {metric.label}."
        for name, scored in methods.items()
        if (clipped := metric.clipped(scored))
    ]
    if all(
        scored.prediction.shape[1:] == (2,) and score_of(METRICS["auc"], scored) < 0.5 for scored in methods.values()
    ):
        notes.append("Every method is worse than chance. If the probabilities are the other class's, give --positive.")
    return notes
