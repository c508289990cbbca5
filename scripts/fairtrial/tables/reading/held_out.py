"""A separate test file, whose rows follow those of the training file."""

from pathlib import Path

import numpy as np

from fairtrial.errors import UserError
from fairtrial.tables.reading.cautions import huge_value_notes
from fairtrial.tables.reading.columns import Column
from fairtrial.tables.reading.roles import check_weights, refuse_first
from fairtrial.tables.reading.rules import Applied, Rules, apply_rules
from fairtrial.tables.reading.table import Reading
from fairtrial.wording import count, listed, quoted


def read_test_file(path: Path, rules: Rules, training: Reading) -> Applied:
    test = apply_rules(path, rules)
    (target,) = training.having("target")
    rows = ~np.isnan(test.columns[target.name].values)
    if not rows.any():
        raise UserError(f"No row has a value of the target {quoted(target.name)}, so nothing can be scored.")
    if not rows.all():
        test.notes.append(f"Dropped {count(int((~rows).sum()), 'row')} with no value of the target.")
    for weight in training.having("weight"):
        check_weights(test.columns[weight.name], rows, test.grid)
    for group in training.having("group"):
        groups = test.columns[group.name]
        refuse_first(rows & np.isnan(groups.values), "group", groups, test.grid, "a group")
        if shared := int(np.isin(groups.values[rows], group.known).sum()):
            test.notes.append(f"The training file also has the groups of {count(shared, 'row')}: scores may flatter.")
    for column in [*training.having("feature"), target]:
        if column.levels and (new := (test.columns[column.name].levels or [])[len(column.levels) :]):
            test.notes.append(f"Column {quoted(column.name)} has {listed(new)}, which the training file lacks.")
    test.notes += huge_value_notes([test.columns[column.name] for column in [*training.having("feature"), target]])
    return test


def joined(training: Column, test: Column) -> Column:
    """New levels take their sorted places, or follow those of a declared order."""
    values = np.concatenate([training.values, test.values])
    if training.levels is None or test.levels is None:
        return Column(training.name, values)
    if training.declared.get("ordered"):
        return Column(training.name, values, test.levels)
    numeric = all(by_number(level)[0] < np.inf for level in training.levels)
    in_numeric_order = numeric and training.levels == sorted(training.levels, key=by_number)
    levels = sorted(test.levels, key=by_number) if in_numeric_order else sorted(test.levels)
    code_of = {level: code for code, level in enumerate(levels)}
    known = ~np.isnan(values)
    values[known] = np.array([code_of[level] for level in test.levels])[values[known].astype(int)]
    return Column(training.name, values, levels)


def by_number(level: str) -> tuple[float, str]:
    """Words come last."""
    try:
        return float(np.fmin(float(level), np.inf)), level
    except ValueError:
        return np.inf, level
