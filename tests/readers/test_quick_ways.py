"""Seeded properties: each short cut of the reader gives just what the general way gives."""

import numpy as np
import pyarrow as pa
import pytest

from fairtrial.errors import UserError
from fairtrial.tables.formats import delimited, files
from fairtrial.tables.formats.delimited import cut_if_regular
from fairtrial.tables.formats.grid import PADDING, bounds_of, is_among, may_contain, trimmed, with_nulls
from fairtrial.tables.formats.spelling import FULL_WIDTH, tidy
from fairtrial.tables.reading import dates
from fairtrial.tables.reading.columns import Column, categories
from fairtrial.tables.reading.numbers import ALWAYS_MISSING, Readings, parse_numbers, proven_marks, read_both_ways

PLAIN = ["1", "-2.5", "a", "é", "", "b c", " 3 ", "NA", "\xa0x", "１２", "\ufeffz", "\x0b", "\u2028", '5"', "\\", "#"]
QUOTED = ['"a"', '""', '"a,;|\tb"', '"a""b"', '" a "', '""""']
IRREGULAR = ['"', '"a"b', '"a" ', ' "a,;|\tb"', '"a\nb"', '"a\\"b"', "\n", "\n \n", ",;|\t", '\ufeff"a,;|\tb"']


def drawn(rng, choices, count):
    return [choices[index] for index in rng.integers(len(choices), size=count)]


def random_text(rng):
    delimiter, width = drawn(rng, ",;|\t", 1)[0], rng.integers(1, 5)
    cells = drawn(rng, PLAIN + QUOTED * rng.integers(4), width * rng.integers(1, 9))
    if rng.random() < 0.4:
        cells[rng.integers(len(cells))] = drawn(rng, IRREGULAR, 1)[0]
    rows = [delimiter.join(cells[start : start + width]) for start in range(0, len(cells), width)]
    text = "".join(map(str.__add__, rows, drawn(rng, ["\n"] * 6 + ["\n\n"], len(rows))))
    text = drawn(rng, ["", "", "\n", "# note\n", f"sep={delimiter}\n"], 1)[0] + text[: -rng.integers(2) or None]
    return (text.replace('"', "'") if rng.random() < 0.2 else text), drawn(rng, [delimiter, delimiter, None], 1)[0]


def outcome(text, delimiter):
    try:
        grid = delimited.read_delimited(text, delimiter)
    except UserError as error:
        return str(error)
    return grid.texts(0, len(grid.lines)), grid.lines.tolist(), grid.widths.tolist(), grid.form, grid.notes


def test_arrow_gives_the_cells_lines_and_errors_of_the_csv_module(monkeypatch):
    rng, cuts = np.random.default_rng(0), []
    monkeypatch.setattr(delimited, "CHARACTERS_PER_COLUMN", 0)

    def recorded(*arguments):
        cuts.append(cut_if_regular(*arguments))
        return cuts[-1]

    for _ in range(400):
        text, delimiter = random_text(rng)
        monkeypatch.setattr(delimited, "CHARACTERS_PER_PIECE", drawn(rng, [0, 10, 1000], 1)[0])
        monkeypatch.setattr(delimited, "cut_if_regular", recorded)
        quick = outcome(text, delimiter)
        monkeypatch.setattr(delimited, "cut_if_regular", lambda *_: None)
        assert quick == outcome(text, delimiter), text
    assert 60 < cuts.count(None) < len(cuts) - 150


@pytest.mark.parametrize(
    "text",
    ["a,b\n1,2\n", "a,b\n1,2", '"a","b"\n"x, ""y""",\n', "\na;b\n\n1,5;é\n\n", "'a'\t'b'\n1\t2\n", "a|b\n1| 2\n"],
)
def test_clean_text_never_reaches_the_csv_module(monkeypatch, text):
    monkeypatch.delattr(delimited, "parse")
    assert delimited.read_delimited(text, None).widths.tolist() == [2, 2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_sample_tells_the_encoding_wherever_the_accents_start(encoding):
    for plain in (40, files.SAMPLE_BYTES - 1, files.SAMPLE_BYTES, 2 * files.DETECTED_BYTES + 1):
        for accents in (1, files.DETECTED_BYTES // 4):
            text = "1" * plain + "é,5 €\n" * accents
            assert files.decode(text.encode(encoding), None)[0] == text


def test_looking_at_bytes_agrees_with_looking_at_each_cell():
    rng = np.random.default_rng(0)
    for _ in range(300):
        cells = drawn(rng, [*PLAIN, "?", "-999", "e\u0301", "a  b", "\x1f", "Z", "😀"], rng.integers(5))
        text = pa.array(["# ", *cells, "# "])[1:-1]
        assert trimmed(text).to_pylist() == [cell.translate(FULL_WIDTH).strip(PADDING) for cell in cells]
        assert is_among(text, {*ALWAYS_MISSING, "-999"}).tolist() == [c in {*ALWAYS_MISSING, "-999"} for c in cells]
        assert may_contain(text, b"#", "é".encode()) == bool({"#", "é"} & set(cells))
        gaps = is_among(text, {"NA"})
        assert with_nulls(text, gaps).to_pylist() == [None if cell == "NA" else cell for cell in cells]
        column = categories("x", text, [])
        assert column.levels == sorted(set(map(tidy, cells)))
        assert [column.levels[int(code)] for code in column.values] == list(map(tidy, cells))


def test_no_column_is_a_slice_which_older_arrows_would_garble():
    (column,) = delimited.read_delimited("name\na\nbc\n", ",").take(slice(1, None)).columns
    assert (column.text.to_pylist(), bounds_of(column.text).tolist()) == (["a", "bc"], [0, 1, 3])


def test_a_column_has_the_numbers_that_its_cells_have_alone():
    spellings = [
        "1",
        "-0.5",
        "0,5",
        "1.234",
        "1,234",
        "1.234,5",
        "1,234.5",
        "1.234.567",
        "1e3",
        "5%",
        "1 000",
        "a",
        None,
    ]
    alone = {mark: {cell: parse_numbers(pa.array([cell], pa.string()), mark)[0] for cell in spellings} for mark in ".,"}
    rng = np.random.default_rng(0)
    for _ in range(200):
        cells = drawn(rng, spellings, rng.integers(1, 4))
        quick = read_both_ways(pa.array(["0,5", *cells], pa.string())[1:], None)
        general = Readings({mark: np.array([alone[mark][cell] for cell in cells]) for mark in ".,"}.get)
        assert proven_marks(quick) == proven_marks(general)
        for part in (Readings.is_number, lambda each: [each.point, each.comma]):
            np.testing.assert_array_equal(part(quick), part(general))


def test_plain_iso_dates_are_read_as_any_others(monkeypatch):
    rng = np.random.default_rng(0)
    parts = [
        ["2024", "1599", "1900", "2300"],
        ["-01", "-02", "-12", "-13", "-00", "-1"],
        ["-01", "-30", "-39", "-00", "-40"],
        ["", "", " 09:30", "T23:59:59", "T25:00:00", " 09:30:00.25", " 9:30"],
        ["", "", "", "Z", "+01:00", " GMT+2"],
    ]
    levels = sorted({"".join(drawn(rng, choices, 1)[0] for choices in parts) for _ in range(400)} | {"13/01/2024"})
    column = Column("when", np.arange(len(levels), dtype=float), levels)
    quick = dates.both_orders(column)
    monkeypatch.setattr(dates, "PLAIN_ISO", "^$")
    np.testing.assert_array_equal(quick, dates.both_orders(column))
    assert np.isfinite(quick[0]).sum() > 20
