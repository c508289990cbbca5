"""The target: which task it sets, and whether a study can be run on it."""

import numpy as np

from fairtrial.tables.dataset import Task
from fairtrial.tables.formats.spelling import looks_like_number, number_text
from fairtrial.tables.reading.columns import Column
from fairtrial.tables.reading.dates import are_dates
from fairtrial.wording import count, listed, quoted

FEWEST_ROWS = 20
FEWEST_GROUPS = 3
MOST_CLASSES = 100
MOST_INFERRED_CLASSES = 10
RARE_CLASS_ROWS = 5


def infer_task(target: Column) -> tuple[Task, list[str]]:
    if target.levels is not None:
        return "classification", []
    known = target.known
    distinct = np.unique(known)
    if len(distinct) == 2:
        return "classification", []
    if len(distinct) < 2 or np.any(distinct != np.round(distinct)):
        return "regression", []
    found = f"The target {quoted(target.name)} has {len(distinct)} different whole numbers"
    are_floats = target.dtype.lower().startswith(("float", "double", "timedelta"))
    if len(distinct) <= min(MOST_INFERRED_CLASSES, len(known) / 2) and not are_floats:
        return "classification", [f"{found}, taken as classes. If they are amounts or grades, give --task=regression."]
    if len(distinct) <= min(3 * MOST_INFERRED_CLASSES, max(len(known) / 5, MOST_INFERRED_CLASSES * are_floats)):
        return "regression", [f"{found}, taken as amounts. If they are classes, give --task=classification."]
    return "regression", []


def target_fault(target: Column, task: Task) -> str | None:
    """Why no study can be run on this target, if none can."""
    known, name = target.known, quoted(target.name)
    if len(known) == 0:
        return f"The target {name} has no values. Choose another with --target."
    if len(known) < FEWEST_ROWS:
        return (
            f"Too few rows: {len(known)} with a target, and at least {FEWEST_ROWS} are needed to train, validate "
            "and test."
        )
    if known.min() == known.max():
        value = number_text(float(known[0])) if target.levels is None else target.levels[int(known[0])]
        return f"The target {name} is constant: every row has {quoted(value)}. Choose another with --target."
    if target.levels is None:
        return None
    if task == "regression":
        word = next((level for level in target.levels if not looks_like_number(level)), target.levels[0])
        return f"Regression needs numbers, but the target {name} has categories such as {quoted(word)}."
    if are_dates(target.levels) and len(target.levels) > MOST_INFERRED_CLASSES:
        return f"The target {name} holds dates. Turn them into numbers, or choose another with --target."
    if len(target.levels) > min(MOST_CLASSES, len(known) / 2):
        return (
            f"The target {name} has {len(target.levels):,} classes ({listed(target.levels, 3)}) in {len(known):,} "
            f"rows. The limit is {MOST_CLASSES}, and one for every two rows. If it holds amounts, write them as plain "
            "numbers and give --task=regression."
        )
    return None


def target_notes(target: Column) -> list[str]:
    notes = []
    if unknown := len(target.values) - len(target.known):
        notes.append(f"Dropped {count(unknown, 'row')} with no value of the target {quoted(target.name)}.")
    if target.levels is not None:
        counts = np.bincount(target.known.astype(int), minlength=len(target.levels))
        if rare := [level for level, count in zip(target.levels, counts, strict=True) if count < RARE_CLASS_ROWS]:
            notes.append(
                f"Classes with fewer than {RARE_CLASS_ROWS} rows cannot be in every part of a split: {listed(rare)}."
            )
    return notes
