"""Users' text and numbers as LaTeX that pdflatex compiles with no font package."""

import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby

from fairtrial.files import value_digest
from fairtrial.report.plots.text import shortened

# Any file that holds escaped text starts with this. A document with the fonts for it can define the macro as #1.
PREAMBLE = r"\providecommand{\fairtrialtext}[2]{#2}% #1 is text as it was, #2 its code points" + "\n"

SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    # After a row's end, [ and * would be read as arguments of \\.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "…": r"\dots{}",
    "−": "$-$",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "∞": r"$\infty$",
    "★": r"$\star$",
    "▲": r"$\bigtriangleup$",
    "▼": r"$\bigtriangledown$",
    "†": r"\dag{}",
    "⚠": "(!)",
    "²": "$^2$",
    "α": r"$\alpha$",
    **{letter: f"\\{name}{{}}" for letter, name in zip("ßøØłŁ", ["ss", "o", "O", "l", "L"], strict=True)},
    **{letter: f"\\{name}{{}}" for letter, name in zip("æÆœŒı", ["ae", "AE", "oe", "OE", "i"], strict=True)},
}
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def _typeset(character: str) -> str | None:
    if character in SYMBOLS:
        return SYMBOLS[character]
    if character.isascii() and character.isprintable():
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{letter}}}"
    return None


def _code_points(run: str) -> str:
    """A long run is cut short, and a digest keeps it distinct."""
    points = [f"{ord(character):04X}" for character in run]
    return "{[}U+" + (" ".join(points) if len(run) <= 3 else rf"{points[0]}\dots{{}}{value_digest(run)[:4]}") + "{]}"


def escape(text: str) -> str:
    """`text` as it reads. A script that pdflatex cannot set comes out as code points, and is kept in the source."""
    parts = []
    plain = " ".join(unicodedata.normalize("NFC", text).split())
    for is_foreign, group in groupby(plain, key=lambda character: _typeset(character) is None):
        run = "".join(group)
        if is_foreign:
            parts.append(rf"\fairtrialtext{{{''.join(filter(str.isprintable, run))}}}{{{_code_points(run)}}}")
        else:
            # Two hyphens would fuse into a dash, and two apostrophes into a quotation mark.
            parts.append(re.sub(r"([-'])(?=\1)", r"\1{}", "".join(_typeset(character) or "" for character in run)))
    return "".join(parts)


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each name escaped, and short enough for a table's cell."""
    return {name: escape(text) for name, text in shortened(names, 36).items()}


def figure(value: float | None, form: str = ".3g") -> str:
    """A number in maths mode, or a dash where there is none."""
    if value is None or math.isnan(value):
        return "--"
    if math.isinf(value):
        return r"$\infty$" if value > 0 else r"$-\infty$"
    mantissa, _, exponent = format(value, form if abs(value) < 1e6 else ".2e").partition("e")
    mantissa = mantissa.rstrip(".")
    return rf"${mantissa}{{\times}}10^{{{int(exponent)}}}$" if exponent else f"${mantissa}$"
