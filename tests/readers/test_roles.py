"""The target and its task, groups, and the columns that are left out."""

import numpy as np
import pytest

from fairtrial.errors import UserError
from fairtrial.tables.reading.kinds import Sign, identifier_sign
from fairtrial.tables.reading.user_file import read_dataset
from readers_support import KINDS, ROWS, X, Y, assert_clean, changed, cycled, feature, notes_of, rows_of

SHUFFLED = np.random.default_rng(0).permutation(3 * ROWS)[:ROWS]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("n", range(1, ROWS + 1), "numbers the rows"),
        ("", SHUFFLED, "numbers the rows"),
        ("Unnamed: 0", SHUFFLED, "identifier"),
        ("CustomerID", SHUFFLED, "identifier"),
        ("ref", [f"A-{number}" for number in SHUFFLED], "identifier"),
        ("patient", [row * 2 // 3 for row in range(ROWS)], "--group"),
        ("case", [f"Patient {number}" for number in SHUFFLED], "identifier"),
        ("case", [f"ORD 2024 {number:06}" for number in SHUFFLED], "identifier"),
        ("customer", [f"Smith and Sons {row % 25}" for row in range(ROWS)], "--group"),
        ("blank", [""] * ROWS, "no values"),
    ],
)
def test_columns_that_are_no_features_are_left_out_and_named(read, name, cells, reason):
    dataset = read(rows_of(**{name: cells}))
    assert_clean(dataset)
    assert reason in dataset.left_out[name or "1"]
    assert f"Column '{name or 1}' is left out" in notes_of(dataset)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("remark", [f"seen on visit {number}" for number in SHUFFLED], "text"),
        ("remark", [f"这个产品很好用{number}" for number in SHUFFLED], "text"),
        ("item", [f"{chr(0x430 + row % 30)}{'а' * (row // 30)}й стол" for row in range(ROWS)], "text"),
        ("town", [f"t{row % 25}" for row in range(ROWS)], "many-level"),
        *[
            ("when", [form.format(row % 9 + 10) for row in range(ROWS)], "date")
            for form in ("2024-03-{}", "{}.03.2024", "3/{}/24 1:05 PM", "{} March 2024", "Mar-{}", "{}:30", "202403{}")
        ],
        ("sale_date", 45_000.5 + SHUFFLED, "date"),
        ("timestamp", 1_700_000_000 + SHUFFLED, "date"),
    ],
)
def test_text_and_dates_are_in_the_table_beside_the_plain_features(read, name, cells, kind):
    dataset = read(rows_of(**{name: cells}))
    assert_clean(dataset)
    assert (dataset.left_out, dataset.date_faults, dataset.table[name].isna().sum()) == ({}, {}, 0)
    assert (name in dataset.date_names, name in dataset.many_levels) == (kind == "date", kind == "many-level")


def test_text_names_a_column_whatever_it_looks_like(read):
    dataset = read(rows_of(ref=[f"A-{number}" for number in SHUFFLED], size=KINDS), text=["REF", "size"])
    assert (dataset.feature_names, dataset.named_texts) == (["x"], ["ref", "size"])
    assert dataset.table["size"].tolist() == list(KINDS)
    for clash in ({"drop": "x"}, {"categorical": "x"}, {"weight": "x"}):
        with pytest.raises(UserError, match="--text"):
            read(rows_of(), text="x", **clash)


@pytest.mark.parametrize(
    ("name", "cells"),
    [("price", SHUFFLED * 9973), ("humid", SHUFFLED), ("body mass index", SHUFFLED), ("per day", 30_000 + X * 100)],
)
def test_measurements_are_not_taken_for_identifiers_or_dates(read, name, cells):
    dataset = read(rows_of(**{name: cells}))
    assert dataset.feature_names == [name, "x"]
    assert dataset.notes == []


@pytest.mark.parametrize(
    ("name", "cells", "doubt"),
    [
        ("case", np.sort(SHUFFLED), "serial number"),
        ("subject", KINDS, "--group"),
        ("site_id", cycled(1, 2, 3), "codes"),
    ],
)
def test_doubtful_columns_are_used_with_a_warning(read, name, cells, doubt):
    dataset = read(rows_of(**{name: cells}))
    assert name in dataset.feature_names
    assert doubt in notes_of(dataset)


@pytest.mark.parametrize(
    ("name", "values", "levels", "sign"),
    [
        ("a", 1000 + np.arange(ROWS)[::-1], None, Sign.SERIAL),
        ("a", np.sort(SHUFFLED), None, Sign.SERIAL),
        ("a", np.arange(ROWS), None, Sign.ROW_NUMBER),
        ("a", np.arange(ROWS), [f"r{row}" for row in range(ROWS)], Sign.UNIQUE),
        ("patient", np.arange(ROWS) % 25, None, Sign.SUBJECT),
        ("a", SHUFFLED * 9973, None, None),
        ("id", np.full(ROWS, np.nan), None, None),
    ],
)
def test_identifiers_on_plain_arrays(name, values, levels, sign):
    assert identifier_sign(name, values.astype(float), levels) is sign


def test_keep_and_drop(read):
    dataset = read(rows_of(id=SHUFFLED, kind=KINDS), keep="ID", drop=["Kind", 3])
    assert dataset.feature_names == ["id"]
    assert feature(dataset, "id") == SHUFFLED.tolist()


