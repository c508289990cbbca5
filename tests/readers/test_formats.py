"""What is particular to workbooks, parquet and ARFF."""

import datetime
import decimal
import io
import re
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from openpyxl.styles import Font

from readers_support import (
    KINDS,
    ROWS,
    X,
    Y,
    assert_clean,
    changed,
    cycled,
    feature,
    notes_of,
    rows_of,
    text_of,
    with_sheet_xml,
    workbook_of,
)

FORMULAS = [f"=B{row + 2}*2" for row in range(ROWS)]


def test_the_sheet_is_chosen_by_target_and_size_or_by_the_user(read):
    other = [["a", "b"], *rows_of()[1:]]
    book = workbook_of(Key=[["y", "the weight"]], Other=other, Old=rows_of(y=X), Data=rows_of())
    book["Old"].sheet_state = "hidden"
    dataset = read(book)
    assert_clean(dataset)
    assert "Read sheet 'Data', not 'Key', 'Other'" in notes_of(dataset)
    assert read(book, sheet="old").target.tolist() == X.tolist()
    assert read(book, sheet=2, target="b").feature_names == ["a"]
    assert "The nearest is 'Data'" in read.refusal(book, sheet="Date")


def test_stored_numbers_and_typed_decimal_commas_mix(read):
    assert feature(read(workbook_of(Data=rows_of(x=cycled(1.234, "2,5")))), "x") == cycled(1.234, 2.5)


def test_a_number_that_excel_made_a_date_is_refused(read):
    book = workbook_of(Data=rows_of(x=changed(X, 4, datetime.datetime(2024, 5, 1))))
    assert "row 6 has '2024-05-01'" in read.refusal(book)


def test_a_merged_cell_gives_its_value_to_all_its_rows(read):
    book = workbook_of(Data=rows_of(plot=["north"] * 20 + ["south"] * 20, dose=changed(X, 10, None)))
    for cells in ("A2:A21", "A22:A41", "B2:B4"):
        book["Data"].merge_cells(cells)
    dataset = read(book)
    assert feature(dataset, "plot") == ["north"] * 20 + ["south"] * 20
    assert feature(dataset, "dose") == changed([X[0]] * 3 + X[3:].tolist(), 10, None)
    assert "merged" in notes_of(dataset)


def test_a_header_of_two_rows_with_merged_cells(read):
    book = workbook_of(Data=[["kind", "Measurements"], *rows_of(kind=KINDS)])
    book["Data"].merge_cells("A1:A2")
    book["Data"].merge_cells("B1:C1")
    assert read(book).feature_names == ["kind", "x"]


@pytest.mark.parametrize(("dimensions", "key"), [("row_dimensions", 5), ("column_dimensions", "A")])
def test_hidden_cells_are_read_with_a_warning(read, dimensions, key):
    book = workbook_of(Data=rows_of())
    getattr(book["Data"], dimensions)[key].hidden = True
    dataset = read(book)
    assert_clean(dataset)
    assert "hidden" in notes_of(dataset)


def with_results(result):
    book = workbook_of(Data=rows_of(z=FORMULAS))
    return with_sheet_xml(book, lambda xml: re.sub(rb"<v ?/>|<v></v>", lambda _: b"<v>%d</v>" % next(result), xml))


def test_formulas_give_their_stored_results(read):
    assert feature(read(with_results(iter(cycled(0, 4)))), "z") == cycled(0, 4)


def test_formulas_that_were_never_calculated_are_refused(read):
    for book in (workbook_of(Data=rows_of(z=FORMULAS)), with_results(iter([0] * ROWS))):
        assert "Column 'z' has a formula on row 2" in read.refusal(book)
        assert_clean(read(book, drop="z"))
    assert "formula on row 9" in read.refusal(workbook_of(Data=rows_of(x=changed(X, 7, "=1+1"))))


def test_a_formula_outside_the_data_does_no_harm(read):
    assert_clean(read(workbook_of(Data=[*rows_of(), ["Total", "=SUM(B2:B41)"]], Sums=[["=1+1"]])))


