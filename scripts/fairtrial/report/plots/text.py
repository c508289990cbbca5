"""Users' names and numbers, made fit to draw."""

from collections.abc import Iterable
from functools import cache

from matplotlib import font_manager
from matplotlib.textpath import text_to_path

# Matplotlib ships the first. The others, where installed, add the East Asian scripts that it lacks.
FAMILIES = ("DejaVu Sans", "Noto Sans CJK JP", "WenQuanYi Micro Hei", "Arial Unicode MS", "Microsoft YaHei")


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


def shortened(texts: dict[str, str], limit: int) -> dict[str, str]:
    """Long texts lose their middle, since names tend to differ at their ends. Any that become alike are numbered."""
    tail = (limit - 1) // 3
    short = {key: t if len(t) <= limit else f"{t[: limit - 1 - tail]}…{t[-tail:]}" for key, t in texts.items()}
    alike: dict[str, list[str]] = {}
    for key in sorted(short):
        alike.setdefault(short[key], []).append(key)
    return {key: t if len(alike[t]) == 1 else f"{t} ({alike[t].index(key) + 1})" for key, t in short.items()}


def labels(names: Iterable[str], limit: int = 30) -> dict[str, str]:
    return shortened({name: drawable(name) for name in names}, limit)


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


def inches(texts: Iterable[str], points: float = 9) -> float:
    """The width of the widest text. Layouts are worked out from this, which is far cheaper than a trial draw."""
    return max((sum(map(_advance, text)) for text in texts), default=0) * points / 72 * 1.04


def wrap(text: str, width: float, points: float) -> list[str]:
    lines: list[str] = []
    for word in drawable(text).split():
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
