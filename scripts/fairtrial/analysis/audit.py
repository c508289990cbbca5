"""What in a dataset could make its scores too good: copied rows, suspect columns, and dates that the split ignores."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairtrial.analysis.leaks import subject_finding, suspect_features
from fairtrial.analysis.results import StudyResults
from fairtrial.config.study import Study
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.repeats import first_copy, first_equal_row
from fairtrial.tables.splitters import Split
from fairtrial.wording import count, flag, percent

MANY_REPEATS = 0.1  # the share of test rows with a copy in training that earns a warning


def audit_study(results: StudyResults) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row a dataset, and a row a finding."""
    facts, findings = [], []
    for name in results.datasets:
        dataset = results.dataset(name)
        splits = [results.split(name, trial) for trial in range(len(results.files.datasets[name].splits))]
        copies, equals = first_copy(dataset.features, dataset.target), first_equal_row(dataset.features)
        repeats = len(np.unique(copies)) - len(np.unique(equals))
        parts = {
            part: np.mean([len(getattr(split, part)) for split in splits]) for part in ("train", "validation", "test")
        }
        design = _design(dataset, results.study, splits)
        facts.append(
            {
                "dataset": name,
                "task": dataset.task,
                "rows": dataset.rows,
                "features": len(dataset.feature_names),
                "training_rows": parts["train"],
                "validation_rows": parts["validation"],
                "test_rows": parts["test"],
                "fixed_split": design == "fixed",
                "repeated_share": repeated_share(equals, splits),
                "design": design,
                "copied_rows": dataset.rows - len(np.unique(copies)),
                "natural_repeats": repeats,
                "test_file_rows": dataset.held_out,
            }
        )
        found = [
            *_repeats(dataset, splits, copies, repeats),
            *suspect_features(dataset),
            *_ignored(dataset, results.study),
        ]
        findings += [(name, *finding) for finding in found]
    return pd.DataFrame(facts), pd.DataFrame(findings, columns=["dataset", "kind", "column", "finding"])


def cut_datasets(audit: pd.DataFrame, max_rows: int | None) -> list[str]:
    """The datasets of which the row cap left only a sample."""
    return audit.loc[audit["rows"] - audit["test_file_rows"] > max_rows, "dataset"].tolist() if max_rows else []


def repeated_share(identity: np.ndarray, splits: list[Split]) -> float:
    """The share of test rows whose identity also occurs among the training rows, averaged over the splits."""
    return float(np.mean([np.isin(identity[split.test], identity[split.train]).mean() for split in splits]))


def _design(dataset: Dataset, study: Study, splits: list[Split]) -> str:
    if dataset.times is not None:
        return "time"
    if dataset.folds is not None or (study.split.folds and not dataset.held_out):
        return "folds"
    return "fixed" if dataset.held_out or not study.split.shuffle or _all_alike(splits) else "random"


def _repeats(dataset: Dataset, splits: list[Split], copies: np.ndarray, natural: int) -> Iterator[tuple[str, str, str]]:
    of_all = f"of {count(dataset.rows, 'row')}"
    if copied := dataset.rows - len(np.unique(copies)):
        share = repeated_share(copies, splits)
        if share >= MANY_REPEATS:
            effect = f"{percent(share)} of the test rows have a copy in training, so the scores may be too good"
            yield "repeated rows", "", f"{copied:,} {of_all} look like copies of others. {effect}."
        else:
            effect = (
                f"{percent(share)} of the test rows have a copy in training"
                if share
                else "They stayed on one side of each split"
            )
            yield "copies", "", f"{copied:,} {of_all} look like copies of others. {effect}."
    if natural:
        cause = "as the table has few different inputs. New rows will too, so they were split like any others"
        yield "natural repeats", "", f"{natural:,} {of_all} repeat the inputs of others, {cause}."


def _ignored(dataset: Dataset, study: Study) -> Iterator[tuple[str, str, str]]:
    """Columns that the reader left out, but that say how the rows should be split."""
    for name, reason in dataset.left_out.items():
        if "--group" in reason and dataset.groups is None:
            yield "subject", name, subject_finding(name)
    at_random = study.split.shuffle and dataset.times is None and dataset.folds is None and not dataset.held_out
    if at_random and (dates := [*dataset.date_names, *dataset.date_faults]):
        advice = f"If the model is to predict later rows, these scores are too good. Give {flag('time', dates[0])}."
        yield "dates", dates[0], f"The rows are dated ('{dates[0]}') but split at random. {advice}"


def _all_alike(splits: list[Split]) -> bool:
    """Shuffled splits can be, where a few large groups must each stay on one side."""
    sides = {(np.sort(split.train).tobytes(), np.sort(split.test).tobytes()) for split in splits}
    return len(splits) > 1 and len(sides) == 1
