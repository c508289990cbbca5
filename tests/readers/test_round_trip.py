"""Seeded properties: a table written in many ways is read back the same, and damage never passes as a crash."""

import csv
import gzip
import io
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fairtrial.errors import UserError
from readers_support import bytes_of, feature, workbook_of

NAMES = ["size (m²)", "Größe", "a,b", "x;y", 'say "hi"', "it's", "% fat", "<b>", "$x$", "PM2.5", "price €", "a|b"]
WORDS = ["red", "dark blue", "grün", "a,b", "c;d", '5" nail', "l'eau", "None", "-", "50% off", "{x}", "C:\\tmp"]


def seeds(quick, total):
    later = [pytest.mark.slow]
    return pytest.mark.parametrize("seed", [pytest.param(seed, marks=later * (seed >= quick)) for seed in range(total)])


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_table(rng):
    """Columns by name, with None for a missing cell. The last is the target."""
    rows = int(rng.integers(30, 60)) if rng.random() < 0.85 else 260
    makers = [
        lambda: rng.normal(0, 10.0 ** rng.integers(-7, 7), rows),
        lambda: rng.uniform(-5000, 50_000, rows).round(2),
        lambda: rng.uniform(1, 999, rows).round(3),
        lambda: rng.integers(-3, 10 ** rng.integers(1, 8), rows).astype(float),
        lambda: rng.choice(rng.choice(WORDS, 4, replace=False), rows),
    ]
    table = {}
    for name in rng.choice(NAMES, rng.integers(1, 6), replace=False).tolist():
        gaps = rng.random(rows) < pick(rng, 0, 0.1)
        table[name] = [None if gap else cell for gap, cell in zip(gaps, pick(rng, *makers)().tolist(), strict=True)]
    return table | {"y": pick(rng, *makers[:2])().tolist()}


def is_words(cells):
    return any(isinstance(cell, str) for cell in cells)


def spelled(number, decimal, thousands):
    plain = f"{int(number):,}" if number.is_integer() else f"{number:,}"
    return plain.translate({ord(","): thousands, ord("."): decimal})


def laid_out(rng, rows, empty, can_have_empty_cells=True):
    """With titles, empty rows and empty columns."""
    if can_have_empty_cells:
        for _ in range(pick(rng, 0, 0, 1, 2)):
            position = rng.integers(len(rows[0]) + 1)
            rows = [[*row[:position], empty, *row[position:]] for row in rows]
    blank = [empty] * len(rows[0]) if can_have_empty_cells and rng.random() < 0.5 else []
    for _ in range(pick(rng, 0, 0, 3)):
        rows.insert(rng.integers(len(rows) + 1), blank)
    titles = pick(rng, [], [], [["Survey of 2024"]], [["Results, final"], ["Exported by the lab"], []])
    return [title + blank[len(title) :] for title in titles] + rows


def as_text(rng, table, header):
    delimiter, decimal = pick(rng, ",", ";", "\t", "|", " "), pick(rng, ".", ",")
    thousands = pick(rng, "", "", "," if decimal == "." else ".", "\xa0", "'")
    gap = pick(rng, "?", "NA", "N/A", "NaN", "null", "-999", *[""] * (delimiter != " "))
    rows = [
        [gap if cell is None else cell if isinstance(cell, str) else spelled(cell, decimal, thousands) for cell in row]
        for row in zip(*table.values(), strict=True)
    ]
    rows = [list(table)] * header + rows
    if delimiter != " " and rng.random() < 0.3:
        rows = [[f" {cell}  " for cell in row] for row in rows]
    stream = io.StringIO()
    quoting, line_end = pick(rng, csv.QUOTE_MINIMAL, csv.QUOTE_ALL), pick(rng, "\n", "\r\n", "\r")
    writer = csv.writer(stream, delimiter=delimiter, quoting=quoting, lineterminator=line_end)
    writer.writerows(laid_out(rng, rows, "", delimiter != " "))
    text = pick(rng, stream.getvalue(), stream.getvalue().removesuffix(line_end))
    content = text.encode(pick(rng, "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"))
    return pick(rng, content, content, gzip.compress(content, mtime=0)), decimal


