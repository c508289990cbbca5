"""From cells to numbers, categories and missing values."""

from datetime import UTC, datetime

import numpy as np
import pytest

from readers_support import KINDS, ROWS, X, changed, cycled, feature, notes_of, rows_of, text_of

WHOLE = cycled(3, 8, 5, 1)


def alone(cells, delimiter):
    """A table in which nothing else shows the decimal mark."""
    return text_of(rows_of(x=cells, y=WHOLE), delimiter)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[(cell, 1234567.5) for cell in ("1,234,567.5", "1.234.567,5", "1 234 567,5", "1'234'567.5", "12,34,567.5")],
        *[(cell, -12.5) for cell in ("−12.5", "12.5-", "(12.5)", "-$12.50", "$-12.50", "-12,5 €", "-1,25E+01")],
        *[(cell, 0.5) for cell in (".5", ",5", "+0.5", "50%", "50,0 %", "０.５", '="0.5"', "'0.5")],
    ],
)
def test_spellings_of_a_number(read, cell, value):
    assert feature(read(alone(cycled(cell, 0), "\t")), "x") == cycled(value, 0)


@pytest.mark.parametrize(
    ("cell", "delimiter"), [("1,234", ";"), ("1.234", ";"), ("1,234", "\t"), ("1.230", "\t"), ("1.230", ",")]
)
def test_an_ambiguous_number_is_refused_until_the_mark_is_given(read, cell, delimiter):
    text = alone(cycled(cell, 950), delimiter)
    assert "Give --decimal=point for the first, or --decimal=comma" in read.refusal(text)
    readings = {mark: feature(read(text, decimal=mark), "x")[0] for mark in ".,"}
    assert readings.pop(cell[1]) == float(cell.replace(",", "."))
    assert readings.popitem()[1] == float(cell[0] + cell[2:])


@pytest.mark.parametrize(("other", "value"), [("2,5", 1.234), ("2.5", 1234)])
def test_other_columns_settle_the_mark(read, other, value):
    text = text_of(rows_of(x=cycled("1,234", 7), y=cycled(other, 1, 4)), ";")
    assert feature(read(text), "x") == cycled(value, 7)


def test_quoted_thousands_between_commas_come_with_a_warning(read):
    dataset = read(alone(cycled('"1,234"', 7), ","))
    assert feature(dataset, "x") == cycled(1234, 7)
    assert "--decimal=comma" in notes_of(dataset)


@pytest.mark.parametrize("copies", [1, 8])
@pytest.mark.parametrize("digits", [2, 3])
def test_one_wrong_mark_does_not_rescale_a_column(read, digits, copies):
    header, *rows = rows_of(x=[f"{value:.{digits}f}" for value in X])
    text = text_of([header, *changed(rows * copies, 5, ["12,34", 1.5])], ";")
    assert "has '12,34' on line 7" in read.refusal(text)


def test_a_given_mark_that_does_not_fit_names_a_cell_that_shows_it(read):
    header, *rows = rows_of(x=changed(X, 0, 7))
    assert f"'{X[1]}' on line 3" in read.refusal([header, *rows * 8], decimal="comma")


@pytest.mark.parametrize("cells", [cycled("5%", "0.07"), cycled("$5", "€7")])
def test_mixed_units_are_refused(read, cells):
    assert "mixes units" in read.refusal(rows_of(x=cells))


@pytest.mark.parametrize("gap", ["", "?", "NA", "N/A", "n/a", "NaN", "NULL", "#N/A", "\\N"])
def test_gaps_among_numbers_and_words(read, gap):
    dataset = read(rows_of(kind=changed(KINDS, 3, gap), x=changed(X, 0, gap)))
    assert feature(dataset, "kind") == changed(KINDS, 3, None)
    assert feature(dataset, "x") == changed(X, 0, None)
    assert dataset.notes == []


@pytest.mark.parametrize("gap", ["-", ".", "None", "missing", "inf", "-Infinity", "1e999", "#DIV/0!"])
def test_less_certain_gaps_are_reported(read, gap):
    dataset = read(rows_of(x=changed(X, 3, gap)))
    assert feature(dataset, "x") == changed(X, 3, None)
    assert f"has '{gap}' in 1 cell, counted as missing" in notes_of(dataset)


