import gzip

import numpy as np
import pandas as pd
import pytest

from fairtrial.errors import UserError
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.sources.openml_file import read_openml_file

ROWS = 240


def mixed_table():
    return pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "size": np.random.default_rng(0).normal(size=ROWS),
            "constant": 1,
            "colour": ["red", None, "None", "blue"] * (ROWS // 4),
            "flag": [True, False] * (ROWS // 2),
            "code": [f"c{row}" for row in range(ROWS)],
            "remark": [f"this is remark number {row}" for row in range(ROWS)],
            "town": [f"t{row // 2}" for row in range(ROWS)],
            "label": [10, 2, None] * (ROWS // 3),
        }
    )


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".csv.xz", ".parquet"])
def test_every_format_gives_the_same_dataset(tmp_path, suffix):
    table, path = mixed_table(), tmp_path / f"1{suffix}"
    table.to_parquet(path) if suffix == ".parquet" else table.to_csv(path, index=False)
    read_openml_file(str(path), "classification").save(tmp_path / "stored")
    dataset = Dataset.load(tmp_path / "stored")

    assert dataset.feature_names == ["id", "size", "constant", "colour", "flag"]
    assert dataset.levels == [None, None, None, ["None", "blue", "red"], ["False", "True"]]
    assert np.array_equal(dataset.features[:, 1], table["size"][table["label"].notna()])
    assert np.array_equal(dataset.features[:3, 3], [2, np.nan, 1], equal_nan=True)
    assert (dataset.classes, dataset.target[:4].tolist()) == (["2", "10"], [1, 0, 1, 0])
    assert "identifier" in dataset.left_out["code"]
    assert (list(dataset.table.select_dtypes("string")), dataset.many_levels) == (["remark", "town"], ["town"])
    assert dataset.notes == ["Rows dropped for having no target: 80."]


@pytest.mark.parametrize(
    ("targets", "listed", "task"),
    [
        ("123", "classification", "classification"),
        ("011", "regression", "regression"),
        ("123", None, "regression"),
        ("011", None, "classification"),
        ("abc", None, "classification"),
    ],
)
def test_the_listed_task_counts_and_a_guess_is_noted(tmp_path, targets, listed, task):
    path = tmp_path / "1.csv"
    path.write_text("\ufeffx,y\n" + "".join(f"{row},{target}\n" for row, target in enumerate(targets)))
    dataset = read_openml_file(str(path), listed)
    assert (dataset.task, dataset.feature_names, bool(dataset.notes)) == (task, ["x"], listed is None)


def test_infinite_values_are_missing(tmp_path):
    path = tmp_path / "1.csv"
    path.write_text("x,y\ninf,1\n?,2\n3,-inf\n4,5\n")
    dataset = read_openml_file(str(path), "regression")
    assert np.array_equal(dataset.features[:, 0], [np.nan, np.nan, 4], equal_nan=True)
    assert dataset.target.tolist() == [1, 2, 5]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("1.csv", b"", "Cannot read"),
        ("1.csv", b"x,y\n", "fewer than two"),
        ("1.csv", b"x;y\n1;2\n", "two comma-separated columns"),
        ("1.csv", b"x,y\n7,1,2\n9,3,4\n4,5,6\n", "more cells"),
        ("1.csv", b"x,y\n1,a\n2,b\n", "'y', is not numeric"),
        ("1.csv", b"x,y\n" + b"".join(b"a%d,%d\n" % (row, row) for row in range(10)), "no usable feature"),
        ("1.csv.gz", gzip.compress(b"x,y\n" + b"1,2\n3,4\n" * 99)[:-12], "Cannot read"),
        ("1.csv.gz", b"<html>", "Cannot read"),
        ("1.csv.xz", b"<html>" * 9, "Cannot read"),
        ("1.parquet", b"PAR1", "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_openml_file(str(tmp_path / name), "regression")