def as_xlsx(rng, table, header=True):
    rows = [list(table)] * header + [list(row) for row in zip(*table.values(), strict=True)]
    # openpyxl would round a float to 16 digits, so such numbers are typed as text.
    rows = [[repr(c) if isinstance(c, float) and float(f"{c:.16g}") != c else c for c in row] for row in rows]
    return bytes_of(workbook_of(**pick(rng, {}, {"About": [["Notes on the data"]]}), Data=laid_out(rng, rows, None)))


def as_parquet(rng, table):
    stream = io.BytesIO()
    delta = {name: "DELTA_BYTE_ARRAY" for name, cells in table.items() if is_words(cells)}
    coding = pick(rng, {}, {"use_dictionary": False}, {"use_dictionary": False, "column_encoding": delta})
    pq.write_table(pa.table(table), stream, row_group_size=pick(rng, 17, 1000), **coding)
    return stream.getvalue()


def as_arff(rng, table):
    quote, comma, case = pick(rng, "'", '"'), pick(rng, ",", ", "), pick(rng, str.lower, str.upper)

    def written(cell):
        if isinstance(cell, str):
            return quote + re.sub(rf"[\\{quote}]", r"\\\g<0>", cell) + quote
        return "?" if cell is None else repr(cell)

    lines, zeros = ["% made up", f"{case('@relation')} test"], []
    for name, cells in table.items():
        levels = sorted(set(cells) - {None}, reverse=True) if is_words(cells) else None
        kind = "{" + comma.join(map(written, levels)) + "}" if levels else case(pick(rng, "real", "numeric"))
        lines.append(f"{case('@attribute')} {written(name)} {kind}")
        zeros.append(levels[0] if levels else 0)
    lines.append(case("@data"))
    for row in zip(*table.values(), strict=True):
        pairs = [f"{index} {written(cell)}" for index, cell in enumerate(row) if cell != zeros[index]]
        lines.append(pick(rng, comma.join(map(written, row)), "{" + comma.join(pairs) + "}"))
    return pick(rng, "\n", "\r\n").join(lines).encode()


def assert_same(dataset, table, header=True):
    names = list(table) if header else [str(number + 1) for number in range(len(table))]
    assert [*dataset.feature_names, dataset.target_name] == names
    assert [*(feature(dataset, name) for name in names[:-1]), dataset.target.tolist()] == list(table.values())
    assert dataset.task == "regression"


@seeds(50, 150)
def test_delimited_text(read, seed):
    rng = np.random.default_rng(seed)
    table, header = random_table(rng), rng.random() < 0.8
    content, decimal = as_text(rng, table, header)
    dataset = read(content, target=pick(rng, "y", " Y ") if header else len(table), missing=[-999])
    assert_same(dataset, table, header)
    assert_same(read(content, target=len(table), missing=[-999], decimal=decimal, header=header), table, header)


@seeds(8, 25)
@pytest.mark.parametrize("write", [as_xlsx, as_parquet, as_arff])
def test_other_formats(read, write, seed):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    assert_same(read(write(rng, table)), table)


@seeds(15, 40)
def test_one_stray_word_anywhere_among_numbers_is_refused(read, seed):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    name = pick(rng, *(name for name, cells in table.items() if not is_words(cells)))
    word = pick(rng, "oops", "12 kg", "<0.5", "1.2.3", "see note", "####", "1O")
    # A few words alone on the last row would be a footnote.
    full_rows = [index for index, row in enumerate(zip(*table.values(), strict=True)) if None not in row]
    table[name][pick(rng, full_rows[0], full_rows[-1], rng.choice(full_rows))] = word
    content, decimal = pick(rng, as_text(rng, table, True), (as_xlsx(rng, table), "."))
    message = read.refusal(content, decimal=decimal)
    assert f"Column '{name}' holds numbers" in message
    assert f"'{word}'" in message


@pytest.mark.parametrize("write", ["text", "xls", as_xlsx, as_parquet, as_arff])
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, write):
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(40):
        table = random_table(rng)
        if write == "xls":
            content = Path(__file__).with_name("fixtures").joinpath("orchard.xls").read_bytes()
        else:
            content = as_text(rng, table, True)[0] if write == "text" else write(rng, table)
        start = rng.integers(len(content))
        rest = content[start + rng.integers(20) :]
        try:
            read(content[:start] + pick(rng, b"", rest, rng.bytes(8) + rest, b'"' + rest, b"\n,{" + rest))
        except UserError:
            refused += 1
    assert refused >= 10
