"""Recognising dates and times, and reading them as seconds since 1970."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from fairtrial.tables.features import typed_dates
from fairtrial.tables.formats.grid import Grid, as_numpy
from fairtrial.tables.reading.columns import Column
from fairtrial.wording import quoted

MONTH_CODE = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
MONTH = rf"{MONTH_CODE}[a-z]{{0,6}}\.?"
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
DAY = r"[0-3]?\d(?:st|nd|rd|th|\.)?"
YEAR = r"(?:1[6-9]|2[01])\d\d"
TIME = (
    r"\d{1,2}[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)? ?(?:z|utc|gmt|[a-z]{1,2}[sd]?t|[+-]\d\d(?::?\d\d)?)?"
)
CALENDAR_DAY = "|".join(
    [
        rf"{YEAR}[-/.][01]?\d[-/.][0-3]?\d",
        rf"[0-3]?\d[-/.] ?[0-3]?\d[-/.] ?(?:{YEAR}|\d\d)",
        rf"{DAY}[-/ ]?{MONTH}[-/, ]*(?:{YEAR}|\d\d)",
        rf"{MONTH}[-/ ]{DAY}[-/, ]+(?:{YEAR}|\d\d)",
        rf"{YEAR}[-/ ]{MONTH}[-/ ]{DAY}",
        rf"{YEAR}年\d\d?月\d\d?日",
    ]
)
CALENDAR_MONTH = rf"{YEAR}[-/][01]\d|[01]?\d/{YEAR}|{MONTH}[- ]{YEAR}|{MONTH_CODE}-\d\d|\d\d?-{MONTH_CODE}"
CLOCK = rf"(?=\d+:\d\d|\d\d\.\d\d\.\d\d){TIME}"
DATE = re.compile(rf"{WEEKDAY}(?:{CALENDAR_DAY})(?:(?:t|,? +){TIME})?|{CALENDAR_MONTH}|{CLOCK}", re.IGNORECASE)
# The usual dates, which need no respelling. Arrow finds them all at once.
PLAIN_ISO = rf"^{YEAR}-(0\d|1[0-2])-[0-3]\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?)?$"
NO_MONTH = re.compile(r"$|\d{4}[-/.](1[3-9]|[2-9]\d)")  # pandas would take 2024-31-01 for the last of January
OFFSET = r"(?i)(:\d\d([.,]\d+)?|t\d+) ?([ap]\.?m\.? ?)?(z|utc|gmt|(utc|gmt)?[-+]\d\d?(:?\d\d)?)$"
VALUES_JUDGED = 500

SECONDS_A_DAY = 86_400
EPOCH = pd.Timestamp("1970-01-01", tz="UTC")
# The usual range of each count of time, its value in 1970, and its unit in seconds: Excel's days, and Unix time.
TIME_COUNTS = [(20_000, 60_000, 25_569, SECONDS_A_DAY), (3e8, 3e9, 0, 1), (3e11, 3e12, 0, 0.001)]
YEAR_LAST = re.compile(rf"^{WEEKDAY}(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{{4}})", re.IGNORECASE)
SHORT_YEAR = re.compile(
    rf"^({WEEKDAY}(?:\d\d?[-/.] ?\d\d?[-/.] ?|{DAY}[-/ ]?{MONTH}[-/, ]*|{MONTH}[-/ ]{DAY}[-/, ]+|{MONTH_CODE}-))"
    r"(\d\d)(?![-/:\d])",
    re.IGNORECASE,
)
FIRST_SHORT_YEAR = 69  # 69 is 1969 and 68 is 2068, as in strptime
QUARTER = re.compile(rf"({YEAR})[- ]?q([1-4])", re.IGNORECASE)
JAPANESE = str.maketrans("年月", "--", "日")
GERMAN_MONTHS = {"mär": "mar", "mai": "may", "okt": "oct", "dez": "dec"}
MONTH_WORD = re.compile(rf"({MONTH_CODE})[a-z]*\.?", re.IGNORECASE)


@dataclass
class Dates:
    seconds: np.ndarray  # since 1970, in UTC; NaN where a cell is missing or is no date
    day_first: bool | None = None  # None if nothing shows the order
    fault: str | None = None  # why the column cannot be read; then `seconds` is all NaN
    zoned: np.ndarray | None = None  # which cells say their zone or offset; None for counts, which could be either

    def span(self) -> tuple[str, str]:
        return iso_text(np.nanmin(self.seconds)), iso_text(np.nanmax(self.seconds))


def looks_like_date(text: str) -> bool:
    return bool(DATE.fullmatch(text))


def are_dates(levels: list[str]) -> bool:
    sample = levels[:: len(levels) // VALUES_JUDGED + 1]
    return sum(map(looks_like_date, sample)) >= 0.8 * len(sample)


def compact_days(numbers: np.ndarray) -> np.ndarray:
    """Which are days written as 20240131."""
    days = (numbers >= 1900_00_00) & (numbers < 2100_00_00)
    if days.any():
        days[days] = np.isin(numbers[days] // 100 % 100, range(1, 13)) & np.isin(numbers[days] % 100, range(1, 32))
    return days


def iso_text(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).removesuffix("T00:00:00")


def read_dates(
    column: Column, rows: np.ndarray, grid: Grid, day_first: bool | None, usual_order: bool | None = None
) -> Dates:
    """`day_first` overrules the column's cells, and `usual_order` yields to them. Only `rows` can be at fault."""

    def at(cells: np.ndarray) -> str:
        row = int(cells.argmax())
        return f"{quoted(grid.cell(column.name, row))} on {grid.place(row)}"

    def fault(text: str) -> Dates:
        return Dates(np.full(len(rows), np.nan), fault=f"Column {quoted(column.name)} has {text}")

    if column.is_time:
        return Dates(column.values, zoned=np.full(len(rows), zone_of(column.dtype) is not None))
    by_day, by_month, date_like = both_orders(column)
    needs_day, needs_month = np.isnan(by_month) & ~np.isnan(by_day), np.isnan(by_day) & ~np.isnan(by_month)
    if needs_day.any() and needs_month.any():
        return fault(f"the day first in {at(needs_day)}, but the month first in {at(needs_month)}. Write them alike.")
    if day_first is None:
        day_first = bool(needs_day.any()) if (needs_day | needs_month).any() else usual_order
    if day_first is None and (ambiguous := rows & (np.abs(by_day - by_month) > 0)).any():
        return fault(
            f"{at(ambiguous)}, and no date in it shows whether the day or the month comes first. "
            "Give --day-first=true or --day-first=false (in a config, `day_first`)."
        )
    seconds = by_day if day_first else by_month
    if (contrary := rows & (needs_month if day_first else needs_day)).any():
        return fault(f"{at(contrary)}, which is no date with --day-first={str(day_first).lower()}.")
    if (unread := rows & date_like & np.isnan(seconds)).any():
        return fault(f"{at(unread)}, which cannot be read as a date. Write it as in 2024-01-31.")
    if column.levels is None:
        return Dates(seconds, day_first)
    zoned = as_numpy(pc.match_substring_regex(pa.array([*column.levels, ""], pa.string()), OFFSET))
    return Dates(seconds, day_first, zoned=zoned[np.fmin(column.values, len(column.levels)).astype(int)])


