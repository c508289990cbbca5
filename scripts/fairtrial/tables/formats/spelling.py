"""How one cell is spelled. A number may have either decimal mark, thousands separators, a currency or a % sign."""

import re
import unicodedata

FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
GROUPING = " \xa0\u202f\u2009'’"
SPACE = "[ \xa0\u202f]?"
CURRENCIES = "$€£¥₹"
SIGN = "[-+−–]?"
FORMULA = re.compile(r"\t|\s*[=+\-@]")  # how a cell starts that a spreadsheet would run
# Exports write ="007", '007 or '+ve to keep a spreadsheet from changing a cell.
GUARD = re.compile(rf"""(?s)^="(.*)"$|^'([0-9][0-9.,]*|(?:{FORMULA.pattern}).*)$""")
TIDY = "^[!-~]+( [!-~]+)*$"  # `tidy` changes no such text


def tidy(name: str) -> str:
    """One spelling for text that looks the same."""
    return " ".join((name if name.isascii() else unicodedata.normalize("NFC", name).translate(FULL_WIDTH)).split())


def without_guard(cell: str) -> str:
    return GUARD.sub(r"\1\2", cell)


def folded(name: str) -> str:
    return tidy(name).casefold()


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
