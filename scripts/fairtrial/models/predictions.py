"""predictions.parquet: what each selected run predicted for each of its test rows."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fairtrial.analysis.results import StudyResults
from fairtrial.files import replacing
from fairtrial.models.scoring import Judge, threshold_of
from fairtrial.stats.scoring import called
from fairtrial.store.archive import FORMAT_VERSION

LABELS = ["dataset", "task", "preprocessing", "method", "trial"]


def write_predictions(results: StudyResults, judges: dict[str, Judge]) -> Path:
    """`truth` and `prediction` are numbers, unless some class of the study is named by a word."""
    classes = {name for dataset in results.datasets for name in results.dataset(dataset).classes}
    numeric = all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?", name) for name in classes)
    scores = results.analysis.scores
    tables = [
        _of_run(results, judges[row.dataset], row, numeric) for row in scores[scores["status"] == "ok"].itertuples()
    ]
    empty = pa.table({name: [] for name in (*LABELS, "row", "truth", "prediction")})
    table = pa.concat_tables([empty, *tables], promote_options="permissive")
    with replacing(path := results.folder / "predictions.parquet") as scratch:
        pq.write_table(table.replace_schema_metadata({"fairtrial_format": str(FORMAT_VERSION)}), scratch)
    return path


def _of_run(results: StudyResults, judge: Judge, row: Any, numeric: bool) -> pa.Table:
    table, arrays = results.dataset(row.dataset), results.run(row.path).arrays
    rows, truth, prediction = (arrays[f"test_{name}"] for name in ("rows", "truth", "prediction"))
    others = {"weight": arrays["test_weights"]} if "test_weights" in arrays else {}
    if table.classes:
        others |= {f"p_{name}": prediction[:, index] for index, name in enumerate(table.classes)}
        names = np.array(table.classes, float if numeric else object)
        truth, prediction = names[truth], names[_decisions(judge, arrays, threshold_of(row))]
    elif not numeric:
        truth, prediction = truth.astype(str), prediction.astype(str)
    labels = {name: pa.repeat(getattr(row, name), len(rows)) for name in LABELS}
    places = rows if table.source_rows is None else table.source_rows[rows]
    return pa.table(labels | {"row": places, "truth": truth, "prediction": prediction} | others)


def _decisions(judge: Judge, arrays: dict[str, np.ndarray], threshold: float | None) -> np.ndarray:
    """The positive class from the metric's threshold up; otherwise the likeliest, or the likeliest of the others."""
    probabilities = arrays["test_prediction"]
    if threshold is None or judge.positive is None:
        return probabilities.argmax(axis=1)
    test = judge.part(arrays, "test", threshold)
    others = np.where(np.arange(probabilities.shape[1]) == judge.positive, -1, probabilities).argmax(axis=1)
    return np.where(called(test) == test.positive, judge.positive, others)
