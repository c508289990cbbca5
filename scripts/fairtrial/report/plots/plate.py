"""A figure with its caption, and the files that it is saved as."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.files import slug, write_bytes
from fairtrial.report.figure import Figure
from fairtrial.report.plots.sheet import Sheet, house_style
from fairtrial.report.plots.text import label
from fairtrial.wording import count

STATUS_WORDS = {"diverged": "diverged", "failed": "failed", "timeout": "timed out"}
NAMED_METHODS = 6


@dataclass(frozen=True)
class Plate:
    sheet: Sheet
    kind: str
    variant: str | None = None
    method: str | None = None
    prominent: bool = False
    part: str | None = None  # tells apart the files of plates that agree in all else
    dataset: str | None = None  # for a figure of one dataset that is drawn with the whole study's


def draw_dataset(results: StudyResults, dataset: str) -> tuple[list[Figure], list[Path]]:
    """One dataset's figures, and every file made."""
    presenter = results.presenter()
    figures, files = save_plates(results, dataset, presenter.dataset_plates(dataset) if results.study.figures else [])
    return figures, files + presenter.write_dataset_latex(dataset)


def save_plates(results: StudyResults, dataset: str | None, plates: Iterable[Plate]) -> tuple[list[Figure], list[Path]]:
    """Draw and save each in turn; pass a generator, so that only one is in memory and all get the house style."""
    folder = Path("figures") if dataset is None else Path("figures", slug(dataset))
    (results.folder / folder).mkdir(parents=True, exist_ok=True)  # A rule promises it, even with no figures.
    figures, files = [], []
    with house_style(), _only_new_garbage():
        for plate in plates:
            names = (plate.kind, plate.part, plate.variant, plate.method)
            path = folder / ("_".join(slug(name) for name in names if name is not None) + ".png")
            files.append(write_bytes(results.folder / path, plate.sheet.png(150 if plate.prominent else 110)))
            for suffix in sorted(set(results.study.figure_formats) - {"png"}):
                files.append(write_bytes(results.folder / path.with_suffix(f".{suffix}"), plate.sheet.vector(suffix)))
            subject = plate.dataset or dataset, plate.variant, plate.kind, plate.method
            figures.append(Figure(path.as_posix(), plate.sheet.caption, *subject, plate.prominent))
    return figures, files


@contextmanager
def _only_new_garbage() -> Iterator[None]:
    """Figures are full of cycles. Each search for those would also go through all that the libraries have loaded."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def not_ok(runs: pd.DataFrame) -> str:
    """Such as "1 diverged, 2 failed"; empty if all are ok."""
    statuses = runs["status"].tolist()
    return ", ".join(f"{statuses.count(status)} {word}" for status, word in STATUS_WORDS.items() if status in statuses)


def not_ok_warning(runs: pd.DataFrame) -> str:
    """What a figure of the selected among `runs` says about those that are not ok; empty if all are."""
    chosen = runs[runs["selected"]]
    bad = chosen[chosen["status"] != "ok"]
    sentences = []
    if len(bad):
        by_method = [f"{label(str(method))}: {not_ok(own)}" for method, own in bad.groupby("method")]
        named = runs["method"].nunique() > 1 and len(by_method) <= NAMED_METHODS
        detail = "; ".join(by_method) if named else not_ok(bad)
        sentences.append(f"Not ok: {len(bad):,} of {count(len(chosen), 'run')} ({detail}).")
        if "test_error" in bad and bad["test_error"].notna().any():
            sentences.append("A diverged run counts with its earlier figures.")
    if others := not_ok(runs[~runs["selected"]]):
        sentences.append(f"Among runs of the settings not chosen: {others}.")
    return " ".join(sentences)
