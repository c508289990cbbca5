"""How to read a user's table. Each is a key of a `path` dataset, and a flag of `compare` and `inspect`."""

from typing import Literal

from fairtrial.config.base import Settings


class TableOptions(Settings):
    target: str | None = None
    task: Literal["regression", "classification"] | None = None
    drop: list[str] = []
    categorical: list[str] = []
    missing: list[str] = []
    group: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header: bool | int | None = None
