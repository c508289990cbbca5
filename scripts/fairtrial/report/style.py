"""The colour, line and marker that a method keeps in every figure and table.

The colours are Okabe and Ito's and Paul Tol's, both designed for colour-blind readers. No palette keeps fifteen
colours apart for everyone, so each method also has its own marker and line, and curves are labelled directly.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Literal

Line = Literal["-", "--", "-.", ":"]

INK = "#222222"
MUTED = "#666666"
GRID = "#E6E6E6"
WARNING = "#A50F15"

# In the order in which plug-ins take them, the most distinct first.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#AA4499", "#E69F00", "#56B4E9", "#000000", "#882255"),
    *("#999933", "#332288", "#CC79A7", "#8C510A", "#44AA99", "#777777", "#117733", "#EE3377"),
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "*", "h", "d")
LINES: tuple[Line, ...] = ("-", "--", "-.", ":")


@dataclass(frozen=True)
class MethodStyle:
    colour: str
    line: Line
    marker: str


# Built-ins look the same in every study. A family shares a hue, so its members differ in line and marker.
BUILT_IN = {
    "linear": MethodStyle("#777777", ":", "s"),
    "mlp": MethodStyle("#0072B2", "-", "o"),
    "xgboost": MethodStyle("#D55E00", "--", "^"),
    "backprop": MethodStyle("#000000", "-", "o"),
    "momentum": MethodStyle("#777777", "--", "s"),
    "rprop-plus": MethodStyle("#332288", "-.", "P"),
    "rprop-minus": MethodStyle("#56B4E9", ":", "v"),
    "irprop-plus": MethodStyle("#0072B2", "-", "^"),
    "irprop-minus": MethodStyle("#44AA99", "--", "D"),
    "quickprop": MethodStyle("#117733", "-", "X"),
    "adagrad": MethodStyle("#999933", "-.", "p"),
    "adam": MethodStyle("#882255", "--", "*"),
    "lbfgs": MethodStyle("#AA4499", ":", "d"),
    "ga1": MethodStyle("#D55E00", "-", "<"),
    "ga2": MethodStyle("#E69F00", "--", ">"),
    "ga3": MethodStyle("#8C510A", ":", "h"),
    "pso": MethodStyle("#CC79A7", "-.", "o"),
}


def method_styles(methods: Iterable[str]) -> dict[str, MethodStyle]:
    """A style for each of a study's methods. Pass all of them: a plug-in gets a colour that the others leave free."""
    names = sorted(set(methods))
    styles: dict[str, MethodStyle] = {}
    for name in names:
        if name in BUILT_IN and all(BUILT_IN[name].colour != style.colour for style in styles.values()):
            styles[name] = BUILT_IN[name]
    taken = {style.colour for style in styles.values()}
    colours = [colour for colour in COLOURS if colour not in taken] + [colour for colour in COLOURS if colour in taken]
    for name, turn in zip([name for name in names if name not in styles], count()):
        styles[name] = MethodStyle(
            colours[turn % len(colours)], LINES[(turn + 2) % len(LINES)], MARKERS[(turn + 3) % len(MARKERS)]
        )
    return {name: styles[name] for name in names}


def method_colours(methods: Iterable[str]) -> dict[str, str]:
    """`#RRGGBB` for each of a study's methods."""
    return {name: style.colour for name, style in method_styles(methods).items()}