@pytest.mark.parametrize("unit", [" kg", "cm", " °C", " EUR"])
def test_numbers_with_one_unit_are_numbers(read, unit):
    assert feature(read(rows_of(x=changed([f"{each}{unit}" for each in X], 3, ""))), "x") == changed(X, 3, None)


def test_subtotals_are_skipped_if_they_add_up(read):
    header, *rows = rows_of(kind=cycled("oak", "elm"))
    totals = [["North total", X[:20].sum(), ""], ["South total", X[20:39].sum(), 7]]
    assert feature(read([header, *rows[:20], totals[0], *rows[20:39], totals[1], rows[39]]), "x") == X.tolist()
    assert read([header, *rows[:20], ["Total", 3, 4], *rows[20:]]).rows == ROWS + 1


@pytest.mark.parametrize(
    ("pattern", "form"),
    [
        ("d/M/yyyy", "{0.day}/{0.month}/{0.year}"),
        ("M/d/yy h:mm a", "{0.month}/{0.day}/24 12:00 AM"),
        ("EEE, d MMMM yyyy", "{0:%a, %d %B %Y}"),
        ("ddMMyyyy", "{0:%d%m%Y}"),
        ("yyyy-dd-MM'T'HH:mm:ss.SSSZ", "{0:%Y-%d-%m}T02:00:00.000+0200"),
    ],
)
def test_dates_in_arff_follow_their_pattern(read, pattern, form):
    days = [datetime(2024, 1 + row // 10, 1 + row % 10, tzinfo=UTC) for row in range(ROWS)]
    header = f'@relation r\n@attribute day date "{pattern}"\n@attribute x real\n@attribute y real\n@data\n'
    rows = "".join(f"'{form.format(day)}',{x},{x * 2}\n" for day, x in zip(days, X, strict=True))
    assert read(header + rows, time="day").times.tolist() == [day.timestamp() for day in days]


def test_each_remedy_for_a_stray_word_works(read):
    rows = rows_of(z=changed(WHOLE, 6, "lost"))
    message = read.refusal(rows)
    assert all(part in message for part in ("line 8", "--missing=lost", "--categorical=z", "--drop=z"))
    assert feature(read(rows, missing="lost"), "z") == changed(WHOLE, 6, None)
    assert read(rows, categorical="z").levels[0] == ["1", "3", "5", "8", "lost"]
    assert read(rows, drop="z").feature_names == ["x"]


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (cycled(2, 3, 4, "5more"), "mixes numbers with text, such as '5more'"),
        (cycled(2, "unknown", "unknown", 3, "unknown"), "mixes numbers with text"),
        (cycled("Yes", "yes", "no"), "has both 'Yes' and 'yes'"),
        ([f"{row % 12} {'kg' if row % 2 else 'g'}" for row in range(ROWS)], "has units"),
        (cycled("DE", "NA", "FR"), "'NA' counts as missing"),
        (cycled("01067", "10115", "80331"), "leading zeros"),
        (cycled("5%", "7.5%"), "5% is 0.05"),
        (["north", *[""] * 19, "south", *[""] * 19], "'as above'"),
    ],
)
def test_columns_that_may_not_mean_what_they_say(read, cells, note):
    assert note in notes_of(read(rows_of(z=cells)))


def test_spellings_that_look_alike_are_one_category(read):
    cities = cycled("São Paulo", "Sa\u0303o Paulo", "São\xa0Paulo", "São  Paulo", "Oslo")
    dataset = read(rows_of(city=cities, flag=cycled("TRUE", "True", "false")))
    assert dataset.levels[:2] == [["Oslo", "São Paulo"], ["false", "true"]]


def test_numbers_as_categories_keep_their_order_and_long_codes_stay_apart(read):
    long = [2**60, 2**60 + 1]
    dataset = read(rows_of(a=cycled(10, 9, "9.0"), b=cycled(*long)), categorical="a,b")
    assert dataset.levels[:2] == [["9", "10"], [str(code) for code in long]]


def test_floats_of_any_size_are_read_exactly(read):
    values = np.random.default_rng(0).integers(0, 2**64, 2000, dtype=np.uint64).view(np.float64)
    values = values[np.isfinite(values)].tolist()
    text = text_of([["x", "y"], *([repr(value), row % 2] for row, value in enumerate(values))], ";")
    assert feature(read(text), "x") == values
    assert feature(read(text.replace(".", ",")), "x") == values
