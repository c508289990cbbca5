"""Why a run is not in the cache: what differs from the nearest earlier run of the same name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fairtrial.cache.archive import read_archive
from fairtrial.errors import UserError
from fairtrial.plan.survey import NOT_TRAINED, Survey
from fairtrial.plan.tasks import RunTask

Recipe = dict[str, Any]
_PARTS = {
    "data": "the data",
    "steps": "the preprocessing settings",
    "protocol": "the protocol's settings",
    "use": "the method's class",
    "params": "the method's params",
    "seed": "the seed",
}
_CODE = {
    "dataset": "the reader's code",
    "split": "the splitting code",
    "preprocess": "the preprocessing code",
    "protocol": "the protocol's code",
    "method": "the method's code",
}


def reasons_to_train(runs: Sequence[RunTask], found: Survey) -> dict[str, str]:
    """By output, for those of `runs` that are to be trained."""
    reasons = {}
    earlier: dict[Path, dict[str, list[Recipe]]] = {}
    for task in runs:
        if (reason := found.to_train.get(task.output)) == NOT_TRAINED:
            folder = Path(task.output).parent
            if folder not in earlier:
                earlier[folder] = _recipes_by_labels(folder)
            changes = [list(_changes(old, task.recipe)) for old in earlier[folder][str(task.labels)]]
            fewest = min(filter(None, changes), key=len, default=None)
            reason = f"{', '.join(fewest)} changed" if fewest else "new"
        if reason:
            reasons[task.output] = reason
    return reasons


def _recipes_by_labels(folder: Path) -> dict[str, list[Recipe]]:
    """The newest first."""
    recipes = defaultdict(list)
    for path in sorted(folder.glob("*.npz"), key=lambda path: -path.stat().st_mtime):
        try:
            recipe = read_archive(path)[0]["recipe"]
        except UserError:
            continue
        recipes[str(recipe["labels"])].append(recipe)
    return recipes


def _changes(old: Recipe, new: Recipe) -> Iterator[str]:
    yield from (words for part, words in _PARTS.items() if old.get(part) != new.get(part))
    if old["split"]["settings"] != new["split"]["settings"]:
        yield "the split's settings"
    yield from (words for stage, words in _CODE.items() if old["code"].get(stage) != new["code"].get(stage))
    for library, version in new["libraries"].items():
        if old["libraries"].get(library, version) != version:
            yield f"the version of {library}"