def test_a_wrong_extent_and_far_off_formatting_change_nothing(read):
    book = workbook_of(Data=rows_of())
    book["Data"]["XFD3"].font = book["Data"]["A5000"].font = Font(bold=True)
    assert_clean(read(with_sheet_xml(book, lambda xml: re.sub(rb'dimension ref="[^"]*"', b'dimension ref="A1"', xml))))


def test_a_failed_formula_is_named(read):
    dataset = read(workbook_of(Data=rows_of(x=changed(X, 3, "#DIV/0!"))))
    assert feature(dataset, "x") == changed(X, 3, None)
    assert "has '#DIV/0!' in 1 cell" in notes_of(dataset)


def test_strict_open_xml(read):
    def strict(xml):
        xml = xml.replace(b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml")
        return xml.replace(b"schemas.openxmlformats.org/officeDocument/2006", b"purl.oclc.org/ooxml/officeDocument")

    assert_clean(read(with_sheet_xml(workbook_of(Data=rows_of()), strict, ending="")))


def test_ods(read):
    stream = io.BytesIO()
    frame = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=ROWS), "x": X, "y": Y})
    frame.to_excel(stream, engine="odf", index=False, startrow=2, startcol=1)
    dataset = read(stream.getvalue())
    assert_clean(dataset)
    assert dataset.date_names == ["when"]


def ods_of(first_cells, row_attributes=""):
    """Below three empty rows and beside two empty columns: a column `z` that starts with these cells, `x` and `y`."""

    def word(text):
        return f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'

    def number(value):
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    cells = [*first_cells, *map(number, range(len(first_cells), ROWS))]
    rows = ["".join(map(word, "zxy")), *(z + number(x) + number(y) for z, x, y in zip(cells, X, Y, strict=True))]
    start = f'<table:table-row {row_attributes}><table:table-cell table:number-columns-repeated="2"/>'
    spaces = {name: f"urn:oasis:names:tc:opendocument:xmlns:{name}:1.0" for name in ("office", "table", "text")}
    spaces["calcext"] = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"
    declared = " ".join(f'xmlns:{name}="{space}"' for name, space in spaces.items())
    empty_rows = '<table:table-row table:number-rows-repeated="3"><table:table-cell/></table:table-row>'
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {declared}><office:body><office:spreadsheet><table:table table:name="Empty">'
            f'{empty_rows}</table:table><table:table table:name="Data">{empty_rows}'
            + "".join(f"{start}{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return stream.getvalue()


def test_ods_merged_and_hidden_cells(read):
    merged = '<table:table-cell table:number-rows-spanned="3" office:value-type="float" office:value="7"/>'
    cells = [merged, *["<table:covered-table-cell/>"] * 2, "<table:table-cell/>"]
    dataset = read(ods_of(cells))
    assert feature(dataset, "z") == [7, 7, 7, None, *range(4, ROWS)]
    assert ["merged" in note for note in dataset.notes] == [True]
    assert "hidden" in notes_of(read(ods_of(cells, 'table:visibility="filter"')))


def test_ods_formulas(read):
    formula = '<table:table-cell table:formula="of:=[.A1]" {}>{}</table:table-cell>'.format
    failed = 'office:value-type="string" office:string-value="" calcext:value-type="error"'
    cells = [
        formula('office:value-type="float" office:value="9"', ""),
        formula("", "<text:p/>"),
        formula(failed, "<text:p>#DIV/0!</text:p>"),
        formula(failed, "<text:p>Err:502</text:p>"),
    ]
    dataset = read(ods_of(cells))
    assert feature(dataset, "z") == [9, None, None, None, *range(4, ROWS)]
    assert "'#DIV/0!', '#ERROR!' in 2 cells" in notes_of(dataset)
    assert "'z' has a formula on row 9" in read.refusal(ods_of([*cells, formula("", "")]))
    assert_clean(read(ods_of([*cells, formula("", "")]), drop=["z"]))
    assert "unpacks to" in read.refusal(ods_of([formula('table:number-columns-repeated="999999999"', "")]))


def test_xls(read):
    dataset = read(Path(__file__).with_name("fixtures").joinpath("orchard.xls").read_bytes())
    assert feature(dataset, "plot") == ["north"] * 12 + ["south"] * 12
    assert feature(dataset, "pruned") == ["true", "false", "false"] * 8
    assert feature(dataset, "x") == changed([tree * 7 % 24 / 8 for tree in range(24)], 5, None)
    assert dataset.target.tolist() == [tree + 0.125 for tree in range(24)]
    assert dataset.date_names == ["planted"]
    assert all(part in notes_of(dataset) for part in ("hidden", "#DIV/0!", "Orchard survey"))


def test_parquet_types(read):
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical(cycled(3, 1, 2)),
            "region": pd.Categorical(cycled("NA", "EU")),
            "flag": pd.array(cycled(True, False, None), "boolean"),
            "cost": cycled(decimal.Decimal("1.234"), decimal.Decimal("7")),
            "when": pd.date_range("2024-01-01", periods=ROWS, tz="UTC"),
            "tags": cycled([1], [2, 3]),
            "x": X.astype("float32"),
            "y": Y,
        },
        index=[row * row for row in range(ROWS)],
    )
    stream = io.BytesIO()
    frame.to_parquet(stream)
    dataset = read(stream.getvalue())
    assert {name: feature(dataset, name) for name in dataset.feature_names} == {
        "grade": cycled("3", "1", "2"),
        "region": cycled("NA", "EU"),
        "flag": cycled("true", "false", None),
        "cost": cycled(1.234, 7),
        "x": X.astype("float32").tolist(),
    }
    assert dataset.date_names == ["when"]
    assert "'tags' is skipped" in notes_of(dataset)


