"""The columns that `time`, `fold` and `weight` name, and columns of dates."""

import io
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from fairtrial.config.table_options import TableOptions
from fairtrial.tables.dataset import Dataset
from readers_support import (
    KINDS,
    ROWS,
    X,
    Y,
    assert_clean,
    changed,
    cycled,
    dates_of,
    notes_of,
    rows_of,
    text_of,
    workbook_of,
)

DAYS = [datetime(2023, 12, 20) + timedelta(days=row) for row in range(ROWS)]
MOMENTS = [day + timedelta(hours=row % 24, minutes=5) for row, day in enumerate(DAYS)]
MONTHS = [datetime(1998 + row // 12, row % 12 + 1, 1) for row in range(ROWS)]
ISO = [f"{day:%Y-%m-%d}" for day in DAYS]
UNSETTLED = cycled("01/02/2024", "03/02/2024")


def seconds(moments):
    return [moment.replace(tzinfo=UTC).timestamp() for moment in moments]


@pytest.mark.parametrize(
    ("moments", "form"),
    [
        *[(DAYS, form) for form in ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y年%m月%d日", "%d/%m/%Y")],
        *[(DAYS, form) for form in ("%m/%d/%Y", "%-m/%-d/%y", "%d.%m.%Y", "%d.%m.%y", "%d-%m-%Y", "%d %B %Y")],
        *[(DAYS, form) for form in ("%d-%b-%y", "%b %-d, %Y", "%A, %B %d, %Y", "%d%b%Y", "%d%b%y", "%a %d/%m/%Y")],
        *[(MOMENTS, form) for form in ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M:%S", "%d/%m/%y %H:%M")],
        *[(MOMENTS, form) for form in ("%-m/%-d/%Y %-I:%M %p", "%Y-%m-%d %H:%M:%S UTC", "%d %b %Y %H:%M")],
        *[(MONTHS, form) for form in ("%Y-%m", "%Y/%m", "%m/%Y", "%B %Y", "%b-%y")],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ways_of_writing_a_time(read, moments, form):
    dataset = read(text_of(rows_of(when=[moment.strftime(form) for moment in moments]), ";"), time="When")
    assert_clean(dataset)
    assert dataset.times.tolist() == dates_of(dataset)[:, 0].tolist() == seconds(moments)
    assert (dataset.times_are_dates, dataset.time_name, dataset.date_names) == (True, "when", ["when"])
    assert ("years of two digits" in notes_of(dataset)) == ("%y" in form)


@pytest.mark.parametrize(
    ("name", "cells", "moments"),
    [
        ("t", ["2024-03-01T01:00+01:00", "2024-03-01T19:00-05:00"], [datetime(2024, 3, 1), datetime(2024, 3, 2)]),
        ("t", ["2024-03-01 02:00 GMT+2", "2024-03-01 19:00 UTC-5"], [datetime(2024, 3, 1), datetime(2024, 3, 2)]),
        ("t", ["3. März 2024", "1. Okt. 2024"], [datetime(2024, 3, 3), datetime(2024, 10, 1)]),
        ("t", ["2024Q1", "2024-Q4"], [datetime(2024, 1, 1), datetime(2024, 10, 1)]),
        ("date", [45_292, 45_293.5], [datetime(2024, 1, 1), datetime(2024, 1, 2, 12)]),
        ("timestamp", [1_704_067_200, 1_704_067_260], [datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 1)]),
    ],
)
def test_offsets_other_languages_and_counts_of_time(read, name, cells, moments):
    assert read(rows_of(**{name: cycled(*cells)}), time=name).times.tolist() == cycled(*seconds(moments))


def test_the_dates_of_workbooks_and_parquet(read):
    stream = io.BytesIO()
    pd.DataFrame({"t": pd.to_datetime(MOMENTS, utc=True).tz_convert("Asia/Tokyo"), "x": X, "y": Y}).to_parquet(stream)
    for table in (workbook_of(Data=rows_of(t=MOMENTS)), stream.getvalue()):
        assert read(table, time="t").times.tolist() == seconds(MOMENTS)


def test_numbers_are_times_as_they_stand(read):
    dataset = read(rows_of(year=cycled(2021, 2019, 2020)), time="year")
    assert_clean(dataset)
    assert (dataset.times.tolist(), dataset.times_are_dates, dataset.date_names) == (
        cycled(2021, 2019, 2020),
        False,
        [],
    )


def test_an_unsettled_order_is_refused_until_it_is_given(read):
    rows = rows_of(t=UNSETTLED)
    assert "'01/02/2024' on line 2" in (message := read.refusal(rows, time="t"))
    assert "--day-first=true" in message
    assert read(rows, time="t", day_first=True).times[:1].tolist() == seconds([datetime(2024, 2, 1)])
    assert read(rows, time="t", day_first=False).times[:1].tolist() == seconds([datetime(2024, 1, 2)])


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (changed(ISO, 3, ""), {"time": "c"}, "is empty on line 5"),
        (changed(ISO, 3, "NA"), {"time": "c"}, "'NA' on line 5"),
        (changed(ISO, 3, "today"), {"time": "c"}, "'today' on line 5"),
        (changed(ISO, 3, "2024-02-30"), {"time": "c"}, "'2024-02-30' on line 5"),
        (changed(ISO, 3, "2024-13-01"), {"time": "c"}, "'2024-13-01' on line 5"),
        (changed([f"{day:%Y%m%d}" for day in DAYS], 3, 20241301), {"time": "c"}, "'20241301' on line 5"),
        (cycled("13/01/2024", "01/14/2024"), {"time": "c"}, "month first in '01/14/2024' on line 3"),
        (cycled("01/02/2024", "01/14/2024"), {"time": "c", "day_first": True}, "line 3, which is no date with"),
        (cycled("3-Mar", "4-Mar"), {"time": "c"}, "'3-Mar' on line 2"),
        (cycled("10:30", "11:30"), {"time": "c"}, "a date as well"),
        ([f"{day:%d%m%Y}" for day in DAYS], {"time": "c"}, "its year first"),
        ([f"{month:%m.%Y}" for month in MONTHS], {"time": "c"}, "its year first"),
        (cycled(2024), {"time": "c"}, "one value only"),
        (changed(KINDS, 3, ""), {"fold": "c"}, "is empty on line 5"),
        (cycled(1), {"fold": "c"}, "two folds"),
        (changed(Y, 3, ""), {"weight": "c"}, "is empty on line 5"),
        (changed(Y, 3, -1), {"weight": "c"}, "'-1' on line 5"),
        (changed(Y, 3, "inf"), {"weight": "c"}, "'inf' on line 5"),
        (changed(Y, 3, "high"), {"weight": "c", "drop": "c"}, "line 5 has 'high'"),
        (cycled(1, "high", "low"), {"weight": "c"}, "'high' on line 3"),
        (cycled(0), {"weight": "c"}, "is 0 in every row"),
        (Y, {"weight": "y"}, "is the target"),
        (Y, {"weight": "c", "time": "c"}, "is the time, so it cannot also be given as --weight"),
        (ISO, {"time": "c", "keep": "c"}, "cannot also be given as --keep"),
        (ISO, {"time": "d"}, "no column 'd' for --time"),
    ],
)
def test_refusals(read, cells, options, cause):
    assert cause in read.refusal(rows_of(c=cells), **options)


@pytest.mark.parametrize(("first", "second"), [("test", "time"), ("test", "fold"), ("time", "fold")])
def test_one_option_at_most_chooses_the_test_rows(first, second):
    with pytest.raises(ValidationError, match=f"`{first}` and `{second}` cannot be combined"):
        TableOptions(**{first: "a", second: "b"})


@pytest.mark.parametrize(
    ("cells", "names"), [((10, 2, "2.0", -1), ["-1", "2", "10"]), (("c", "b", "b", "a"), ["a", "b", "c"])]
)
def test_folds_are_coded_in_order(read, cells, names):
    dataset = read(rows_of(k=cycled(*cells), w=cycled(0, 2.5)), fold="k", weight="w")
    assert_clean(dataset)
    assert (dataset.folds.tolist(), dataset.fold_names) == (cycled(2, 1, 1, 0), names)
    assert dataset.weights.tolist() == cycled(0, 2.5)


def test_rows_with_no_target_need_no_time_or_weight_and_leave_gaps(read, tmp_path):
    rows = rows_of(t=changed(ISO, 1, "soon"), w=changed(X, 1, ""), y=changed(Y, 1, ""))
    read(rows, time="t", weight="w").save(tmp_path / "stored")
    dataset = Dataset.load(tmp_path / "stored")
    assert dataset.source_rows.tolist() == [0, *range(2, ROWS)]
    assert dataset.times.tolist() == seconds([DAYS[0], *DAYS[2:]])
    assert dataset.weights.tolist() == [X[0], *X[2:]]


def test_dates_are_offered_unless_they_are_dropped_or_kept(read):
    rows = rows_of(a=changed(ISO, 0, ""), kept=ISO, dropped=ISO, x=X, unsure=UNSETTLED, clock=cycled("0:30", "1:00"))
    dataset = read(rows, keep="kept", drop="dropped")
    assert (dataset.feature_names, dataset.date_names) == (["kept", "x"], ["a", "unsure", "clock"])
    assert list(dataset.table) == ["a", "kept", "x", "unsure", "clock"]
    expected = [changed(seconds(DAYS), 0, np.nan), cycled(np.nan), cycled(1800, 3600)]
    np.testing.assert_array_equal(dates_of(dataset).T, expected)
    assert list(dataset.date_faults) == ["unsure"]
    assert "--day-first" in dataset.date_faults["unsure"]
    assert read(rows, day_first=True).date_faults == {}
    assert "a" not in read(rows_of(a=ISO), time="a", drop="a").date_names
