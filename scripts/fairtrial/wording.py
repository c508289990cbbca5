"""Numbers, lists and users' text as they read in a sentence. Training imports this, so it is in every run's key."""

import math
import shlex
from collections.abc import Iterable, Sequence
from decimal import ROUND_UP, Context

NO_VALUE = "–"
LONGEST_QUOTE = 60
MOST_NAMES = 4  # in a sentence that must stay short


def count(number: float, noun: str, plural: str = "") -> str:
    return f"{int(number):,} {noun if number == 1 else plural or noun + 's'}"


def listing(names: Iterable[str], most: int = 12) -> str:
    """`a, b and c`; past `most` names, the rest are counted."""
    items = list(names)
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} others"]
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def number(value: float | None, digits: int = 3, signed: bool = False) -> str:
    """`digits` significant digits, with a true minus sign."""
    if value is None or math.isnan(value):
        return NO_VALUE
    if value == 0:
        return "0"
    if math.isinf(value):
        text = "∞"
    elif 10 ** (digits - 1) <= float(f"{abs(value):.{digits}g}") < 1e6:
        text = f"{abs(value):,.0f}"
    else:
        text = f"{abs(value):#.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    return (("-" if value < 0 else "+" * signed) + text).replace("-", "−")


def rounded_up(bound: float) -> str:
    """To two digits, so that it is still a bound."""
    rounded = float(Context(prec=2, rounding=ROUND_UP).create_decimal(repr(float(bound))))
    return f"{rounded:,.0f}" if 10 <= rounded < 1e9 else f"{rounded:g}"


def capital(text: str) -> str:
    return text[0].upper() + text[1:]


def percent(share: float) -> str:
    """A share that is not quite none or all is never rounded to either."""
    if math.isnan(share):
        return NO_VALUE
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def chance(probability: float) -> str:
    """Sampled, so never shown as certain."""
    return percent(min(max(probability, 0.001), 0.999))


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
