"""Recognising dates and times. They are never converted, so the order of day and month does not matter."""

import re

import numpy as np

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
VALUES_JUDGED = 500


def looks_like_date(text: str) -> bool:
    return bool(DATE.fullmatch(text))


def are_dates(levels: list[str]) -> bool:
    sample = levels[:: len(levels) // VALUES_JUDGED + 1]
    return sum(map(looks_like_date, sample)) >= 0.8 * len(sample)


def are_compact_dates(numbers: np.ndarray) -> bool:
    """Whether all are days written as 20240131."""
    if not 1900_00_00 < numbers.min() <= numbers.max() < 2100_00_00:
        return False
    month, day = numbers // 100 % 100, numbers % 100
    return bool(np.all((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (day % 1 == 0)))
