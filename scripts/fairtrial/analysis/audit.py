"""What in a dataset could make its scores too good: repeated rows, identifiers, and copies of the target."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fairtrial.analysis.results import StudyResults
from fairtrial.data.dataset import Dataset
from fairtrial.data.repeats import first_equal_row
from fairtrial.data.splitters import Split
from fairtrial.data.tables.identifiers import Sign, identifier_sign
from fairtrial.wording import count, percent

MANY_REPEATS = 0.1  # the share of test rows seen in training that earns a warning
ALL_BUT = 0.99
FEWEST_ROWS = 20  # fewer can agree with the target by chance
ROWS_PER_LEVEL = 5  # with fewer, a category fits any target


def audit_study(results: StudyResults) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row a dataset, and a row a finding."""
    facts, findings = [], []
    for name in results.datasets:
        dataset = results.dataset(name)
        splits = [results.split(name, trial) for trial in range(len(results.files.datasets[name].splits))]
        repeated = repeated_share(dataset.features, splits)
        parts = {
            part: np.mean([len(getattr(split, part)) for split in splits]) for part in ("train", "validation", "test")
        }
        facts.append(
            {
                "dataset": name,
                "task": dataset.task,
                "rows": dataset.rows,
                "features": len(dataset.feature_names),
                "training_rows": parts["train"],
                "validation_rows": parts["validation"],
                "test_rows": parts["test"],
                "fixed_split": not results.study.split.shuffle or _all_alike(splits),
                "repeated_share": repeated,
            }
        )
        if repeated >= MANY_REPEATS:
            finding = f"{percent(repeated)} of the test rows have inputs that also occur in training."
            findings.append((name, "repeated rows", "", finding))
        findings += [(name, *finding) for finding in suspect_features(dataset)]
    return pd.DataFrame(facts), pd.DataFrame(findings, columns=["dataset", "kind", "column", "finding"])


def overlaps_of(audit: pd.DataFrame) -> dict[str, float]:
    """The corrected t-test's term for each dataset. On one fixed split only the seed varies, and it needs none."""
    ratios = (audit["test_rows"] / audit["training_rows"]).where(~audit["fixed_split"], 0.0)
    return dict(zip(audit["dataset"], ratios, strict=True))


def cut_datasets(audit: pd.DataFrame, max_rows: int | None) -> list[str]:
    """The datasets of which the row cap left only a sample."""
    return audit.loc[audit["rows"] > max_rows, "dataset"].tolist() if max_rows else []


def repeated_share(features: np.ndarray, splits: list[Split]) -> float:
    """The share of test rows whose inputs also occur among the training rows, averaged over the splits."""
    identity = first_equal_row(features)
    return float(np.mean([np.isin(identity[split.test], identity[split.train]).mean() for split in splits]))


def suspect_features(dataset: Dataset) -> Iterator[tuple[str, str, str]]:
    """The kind of each finding, its column, and a sentence."""
    for name, levels, column in zip(dataset.feature_names, dataset.levels, dataset.features.T, strict=True):
        known = ~np.isnan(column)
        values, target = column[known], dataset.target[known]
        distinct = len(np.unique(values))
        if len(values) < FEWEST_ROWS or distinct < 2:
            continue
        if identifier_sign(name, column, levels) in (Sign.UNIQUE, Sign.ROW_NUMBER, Sign.SERIAL):
            size = f"{count(distinct, 'distinct value')} in {count(len(values), 'row')}"
            yield "identifier", name, f"'{name}' looks like an identifier: {size}."
        if np.ptp(target) == 0 or (levels is not None and len(values) < ROWS_PER_LEVEL * distinct):
            continue
        if dataset.task == "regression":
            agreement = _correlation(values, target, categorical=levels is not None)
            evidence = f"correlation {agreement:.3f}"
        else:
            agreement = _balanced_accuracy(values, target, categorical=levels is not None)
            evidence = f"alone it gets {percent(agreement)} of each class right, on average"
        if agreement >= ALL_BUT:
            yield "leak", name, f"'{name}' all but equals the target ({evidence})."


def _all_alike(splits: list[Split]) -> bool:
    """Shuffled splits can be, where a few large groups must each stay on one side."""
    sides = {(np.sort(split.train).tobytes(), np.sort(split.test).tobytes()) for split in splits}
    return len(splits) > 1 and len(sides) == 1


def _correlation(values: np.ndarray, target: np.ndarray, categorical: bool) -> float:
    """The larger of |Pearson| and |Spearman|; for categories, the correlation ratio."""
    if categorical:
        return float(pd.Series(target).groupby(values).transform("mean").to_numpy().std() / target.std())
    return float(
        max(abs(np.corrcoef(values, target)[0, 1]), abs(np.corrcoef(rankdata(values), rankdata(target))[0, 1]))
    )


def _balanced_accuracy(values: np.ndarray, target: np.ndarray, categorical: bool) -> float:
    """Of guessing the commonest class of each category, or of each of as many stretches as there are classes."""
    _, labels, sizes = np.unique(target, return_inverse=True, return_counts=True)
    if not categorical:
        by_median = np.argsort([np.median(values[labels == label]) for label in range(len(sizes))])
        ends = np.sort(values)[np.cumsum(sizes[by_median]) - 1]
        values = np.searchsorted(ends, values)
    cells = np.unique(values, return_inverse=True)[1]
    table = np.zeros((cells.max() + 1, len(sizes)))
    np.add.at(table, (cells, labels), 1)
    return float((table / sizes).max(axis=1).sum() / len(sizes))
