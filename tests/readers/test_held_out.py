"""A separate test file, read by the rules of the training file."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from fairtrial.errors import UserError
from fairtrial.tables.reading.applying import apply_rules
from readers_support import (
    KINDS,
    ROWS,
    Reader,
    X,
    Y,
    cycled,
    dates_of,
    feature,
    notes_of,
    rows_of,
    text_of,
    workbook_of,
)

JANUARY_2, FEBRUARY_1 = 1_704_153_600, 1_706_745_600


@pytest.fixture
def held_out(tmp_path):
    (tmp_path / "test").mkdir()
    return Reader(tmp_path / "test").write


def as_parquet(rows):
    stream = io.BytesIO()
    pd.DataFrame(rows[1:], columns=rows[0]).to_parquet(stream)
    return stream.getvalue()


@pytest.mark.parametrize("write", [text_of, as_parquet, lambda rows: workbook_of(Data=rows)])
def test_columns_are_matched_by_name_in_any_format(read, held_out, write):
    test = held_out(write([["Y", "extra", "x", "kind"], [1.5, "a", 7.25, "fir"], [2.5, "b", 8.25, "oak"]]))
    dataset = read(rows_of(id=range(ROWS), kind=KINDS), test=test)
    assert (dataset.held_out, dataset.feature_names) == (2, ["kind", "x"])
    assert dataset.levels[0] == ["ash", "elm", "fir", "oak"]
    assert feature(dataset, "kind") == [*KINDS, "fir", "oak"]
    assert feature(dataset, "x") == [*X, 7.25, 8.25]
    assert dataset.target.tolist() == [*Y, 1.5, 2.5]
    assert dataset.source_rows.tolist() == [*range(ROWS), 0, 1]
    assert "In the test file: Column 'kind' has 'fir'" in notes_of(dataset)


@pytest.mark.parametrize(
    ("training", "options", "cells", "labels", "levels"),
    [
        (("007", "A1", "B2"), {}, ["007", "12"], ["007", "12"], ["007", "12", "A1", "B2"]),
        ((2, 10), {"categorical": "c"}, ["2.0", "9"], ["2", "9"], ["2", "9", "10"]),
        ((2, 10), {"categorical": "c", "missing": -9}, ["-9.0", "new"], [None, "new"], ["2", "10", "new"]),
        (("True", "False"), {}, ["TRUE", "NA"], ["true", None], ["false", "true"]),
        (("True", "Maybe"), {}, ["True", "True"], ["True", "True"], ["Maybe", "True"]),
        (("EU", "NA"), {"not_missing": "NA"}, ["NA", ""], ["NA", None], ["EU", "NA"]),
    ],
)
def test_categories_stay_categories(read, held_out, training, options, cells, labels, levels):
    test = held_out([["c", "x", "y"], *([cell, 1, 2] for cell in cells)])
    dataset = read(rows_of(c=cycled(*training)), test=test, **options)
    assert (feature(dataset, "c")[ROWS:], dataset.levels[0]) == (labels, levels)


def test_the_test_file_decides_nothing(read, held_out):
    test = held_out(rows_of(kind=[f"new {row}" for row in range(ROWS)], y=range(ROWS)))
    dataset = read(rows_of(kind=KINDS, y=cycled(3, 20)), test=test)
    assert (dataset.task, dataset.feature_names) == ("classification", ["kind", "x"])
    assert dataset.classes == [str(label) for label in range(ROWS)]
    assert dataset.target[:2].tolist() == [3, 20]


@pytest.mark.parametrize(
    ("training", "other", "value"), [("2,5", "3", 1.234), ("2500.5", "3", 1234), ("2,5", "0.5", 1234)]
)
def test_the_training_mark_holds_unless_the_test_file_shows_its_own(read, held_out, training, other, value):
    table = text_of(rows_of(x=cycled(training, 1), y=cycled(training, 7, 9)), ";")
    assert feature(read(table, test=held_out(f"x;y\n1,234;{other}\n")), "x")[-1] == value


@pytest.mark.parametrize(
    ("training", "other", "expected"),
    [("13/01/2024", "", FEBRUARY_1), ("01/13/2024", "", JANUARY_2), ("13/01/2024", "01/13/2024", JANUARY_2)],
)
def test_so_does_the_order_of_day_and_month(read, held_out, training, other, expected):
    dataset = read(rows_of(d=cycled(training)), test=held_out(f"d,x,y\n01/02/2024,1,2\n{other},3,4\n"))
    assert (dates_of(dataset)[ROWS, 0], dataset.date_faults) == (expected, {})


@pytest.mark.parametrize(
    ("test", "fault"), [("d,x,y\n01/02/2024,1,2\n", "--test-day-first"), ("x,y\n1,2\n", "no column")]
)
def test_dates_that_the_test_file_cannot_give_are_a_fault_for_later(read, held_out, test, fault):
    rows = rows_of(d=cycled("2024-01-02"))
    assert fault in read(rows, test=held_out(test)).date_faults["d"]


def test_day_first_settles_the_test_file_too(read, held_out):
    dataset = read(rows_of(d=cycled("2024-01-02")), test=held_out("d,x,y\n01/02/2024,1,2\n"), day_first=True)
    assert dates_of(dataset)[-2:, 0].tolist() == [JANUARY_2, FEBRUARY_1]


def test_weights_groups_and_rows_with_no_target(read, held_out):
    test = held_out("w,g,kind,x,y\n,,fir,1,\n2,oak,elm,3,4\n5,yew,elm,6,7\n")
    dataset = read(rows_of(w=cycled(1), g=KINDS, kind=KINDS), test=test, weight="w", group="g")
    assert (dataset.held_out, dataset.source_rows[ROWS:].tolist()) == (2, [1, 2])
    assert (dataset.weights[ROWS:].tolist(), dataset.groups[ROWS:].tolist()) == ([2, 5], [2, 3])
    assert dataset.levels[0] == ["ash", "elm", "oak"]
    assert "also has the groups of 1 row" in notes_of(dataset)


def test_files_with_no_header_are_matched_by_position(read, held_out):
    assert read(rows_of()[1:], target=2, test=held_out("1,2\n3,4\n")).target[ROWS:].tolist() == [2, 4]
    with pytest.raises(UserError, match="has 3 columns and the training file 2"):
        read(rows_of()[1:], target=2, test=held_out("0,1,2\n1,3,4\n"))


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("w,y\n1,2\n", "lacks 'x'"),
        ("w,x\n1,2\n", "lacks 'y'"),
        ("w,x,y\n1,1,2\n1,many,3\n1,4,5\n", "holds numbers in the training file, but line 3 has 'many'"),
        ("w,x,y\n1,1,\n", "nothing can be scored"),
        ("w,x,y\n-1,1,2\n", "'-1' on line 2"),
        ("", "is empty"),
    ],
)
def test_refusals_name_the_test_file(read, held_out, test, cause):
    path = held_out(test)
    with pytest.raises(UserError, match=f"^{path}: .*{cause}"):
        read(rows_of(w=X), test=path, weight="w")


def test_the_training_file_is_no_test_file(read):
    assert "is the training file" in read.refusal(rows_of(), test=str(read.path))


def test_stored_rules_read_further_rows(read, held_out, tmp_path):
    rules = json.loads(json.dumps(read(rows_of(kind=KINDS), missing=-999).reading_rules))
    held_out("x,kind,y\n-999,oak,1\n2,fir,1\n")
    columns = apply_rules(tmp_path / "test" / "table.data", rules).columns
    np.testing.assert_array_equal(columns["x"].values, [np.nan, 2])
    assert (columns["kind"].values.tolist(), columns["kind"].levels) == ([2, 3], ["ash", "elm", "oak", "fir"])