def zone_of(dtype: str) -> Any:
    with suppress(TypeError):
        return pd.DatetimeTZDtype.construct_from_string(dtype).tz
    return None


def date_mark(column: Column) -> str:
    """What parts day and month, in dates that end in the year."""
    marks = (re.match(r"\d\d?([-/.])", level) for level in (column.levels or [])[:VALUES_JUDGED])
    return next((mark[1] for mark in marks if mark), "")


def as_in_training(dates: Dates, name: str, zoned: list[bool], zone: Any) -> Dates:
    """Times with no zone, in either table, are on the clock of `zone`. `zoned` has what training's cells were."""
    if dates.zoned is None or not (odd := ~np.isnan(dates.seconds) & ~np.isin(dates.zoned, zoned)).any():
        return dates
    seconds = dates.seconds.copy()
    if zone is None:
        theirs, ours = ("no zone", "have one") if True in zoned else ("a zone", "have none")
        fault = (
            f"has times with {theirs}, but those of the training table {ours}. Write them alike, or give the zone of "
            "those that have none, as in --zone=Europe/Oslo."
        )
    elif True not in zoned:
        seconds[odd] = (typed_dates(seconds[odd], zone).tz_localize(None).tz_localize("UTC") - EPOCH).total_seconds()
        return replace(dates, seconds=seconds)
    else:
        local = pd.Series(typed_dates(seconds[odd])).dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        seconds[odd] = (local - EPOCH).dt.total_seconds()
        if local.notna().all():
            return replace(dates, seconds=seconds)
        fault = f"has a time with no zone that clocks in {zone} skip or show twice. Give it its zone."
    return Dates(np.full(len(seconds), np.nan), fault=f"Column {quoted(name)} {fault}")