def test_a_count_is_a_feature_if_it_is_the_only_one(read):
    assert feature(read(rows_of(x=range(ROWS))), "x") == list(range(ROWS))


@pytest.mark.parametrize(
    ("cells", "given", "classes"),
    [
        (cycled("no", "yes"), None, ["no", "yes"]),
        (cycled(-1, 1), None, ["-1", "1"]),
        (cycled(0.5, 1.5), None, ["0.5", "1.5"]),
        (cycled(100, 7, "7.0", -3), None, ["-3", "7", "100"]),
        (cycled(1, 2, 3), "regression", []),
        (cycled(*range(12)), None, []),
        (cycled(*range(12)), "classification", [str(label) for label in range(12)]),
        (cycled(1, 1.5, 2), None, []),
    ],
)
def test_the_task(read, cells, given, classes):
    dataset = read(rows_of(y=cells), task=given)
    assert (dataset.task, dataset.classes) == ("classification" if classes else "regression", classes)
    labels = [classes[int(code)] for code in dataset.target] if classes else dataset.target.tolist()
    assert [str(label).removesuffix(".0") for label in labels] == [str(cell).removesuffix(".0") for cell in cells]


def test_rows_with_no_target_are_dropped_and_counted(read):
    dataset = read(rows_of(kind=changed(KINDS, 0, "fir"), y=["", "inf", "NA", *Y[3:]]))
    assert dataset.target.tolist() == Y[3:].tolist()
    assert feature(dataset, "kind") == KINDS[3:]
    assert "fir" not in dataset.levels[0]
    assert "Dropped 3 rows" in notes_of(dataset)


def test_a_rare_class_is_kept_with_a_warning(read):
    dataset = read(rows_of(y=changed(KINDS, 7, "fir")))
    assert dataset.classes == ["ash", "elm", "fir", "oak"]
    assert "cannot be in every part of a split: 'fir'" in notes_of(dataset)


@pytest.mark.parametrize(("copy", "target"), [(Y, Y), (cycled(1, 0), cycled("no", "yes"))])
def test_a_copy_of_the_target_gets_a_warning(read, copy, target):
    notes = notes_of(read(rows_of(z=copy, y=target)))
    assert "'z' is the target under another name" in notes
    assert "'x'" not in notes


def test_groups(read):
    dataset = read(rows_of(Tree=KINDS), group="tree")
    assert_clean(dataset)
    assert dataset.groups.tolist() == cycled(2, 1, 0, 1)


def test_an_exact_name_comes_before_another_letter_case_and_a_number(read):
    assert read(rows_of(Y=X), target="Y").target.tolist() == X.tolist()
    assert read([["2", "x", "y"], *rows_of(z=Y)[1:]], target=2).target.tolist() == Y.tolist()


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (rows_of(), {"target": None}, "--target (in a config, `target`). The columns are 'x', 'y'."),
        (rows_of(price=X), {"target": "prize"}, "The nearest is 'price'"),
        (rows_of()[1:], {}, "No header was found"),
        (rows_of(ab=X, AB=X), {"target": "Ab"}, "could be any of 'ab', 'AB'"),
        (rows_of(), {"drop": "z"}, "no column 'z' for --drop"),
        (rows_of(), {"drop": "y"}, "is the target"),
        (rows_of(), {"group": "y"}, "is the target"),
        (rows_of(), {"drop": "x", "keep": "x"}, "both --drop and --keep"),
        (rows_of(), {"drop": "x"}, "No column is left"),
        ([["y"], *([value] for value in Y)], {}, "only the target column"),
        (rows_of(y=[3] * ROWS), {}, "constant: every row has '3'"),
        (rows_of(y=cycled("a", "")), {}, "constant: every row has 'a'"),
        (rows_of(y=[""] * ROWS), {}, "has no values"),
        (rows_of()[:20], {}, "Too few rows: 19"),
        (rows_of(y=KINDS), {"task": "regression"}, "Regression needs numbers"),
        (rows_of(), {"task": "classification"}, "has 40 classes"),
        (rows_of(y=[f"2024-01-{10 + row % 15}" for row in range(ROWS)]), {}, "holds dates"),
        (rows_of(g=cycled("a", "b")), {"group": "g"}, "Too few groups"),
        (rows_of(g=changed(KINDS, 4, "")), {"group": "g"}, "missing in 1 of the rows"),
    ],
)
def test_refusals(read, rows, options, cause):
    assert cause in read.refusal(rows, **options)


def test_twenty_rows_are_enough(read):
    assert read(rows_of()[:21]).rows == 20


def test_a_dt_file_needs_no_options_and_takes_none(tmp_path):
    path = tmp_path / "own.dt"
    header = "bool_in=0 real_in=1 bool_out=0 real_out=1 training_examples=1 validation_examples=1 test_examples=1"
    path.write_text(header.replace(" ", "\n") + "\n0.1 0.2\n0.3 0.4\n0.5 0.6\n")
    assert read_dataset(str(path), {}).target.tolist() == [0.2, 0.4, 0.6]
    with pytest.raises(UserError, match="Leave out --drop"):
        read_dataset(str(path), {"drop": ["input_1"]})
