"""Numbers as people write them: either decimal mark, thousands separators, currency and per cent signs."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtrial.data.readers.grid import as_numpy

GROUPING = " \xa0\u202f\u2009'’"
SPACE = "[ \xa0\u202f]?"
CURRENCIES = "$€£¥₹"
SIGN = "[-+−–]?"
RESPELLINGS = [(f"[{GROUPING}{CURRENCIES}+)]", ""), ("[−–(]", "-"), ("%", "e-2"), ("--", ""), ("^(.*)-$", r"-\1")]
PROBE_CELLS = 200


def number_pattern(decimal: str) -> str:
    """A regular expression that both Python and Arrow understand."""
    separator = f"[{',' if decimal == '.' else '.'}{GROUPING}]"
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+"
    if decimal == ".":
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # lakhs and crores
        digits = f"(?:(?:{whole})(?:[.][0-9]*)?|[.][0-9]+)"
    else:
        digits = f"(?:(?:{whole})(?:,[0-9]+)?|,[0-9]+)"
    money = f"[{CURRENCIES}]{SPACE}{SIGN}{digits}|{digits}{SPACE}[{CURRENCIES}]"
    return (
        f"^(?:{SIGN}(?:{digits}(?:[eE][-+−]?[0-9]+|{SPACE}%)?|{money})"
        f"|{digits}-|[(](?:[{CURRENCIES}]?{digits})[)])$"  # accountants' negatives: 5- and (5)
    )


PATTERNS = {decimal: number_pattern(decimal) for decimal in ".,"}
EITHER = re.compile("|".join(PATTERNS.values()))


def looks_like_number(text: str) -> bool:
    return bool(EITHER.match(text))


def number_text(value: float) -> str:
    """The one spelling of a number, so that 1, 1.0 and 1,00 are one label."""
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)


def parse_numbers(text: pa.StringArray, decimal: str) -> np.ndarray:
    """Correctly rounded values; NaN for nulls and for what is no number with this decimal mark."""
    if decimal == "." or not pc.any(pc.match_substring(text, ".")).as_py():
        plain = text if decimal == "." else pc.replace_substring(text, ",", ".")
        try:
            plain[:PROBE_CELLS].cast(pa.float64())  # a cast that fails is slow, so try a few cells first
            return as_numpy(plain.cast(pa.float64())).copy()
        except pa.ArrowInvalid:
            pass
    coded = text.dictionary_encode()
    spelled = pc.if_else(pc.match_substring_regex(coded.dictionary, PATTERNS[decimal]), coded.dictionary, None)
    spelled = pc.replace_substring(spelled, "," if decimal == "." else ".", "")
    spelled = pc.replace_substring(spelled, decimal, ".")
    if pc.any(pc.match_substring_regex(spelled, "[^-0-9.e]|-$")).as_py():
        for pattern, replacement in RESPELLINGS:
            spelled = pc.replace_substring_regex(spelled, pattern, replacement)
    return as_numpy(spelled.cast(pa.float64()).take(coded.indices)).copy()


@dataclass
class Readings:
    """A column's values under each decimal mark."""

    point: np.ndarray
    comma: np.ndarray

    def under(self, decimal: str) -> np.ndarray:
        return self.point if decimal == "." else self.comma

    def is_number(self) -> np.ndarray:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    def needs(self, decimal: str) -> np.ndarray:
        """The cells that are numbers with this mark alone."""
        return ~np.isnan(self.under(decimal)) & np.isnan(self.under(other_mark(decimal)))

    def ambiguous(self) -> np.ndarray:
        """The cells, such as 1,234, that are a different number with each mark."""
        return (self.point < self.comma) | (self.point > self.comma)


def other_mark(decimal: str) -> str:
    return "," if decimal == "." else "."


def read_both_ways(text: pa.StringArray, stored_as_number: np.ndarray | None) -> Readings:
    if stored_as_number is not None and stored_as_number.any():
        stored = parse_numbers(pc.if_else(stored_as_number, text, None), ".")
        typed = read_both_ways(pc.if_else(stored_as_number, None, text), None)
        return Readings(*(np.where(stored_as_number, stored, typed.under(decimal)) for decimal in ".,"))
    probe = Readings(*(parse_numbers(text[:PROBE_CELLS], decimal) for decimal in ".,"))
    if len(text) <= PROBE_CELLS:
        return probe
    # If the first cells leave no doubt of the mark and it reads every cell, the other reading would be wasted work.
    first = "," if probe.needs(",").any() else "."
    values = parse_numbers(text, first)
    settled = probe.needs(first).any() and not probe.ambiguous().any() and np.isnan(values).sum() == text.null_count
    others = np.broadcast_to(np.nan, len(text)) if settled else parse_numbers(text, other_mark(first))
    return Readings(values, others) if first == "." else Readings(others, values)
