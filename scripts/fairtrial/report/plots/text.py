"""Users' names and numbers, made fit to draw."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache

from matplotlib import font_manager
from matplotlib.textpath import text_to_path

# Matplotlib ships the first. The others, where installed, add the East Asian scripts that it lacks.
FAMILIES: tuple[str, ...] = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "WenQuanYi Micro Hei",
    "Arial Unicode MS",
    "Microsoft YaHei",
)
FAMILIES += ("IPAexGothic", "Hiragino Sans", "Yu Gothic")
USUAL_LETTER = 0.59  # ems


@cache
def installed_families() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [family for family in FAMILIES if family in installed]


@cache
def _has_glyph(character: str) -> bool:
    fonts = (font_manager.get_font(font_manager.findfont(family)) for family in installed_families())
    return character.isprintable() and any(font.get_char_index(ord(character)) for font in fonts)


def drawable(text: str) -> str:
    """One line. A character that no font has is spelled as its code point, so that names stay distinct."""
    return "".join(c if _has_glyph(c) else f"[U+{ord(c):04X}]" for c in " ".join(text.split()))


def _without_middle(pieces: Sequence[str], kept: int) -> str:
    """Names tend to differ at their ends."""
    tail = kept // 3
    return "".join([*pieces[: kept - tail], "…", *pieces[len(pieces) - tail :]])


def _numbered(short: dict[str, str], with_number: Callable[[str, str], str]) -> dict[str, str]:
    alike: dict[str, list[str]] = {}
    for key in sorted(short):
        alike.setdefault(short[key], []).append(key)
    return {
        key: text if len(alike[text]) == 1 else with_number(key, f" ({alike[text].index(key) + 1})")
        for key, text in short.items()
    }


def shortened(texts: dict[str, str], limit: int) -> dict[str, str]:
    """Texts of more than `limit` characters lose their middle. Any that become alike are numbered."""
    short = {key: text if len(text) <= limit else _without_middle(text, limit - 1) for key, text in texts.items()}
    return _numbered(short, lambda key, number: short[key] + number)


def labels(names: Iterable[str], limit: int = 30) -> dict[str, str]:
    """Like `shortened`, but no wider than `limit` usual letters: a Japanese one takes nearly two."""
    room = limit * USUAL_LETTER
    short = {name: _fitted(name, limit, room) for name in names}
    numbered = _numbered(short, lambda name, number: _fitted(name, limit, room - _ems(number)) + number)
    # Making room for a number can, very seldom, make two names alike again.
    return (
        numbered if len(set(numbered.values())) == len(short) else shortened(short, len(max(short.values(), key=len)))
    )


@lru_cache(4096)
def _fitted(name: str, limit: int, room: float) -> str:
    pieces = [character if character == " " else drawable(character) for character in " ".join(name.split())]
    text, kept = "".join(pieces), min(len(pieces), limit)
    while kept and (len(text) > limit or _ems(text) > room):
        kept -= 1
        text = _without_middle(pieces, kept)
    return text


def label(name: str, limit: int = 30) -> str:
    return labels([name], limit)[name]


@cache
def _advance(character: str) -> float:
    """A character's width in ems, measured between two bars so that its side bearings count."""
    font = font_manager.FontProperties(family=installed_families(), size=100)
    with_it, without = (
        text_to_path.get_text_width_height_descent(text, font, False)[0] for text in (f"|{character}|", "||")
    )
    return (with_it - without) / 100


def _ems(text: str) -> float:
    return sum(map(_advance, text))


def inches(texts: Iterable[str], points: float = 9) -> float:
    """The width of the widest text. Layouts are worked out from this, which is far cheaper than a trial draw."""
    return max(map(_ems, texts), default=0) * points / 72 * 1.04


def wrap(text: str, width: float, points: float) -> list[str]:
    lines: list[str] = []
    sure_to_fit = int(width * 72 / points / 1.05)  # letters; a longer word is broken
    for word in re.findall(rf"\S{{1,{sure_to_fit}}}", drawable(text)):
        if lines and inches([f"{lines[-1]} {word}"], points) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def number(value: float, digits: int = 3) -> str:
    """Significant digits with a true minus sign; thousands and above as 12k, 3.4M, 5G."""
    value = float(f"{value:.{digits}g}") + 0.0
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e3 * size:
            return f"{value / size:.{digits}g}{suffix}".replace("-", "−")
    return f"{value:.{max(digits, 4)}g}".replace("e-0", "e-").replace("e+", "e").replace("-", "−")


def decimals(score: float) -> str:
    """An R² or AUC."""
    return number(score) if abs(score) >= 10 else f"{score:.3f}".replace("-", "−")


def cell_name(dataset: str, architecture: str) -> str:
    return f"{dataset}, " + ("linear network" if architecture == "linear" else f"network {architecture}")
