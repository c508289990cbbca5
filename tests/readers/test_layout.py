"""Finding the table in a text file: encodings, delimiters, quotes, headers, titles and footers."""

import pytest

from readers_support import KINDS, ROWS, X, Y, assert_clean, changed, cycled, feature, notes_of, rows_of, text_of

CLEAN = text_of(rows_of())
BODY = text_of(rows_of()[1:])
TREES = text_of(rows_of(kind=KINDS))


@pytest.mark.parametrize(
    "text",
    [
        "sep=:\n" + CLEAN.replace(",", ":"),
        "# made by a logger\n# version 2\n" + CLEAN,
        "# x y\n" + BODY.replace(",", " "),
        CLEAN.replace(",", "    "),
        CLEAN.replace(",", "\xa0 "),
        CLEAN.replace(",", "\t").replace("\t", "\t\t", 3),
        CLEAN.replace("\n", "\r\r\n") + "\x1a",
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",,\n") + ",,,\n" * 5,
        "'x','y'\n" + BODY,
        '"x" , "y" \n' + BODY,
        "\u200bx,ｙ\n" + BODY,
    ],
    ids=range(12),
)
def test_dialects_need_no_warning(read, text):
    dataset = read(text)
    assert_clean(dataset)
    assert dataset.notes == []


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Tree survey\n" + CLEAN, "Skipped line 1 ('Tree survey')"),
        ("Station,Oslo\nYear,2020\n" + CLEAN, "Skipped lines 1, 2 ('Station')"),
        ("x,y\n(m),(kg)\n" + BODY, "Skipped line 2 ('(m)')"),
        ("x,y\n-,$\n" + BODY, "Skipped line 2 ('-')"),
        ("| x | y |\n|---|---|\n" + text_of([["", *row, ""] for row in rows_of()[1:]], "|"), "Skipped line 2"),
        (CLEAN.replace(f"\n{X[9]},", f"\nx,y\n{X[9]},"), "Skipped line 11 ('x'): the header again"),
        (CLEAN.replace(f"\n{X[9]},", f"\n# a pause\n{X[9]},"), "Skipped line 11 ('# a pause')"),
        (CLEAN + "\nSource: the forestry office\n", "Skipped line 43"),
        (CLEAN + "Total,1000\n", "Skipped line 42 ('Total')"),
        (CLEAN + "Mean,25\nStd dev,3\nMax,50\n", "Skipped lines 42, 43, 44"),
        (CLEAN + f"{X.sum():.1f},{Y.sum():.1f}\n", "Skipped line 42: it holds the sums"),
        (CLEAN + f",{Y.sum():.2f}\n", "Skipped line 42: it holds the sums"),
        (f"x,y\n{X.sum():.2f},{Y.sum():.2f}\n" + BODY, "Skipped line 2: it holds the sums"),
    ],
    ids=range(13),
)
def test_rows_that_are_not_data_are_skipped_and_named(read, text, note):
    dataset = read(text)
    assert_clean(dataset)
    assert note in notes_of(dataset)


def test_a_total_under_any_label_leaves_no_level_behind(read):
    dataset = read(TREES + f"All trees,{X.sum():.2f},{Y.sum():.2f}\n")
    assert dataset.levels[0] == ["ash", "elm", "oak"]
    assert dataset.rows == ROWS


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (TREES + "oak Total,300,400\noak,1,2\n", "has 'oak Total'. Such rows are read as data"),
        (TREES + "\noak,25.1,24.3\nelm,1,2\n", "From line 43 on, rows stand apart"),
        (TREES + "oak,1,2\nMax,3,4\n", ""),
    ],
    ids=["subtotal", "detached", "a name"],
)
def test_doubtful_rows_are_kept(read, text, note):
    dataset = read(text)
    assert dataset.rows == ROWS + 2
    assert note in notes_of(dataset)


@pytest.mark.parametrize("header", ["#,x,y\n", "order,x,y\n", ""])
def test_rows_that_start_with_a_hash_are_data(read, header):
    dataset = read(header + text_of(rows_of(order=[f"#{row}" for row in range(ROWS)])[1:]), target=3)
    assert dataset.target.tolist() == Y.tolist()


