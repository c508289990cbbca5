"""Numbers and lists as they read in a sentence."""

import math
from collections.abc import Iterable, Mapping
from decimal import ROUND_UP, Context

from fairtrial.stats.comparisons import LEVEL
from fairtrial.stats.measure import Measure

NO_VALUE = "–"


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


def score(value: float, measure: Measure, signed: bool = False) -> str:
    """R² and AUC to three decimals; errors and work, which have any size, to three digits."""
    if measure.relative or not abs(value) < 100:
        return number(value, signed=signed)
    return f"{value:{'+' * signed}z.3f}".replace("+0.000", "0.000").replace("-", "−")


def rounded_up(bound: float) -> str:
    """To two digits, so that it is still a bound."""
    rounded = float(Context(prec=2, rounding=ROUND_UP).create_decimal(repr(float(bound))))
    return f"{rounded:,.0f}" if 10 <= rounded < 1e9 else f"{rounded:g}"


def millions(value: float) -> str:
    return number(value / 1e6)


def capital(text: str) -> str:
    return text[0].upper() + text[1:]


def p_value(p: float | None) -> str:
    if p is not None and p < 1e-4:
        return "<0.0001"
    return number(p, 3 if number(p, 2) == number(LEVEL, 2) else 2)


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


def friedman_sentence(tests: Mapping[str, float]) -> str:
    """`tests` are those of a ranking with at least two datasets and two methods."""
    differ = tests["iman_davenport_p"] < LEVEL
    p, f_p = (f"p = {p_value(tests[key])}".replace("= <", "< ") for key in ("friedman_p", "iman_davenport_p"))
    return (
        f"The ranks differ {'by more' if differ else 'no more'} than chance would explain "
        f"(Friedman χ² = {number(tests['friedman_chi2'])}, {p}; Iman–Davenport {f_p}). "
        f"Nemenyi's critical difference is {tests['critical_difference']:.2f} ranks."
    )
