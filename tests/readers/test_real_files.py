"""Files as people published them, against their known counts and against other readers."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from scipy.io import arff

from fairtrial.cli.inspect import summary
from fairtrial.tables.reading.user_file import inspect_file, read_dataset
from readers_support import feature
from support import REAL_DATA, needs_real_data

pytestmark = [needs_real_data, pytest.mark.filterwarnings("ignore:The xlrd engine is deprecated")]
FILES = REAL_DATA / "files"


def weka(path):
    records, _ = arff.loadarff(path)
    return pd.DataFrame(records).map(lambda cell: cell.decode().strip("'") if isinstance(cell, bytes) else cell)


def sparse_weka(path):
    lines = path.read_text().partition("@data")[2].split("{")[1:]
    table = np.full((len(lines), 1494), "0")
    for row, line in zip(table, lines, strict=True):
        for index, value in map(str.split, line.partition("}")[0].split(",")):
            row[int(index)] = value
    return pd.DataFrame(table, dtype=object)


def ctg(path):
    return pd.read_excel(path, "Data", header=1, nrows=2126).dropna(axis="columns", how="all")


# The target, the task, the columns left out, and another way to read the file.
EXPECTED = {
    "winequality-red.csv": ("quality", "classification", [], lambda path: pd.read_csv(path, sep=";")),
    "abalone.csv": ("9", "regression", [], lambda path: pd.read_csv(path, header=None)),
    "horse-colic.data": (
        "24",
        "classification",
        ["3"],
        lambda path: pd.read_csv(path, sep=r"\s+", header=None, na_values="?"),
    ),
    "titanic.csv": ("survived", "classification", ["PassengerId"], pd.read_csv),
    "CTG.xls": ("NSP", "classification", [], ctg),
    "credit.g.arff": ("class", "classification", [], weka),
    "medical-test.arff": (None, None, [], sparse_weka),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_counts_and_every_cell_with_no_option_but_the_target(name):
    target, task, left_out, read_otherwise = EXPECTED[name]
    answers = {row["file"]: row for row in csv.DictReader((FILES / "MANIFEST.csv").read_text().splitlines())}
    assert set(answers) == set(EXPECTED)
    reading = inspect_file(str(FILES / name), {"target": target})
    facts = summary(reading)
    counts = [facts["rows"], len(facts["columns"]), facts["missing_cells"]]
    assert counts == [int(answers[name][key]) for key in ("rows", "columns", "missing_cells")]
    assert (reading.task, reading.fault) == (task, None)
    assert [column["name"] for column in facts["columns"] if not column["used"]] == left_out
    for judged, (_, cells) in zip(reading.columns, read_otherwise(FILES / name).items(), strict=True):
        column = judged.column
        cells = cells.to_numpy()
        assert np.array_equal(np.isnan(column.values), pd.isna(cells))
        if column.levels is None:
            np.testing.assert_allclose(column.values, cells.astype(float), rtol=1e-15)
        else:
            for code, cell in set(zip(column.known.tolist(), cells[~pd.isna(cells)], strict=True)):
                assert column.levels[int(code)] == " ".join(cell.split())


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((REAL_DATA / "openml").glob("*.csv.gz")), ids=lambda path: path.name)
def test_openml_tables_lose_no_row_and_change_no_number(path):
    with gzip.open(path) as file:
        expected = pd.read_csv(file, engine="pyarrow")
    dataset = read_dataset(str(path), {"target": expected.columns[-1], "keep": list(expected.columns[:-1])})
    assert dataset.rows == len(expected)
    for name, cells in expected.iloc[:, :-1].select_dtypes("number").items():
        np.testing.assert_array_equal(np.array(feature(dataset, name), dtype=float), cells)