def both_orders(column: Column) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's seconds with the day first and with the month first, and whether it looks like a date."""
    if column.levels is None:
        seconds = seconds_of_numbers(column.values)
        return seconds, seconds, ~np.isnan(column.values)
    date_like = as_numpy(pc.match_substring_regex(pa.array(column.levels, pa.string()), PLAIN_ISO))
    day_first, month_first = np.array([column.levels] * 2, dtype=object)
    for code in np.flatnonzero(~date_like).tolist():
        date_like[code] = like = looks_like_date(column.levels[code])
        day_first[code], month_first[code] = both_ways_round(respelled(column.levels[code], like))
    by_day = seconds_of_texts(day_first)
    by_month = by_day if np.array_equal(month_first, day_first) else seconds_of_texts(month_first)
    codes = np.nan_to_num(column.values, nan=len(date_like)).astype(int)
    return np.append(by_day, np.nan)[codes], np.append(by_month, np.nan)[codes], np.append(date_like, False)[codes]


def both_ways_round(text: str) -> list[str | None]:
    """With its year first, if it had the day first and if the month. None if that is no date."""
    texts = [text, text]
    if at := YEAR_LAST.match(text):
        texts = [f"{at[3]}-{month}-{day}{text[at.end() :]}" for month, day in (at.group(2, 1), at.group(1, 2))]
    return [None if NO_MONTH.match(each) else each for each in texts]


def seconds_of_numbers(numbers: np.ndarray) -> np.ndarray:
    seconds = np.full(len(numbers), np.nan)
    compact = compact_days(numbers)
    seconds[compact] = seconds_in_format(pd.Series(numbers[compact].astype(int).astype(str)), "%Y%m%d")
    for low, high, origin, unit in TIME_COUNTS:
        within = (numbers >= low) & (numbers <= high)
        seconds[within] = np.round((numbers[within] - origin) * unit, 3)
    return seconds


def respelled(text: str, date_like: bool) -> str:
    """With a full year and an English month. Empty if it has no year, as pandas would make one up."""
    if re.match(r"\d{4}-\d\d-\d\d|\d{8}(T\d+Z?)?$", text):
        return re.sub(r"(?i)(gmt|utc)(?=[-+])", "", text)  # pandas would take GMT+2 for two hours behind
    if quarter := QUARTER.fullmatch(text):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}"
    if not date_like:
        return ""
    if re.match(r"\d+:\d\d", text):
        return f"1970-01-01 {text}"
    text = SHORT_YEAR.sub(lambda at: f"{at[1]}{19 if int(at[2]) >= FIRST_SHORT_YEAR else 20}{at[2]}", text)
    text = MONTH_WORD.sub(lambda month: GERMAN_MONTHS.get(month[1].lower(), month[1]), text.translate(JAPANESE))
    return text if re.search(YEAR, text) else ""


def seconds_of_texts(texts: np.ndarray) -> np.ndarray:
    """By the format of the first cell, which is quick, and one by one for the cells that have another."""
    cells = pd.Series(texts, dtype=object)
    seconds = np.full(len(cells), np.nan)
    with warnings.catch_warnings(action="ignore"):
        for form in ("ISO8601", None, "mixed"):
            if len(rest := cells[np.isnan(seconds)].dropna()):
                seconds[rest.index] = seconds_in_format(rest, form or guess_datetime_format(rest.iloc[0]) or "mixed")
    return seconds


def seconds_in_format(cells: pd.Series, form: str) -> np.ndarray:
    return (pd.to_datetime(cells, format=form, errors="coerce", utc=True) - EPOCH).dt.total_seconds().to_numpy()
