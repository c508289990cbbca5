"""How to read a user's table. Each is a key of a `path` dataset, and a flag of `compare` and `inspect`."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from fairtrial.config.base import Settings

Text = Annotated[str, Field(min_length=1)]

# The keys that name columns.
ONE_COLUMN = ("target", "group", "time", "panel", "fold", "weight")
SOME_COLUMNS = ("drop", "keep", "categorical", "text")
DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " ", "spaces": " "}
DECIMAL_NAMES = {"point": ".", "dot": ".", "comma": ","}
SWITCHES = {"true": True, "yes": True, "false": False, "no": False, "none": False}


class TableOptions(Settings):
    target: Text | None = None
    """The column to predict: its name, in any letter case, or its number from 1."""
    task: Literal["regression", "classification"] | None = None
    """By default, classification for words, two values or up to ten whole numbers; otherwise regression."""
    drop: list[Text] = Field(default=[])
    """Columns to leave out."""
    keep: list[Text] = Field(default=[])
    """Columns to use as plain numbers or categories, although they look like identifiers, text or dates."""
    categorical: list[Text] = Field(default=[])
    """Columns whose values are categories although they look like numbers."""
    text: list[Text] = Field(default=[])
    """Columns to read as text, whatever they look like."""
    missing: list[str] = Field(default=[])
    """Further values that stand for a missing cell, such as -999."""
    not_missing: list[Text] = Field(default=[])
    """Values that are no missing cells: categories such as NA, or numbers such as -999 that stand apart."""
    group: Text | None = None
    """A column, such as a patient's id, whose rows stay on one side of every split. It is not a feature."""
    time: Text | None = None
    """A column of dates or numbers that puts the rows in order, so that methods are tested on later rows."""
    panel: Text | None = None
    """With `time`: the column of the units, such as stores, whose later rows are to be predicted. It is a feature."""
    independent: bool = False
    """The rows are independent, so split them at random, whatever dates or subjects the table has."""
    fold: Text | None = None
    """A column that gives each row's fold. It is not a feature."""
    weight: Text | None = None
    """A column that says how much each row counts. It is not a feature."""
    test: Text | None = None
    """The path of a separate file of test rows. It is read with the training file's types."""
    test_decimal: Literal[".", ","] | None = None
    """The test file's decimal mark, where its cells do not show it."""
    test_day_first: bool | None = None
    """Whether the day comes first in the test file, where its dates do not show it."""
    percent: Literal["points", "fractions"] | None = None
    """Where only one of two files has per cent signs: whether the other has 25 (`points`) or 0.25 (`fractions`)."""
    zone: Text | None = None
    """Where only one of two files has times with a zone: the other's zone, such as `Europe/Oslo`."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February (`true`) or in January (`false`). By default the column's dates tell."""
    sheet: Text | None = None
    """A workbook's sheet: its name, or its number from 1. By default the first that holds a large table."""
    delimiter: Text | None = None
    """One character, or `comma`, `semicolon`, `tab`, `pipe` or `space` (runs of spaces). By default detected."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, `.` or `,`. By default detected."""
    encoding: Text | None = None
    """The text encoding, such as `cp1250`. By default UTF-8, UTF-16 or Windows-1252, as detected."""
    header: bool | int | None = None
    """Whether there are column names (`true`, `false`), or the number of their line, from 1. By default detected."""

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        given = [key for key in ("test", "time", "fold") if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"`{given[0]}` and `{given[1]}` cannot be combined, as each chooses the test rows")
        if self.panel and not self.time:
            raise ValueError("`panel` needs `time`, the column that orders each unit's rows")
        if self.panel and self.group:
            raise ValueError("`panel` and `group` cannot be combined: one tests on known units, and one on new ones")
        if self.independent and (linking := [key for key in ("time", "group") if getattr(self, key)]):
            raise ValueError(f"`independent` and `{linking[0]}` cannot be combined, as one asks for a random split")
        return self

    @field_validator(*SOME_COLUMNS, "missing", "not_missing", mode="before")
    @classmethod
    def _one_value_is_a_list(cls, value: Any) -> Any:
        if value is None:
            return []
        return value if isinstance(value, list | tuple) else [value]

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None:
            return None
        character = DELIMITER_NAMES.get(value.lower(), value)
        if len(character) != 1 or character in '"\r\n\0':
            raise ValueError("must be one character other than a quote, or comma, semicolon, tab, pipe or space")
        return character

    @field_validator("decimal", "test_decimal", mode="before")
    @classmethod
    def _mark_by_name(cls, value: Any) -> Any:
        return DECIMAL_NAMES.get(value.lower(), value) if isinstance(value, str) else value

    @field_validator("zone")
    @classmethod
    def _known_zone(cls, value: str | None) -> str | None:
        try:
            ZoneInfo(value or "UTC")
        except (LookupError, ValueError, OSError):
            raise ValueError("must be a time zone, such as UTC or Europe/Oslo") from None
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("must be a text encoding, such as utf-8, utf-16, cp1252 or shift-jis") from None
        return value

    @field_validator("header", mode="before")
    @classmethod
    def _switch_or_line(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = int(value) if value.isdecimal() else SWITCHES.get(value.lower(), value)
        if value is None or isinstance(value, bool) or (isinstance(value, int) and value >= 1):
            return value
        raise ValueError("must be true, false or the number of a line, counted from 1")
