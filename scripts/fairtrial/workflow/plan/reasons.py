"""Why a run is not in the cache: what differs from the nearest earlier run of the same name."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from fairtrial.store.archive import read_meta, read_seal
from fairtrial.workflow.plan.survey import NOT_TRAINED, Survey
from fairtrial.workflow.plan.tasks import RunTask

Recipe = dict[str, Any]
Meta = dict[str, Any]
_PARTS = {
    "data": "the data",
    "steps": "the preprocessing settings",
    "protocol": "the protocol's settings",
    "use": "the method's class",
    "params": "the method's params",
    "seed": "the seed",
    "threads": "the method's threads",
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

    @cache
    def in_study(folder: Path) -> dict[str, list[Meta]]:
        return _by_labels(folder.glob("*.npz"))

    @cache
    def in_store_alone(shelf: Path) -> dict[str, list[Meta]]:
        """As are those that came from another machine."""
        current = {task.key for task in runs}
        return _by_labels(
            path for path in shelf.glob("*.npz") if path.stem not in current and path.stat().st_nlink == 1
        )

    reasons = {}
    for task in runs:
        if (reason := found.to_train.get(task.output)) == NOT_TRAINED:
            name = _name(task.labels)
            earlier = in_study(Path(task.output).parent)[name] or in_store_alone(Path(task.stored).parent)[name]
            fewest = min(filter(None, (_changes(old, task.recipe) for old in earlier)), key=len, default=None)
            reason = f"{', '.join(fewest)} changed" if fewest else "new"
        if reason:
            reasons[task.output] = reason
    return reasons


def _name(labels: dict[str, Any]) -> str:
    return str(sorted(labels.items()))


def _by_labels(paths: Iterable[Path]) -> dict[str, list[Meta]]:
    """The newest first."""
    metas = defaultdict(list)
    for path in sorted(paths, key=lambda path: -path.stat().st_mtime):
        if read_seal(path):
            meta = read_meta(path)
            metas[_name(meta["labels"])].append(meta)
    return metas


def _changes(old: Meta, new: Recipe) -> list[str]:
    changes = list(_of_settings(old["recipe"], new))
    code = [words for stage, words in _CODE.items() if old["recipe"]["code"].get(stage) != new["code"].get(stage)]
    # Another Python may give the same source another digest.
    if code and not old["machine"]["python"].startswith(f"{sys.version_info.major}.{sys.version_info.minor}."):
        code = [f"Python (from {old['machine']['python']})"]
    before, now = old["recipe"]["libraries"], new["libraries"]
    changes += [*code, *(f"the version of {name}" for name in now if before.get(name, now[name]) != now[name])]
    return changes or [f"the library {name}" for name in sorted(before.keys() ^ now.keys())]


def _of_settings(old: Recipe, new: Recipe) -> Iterator[str]:
    yield from (words for part, words in _PARTS.items() if old.get(part) != new.get(part))
    if old["split"]["settings"] != new["split"]["settings"]:
        yield "the split's settings"
