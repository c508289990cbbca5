"""Pieces of the messages about a table."""

import shlex
from collections.abc import Sequence

LONGEST_QUOTE = 60


def quoted(value: str) -> str:
    """A user's text on one line, with control characters spelled out."""
    shown = value if len(value) <= LONGEST_QUOTE else value[:LONGEST_QUOTE] + "…"
    return f"'{printable(shown)}'"


def printable(value: str) -> str:
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in value)


def listed(values: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest


def flag(key: str, value: str) -> str:
    """An option as it can be pasted into a shell."""
    return f"--{key}={shlex.quote(printable(value[: 4 * LONGEST_QUOTE]))}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