@pytest.mark.parametrize(
    ("rows", "names"),
    [
        ([[2019, 2020], *rows_of()[1:]], ["2019", "2020"]),
        ([[0, 1, 2], *rows_of(z=Y)[1:]], ["0", "1", "2"]),
        (rows_of()[1:], ["1", "2"]),
        ([["kind", "size"], *zip(KINDS, cycled("big", "small"), strict=True)], ["kind", "size"]),
        (list(zip(KINDS, cycled("big", "small"), strict=True)), ["1", "2"]),
        ([["", "Size", ""], *rows_of(kind=KINDS)], ["kind", "x", "y"]),
        ([["a", "a", "a.1"], *rows_of(z=Y)[1:]], ["a", "a.2", "a.1"]),
        ([["2", "", '"two\nlines"', "b"], *rows_of(w=X, z=Y)[1:]], ["2", "2.1", "two lines", "b"]),
    ],
    ids=range(8),
)
def test_column_names(read, rows, names):
    columns = [judged.column for judged in read.inspect(rows).columns]
    assert [column.name for column in columns] == names
    assert len(columns[0].values) == ROWS


@pytest.mark.parametrize(
    ("text", "cause", "option"),
    [
        ("7,y\n" + BODY, "unclear whether line 1 holds column names", {"header": True}),
        ("first measure,last measure\nleaf length,leaf weight\n" + BODY, "Give --header=2", {"header": 2}),
        (CLEAN.replace(",", ":"), "give --delimiter", {"delimiter": ":"}),
    ],
    ids=range(3),
)
def test_an_ambiguous_layout_names_the_option_that_settles_it(read, text, cause, option):
    assert cause in read.refusal(text, target=2)
    assert read(text, target=2, **option).target.tolist() == Y.tolist()


def test_a_given_header_line_may_have_units_below_it(read):
    assert_clean(read("a,b\n1,2\nx,y\n[m],[kg]\n" + BODY, header=3))
    assert "empty or past the end" in read.refusal(CLEAN, header=99)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (text_of(rows_of(kind=changed(KINDS, 5, "oak, red"))), "Line 7 has 4 fields, but the header has 3"),
        (text_of(rows_of(x=changed(X, 5, "")), " "), "Line 7 has 1 field, but the header has 2"),
        (text_of(rows_of(kind=changed(KINDS, 5, '"oak'))), "Line 7 ('\"oak,"),
        ("x,y\n" + text_of([[7 * row + 3, 25, row % 2] for row in range(ROWS)]), "Line 2 has 3 fields"),
        (CLEAN + "#" * 5000 + "\0\n1,2\n", "Line 42 has a zero byte"),
    ],
    ids=["long", "short", "open quote", "unquoted decimal commas", "zero byte"],
)
def test_broken_lines_are_refused(read, text, cause):
    assert cause in read.refusal(text)


def test_two_stray_quotes_that_swallow_rows_are_reported(read):
    dataset = read(rows_of(kind=changed(changed(KINDS, 5, '"'), 8, '"')))
    assert "from line 7 to line 10" in notes_of(dataset)


def test_omitted_last_cells_are_missing(read):
    dataset = read("y,x\n" + text_of(changed(list(zip(Y, X, strict=True)), 3, [Y[3]])))
    assert feature(dataset, "x") == changed(X.tolist(), 3, None)
    assert "Too few fields on line 5" in notes_of(dataset)


def test_the_row_labels_of_r(read):
    dataset = read('"x" "y"\n' + text_of(rows_of(label=[f'"{3 * row + 2}"' for row in range(ROWS)])[1:], " "))
    assert_clean(dataset)
    assert "row label" in notes_of(dataset)


def test_quotes_escaped_with_a_backslash(read):
    assert feature(read(rows_of(part=cycled(r'"5\" nail"', "bolt"))), "part") == cycled('5" nail', "bolt")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-32"])
def test_a_header_that_starts_like_a_bitmap_and_a_late_accent(read, encoding):
    header, *rows = rows_of(BMI=X, city=KINDS)
    dataset = read(text_of([header, *rows * 400, [1, "Málaga", 1, 1]]).encode(encoding))
    assert feature(dataset, "city")[-1] == "Málaga"


def test_other_encodings(read):
    content = text_of(rows_of(city=cycled("Łódź", "Oslo"))).encode("cp1250")
    assert "give --encoding" in notes_of(read(content))
    assert feature(read(content, encoding="cp1250"), "city") == cycled("Łódź", "Oslo")
    damaged = text_of(rows_of(city=cycled("Łódź", "Oslo"))).encode() + b"\xff,1,2\n"
    assert "Line 42 has a byte (0xff) that is not utf-8" in read.refusal(damaged)


def test_a_table_that_ends_where_excel_does(read):
    assert "Excel cuts off" in notes_of(read("\n" * (65_535 - ROWS) + CLEAN))