def arff(kind, cells, delimiter=","):
    header = f"@relation t\n@attribute z {kind}\n@attribute x real\n@attribute y real\n@data\n"
    return header + text_of(rows_of(z=cells)[1:], delimiter)


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
def test_arff_levels_are_categories_whatever_they_look_like(read, delimiter):
    assert feature(read(arff("{2,1}", cycled(1, 2, "?"), delimiter)), "z") == cycled("1", "2", None)
    assert feature(read(arff("{NA,EU} % region", cycled("NA", "EU"), delimiter)), "z") == cycled("NA", "EU")


def test_a_quoted_question_mark_is_a_level_if_it_is_declared(read):
    cells = cycled("'?'", "a", "?")
    assert feature(read(arff("{a,'?'}", cells)), "z") == cycled("?", "a", None)
    assert feature(read(arff("{a,b}", cells)), "z") == cycled(None, "a", None)


@pytest.mark.parametrize(
    ("pattern", "cell", "iso"), [("yyyy", "2021", "2021-01-01"), ("'dd/MM/yyyy HH'", "'02/03/2021 00'", "2021-03-02")]
)
def test_an_arff_date_follows_its_pattern(read, pattern, cell, iso):
    text = arff(f"date {pattern}", cycled(cell, "?"))
    assert read(text).date_names == ["z"]
    assert feature(read(text, keep="z"), "z") == cycled(iso, None)


def test_a_per_cent_sign_starts_an_arff_comment_unless_it_ends_a_value(read):
    dataset = read(arff("{low,50%}", cycled("low", "50%")).replace("\n", "%checked, twice\n"))
    assert feature(dataset, "z") == cycled("low", "50%")
    assert dataset.target.tolist() == Y.tolist()


def test_a_nominal_arff_target_can_be_regressed(read):
    text = arff("{1,2,5}", cycled(1, 2, 5))
    assert read(text, target="z").classes == ["1", "2", "5"]
    assert read(text, target="z", task="regression").target.tolist() == cycled(1, 2, 5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (arff("{oak,elm}", KINDS), "'ash' on line 8 is not among the levels"),
        (arff("relational", KINDS), "Line 2 ('@attribute z relational') does not declare"),
        (arff("real", X) + "1,2\n", "Line 46 has 2 values, but 3 attributes"),
        (arff("real", X) + "{3 1}\n", "Line 46 ('{3 1}') is not a sparse row"),
        (arff("real", X) + "{0 1}, {5}\n", "no weight"),
        (arff("real", changed(X, 2, "abc")), "line 8 has 'abc'"),
        (arff("real", X).partition("@data")[0], "no @data line"),
        (arff("real", X).partition("@data")[0] + "@data\n", "no rows"),
    ],
    ids=range(8),
)
def test_faulty_arff(read, text, cause):
    assert cause in read.refusal(text)
