"""Small made-up files that each stand for a kind of fault."""

from pathlib import Path

from readers_support import KINDS, ROWS, X, Y, changed, feature, notes_of, rows_of


def case(name):
    return (Path(__file__).with_name("fixtures") / name).read_bytes()


def test_a_class_named_na_can_be_kept(read):
    dataset = read(case("class-named-na.csv"), not_missing="NA")
    assert (dataset.classes, dataset.source_rows, dataset.notes) == (["APAC", "EU", "NA"], None, [])


def test_na_among_numbers_stays_missing(read):
    assert feature(read(rows_of(x=changed(X, 0, "NA")), not_missing="NA"), "x") == changed(X, 0, None)


def test_a_last_row_of_means_is_skipped(read):
    dataset = read(case("mean-row.csv"))
    assert dataset.rows == 80
    assert "Skipped line 82: it holds the means" in notes_of(dataset)


def test_an_average_row_with_an_ordinary_label_is_data(read):
    assert read([*rows_of(kind=KINDS), ["oak", X.mean(), Y.mean()]]).rows == ROWS + 1


def test_the_title_of_a_second_section_is_skipped(read):
    dataset = read(case("two-sections.csv"), target="state")
    assert dataset.rows == 120
    assert "Skipped line 64 ('South Region Data')" in notes_of(dataset)


def test_columns_beyond_float32_are_named(read):
    assert "values beyond 3.4e+38 in 'b', 'c'." in notes_of(read(case("huge-values.csv")))
