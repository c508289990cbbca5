"""Which character separates the cells of a text file."""

import re
from collections import Counter

from fairtrial.data.readers.numbers import looks_like_number

SPACES = " "
NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACES: "spaces"}  # ties go to the first
SAMPLE_LINES = 200
SAMPLE_CHARACTERS = 500_000
CELLS_JUDGED = 50
QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*(?:""[^"]*)*"')
# What is left in a cell when a line is cut at the wrong character.
UNCUT = re.compile(r"[,;|\t]|^[-+\d.]+ (.* )?[-+\d.]+$")


def masked(text: str) -> str:
    """With each quoted cell as one letter."""
    return QUOTED.sub("q", text)


def sample_lines(text: str) -> list[str]:
    """The first lines that are neither blank nor comments, masked."""
    lines = [line for line in masked(text[:SAMPLE_CHARACTERS]).split("\n") if line.strip()]
    return ([line for line in lines if not line.startswith("#")] or lines)[:SAMPLE_LINES]


def cut(line: str, delimiter: str) -> list[str]:
    return line.split() if delimiter == SPACES else [cell.strip() for cell in line.split(delimiter)]


def detect_delimiter(lines: list[str]) -> str:
    return max(NAMES, key=lambda delimiter: fitness(lines, delimiter))


def fitness(lines: list[str], delimiter: str) -> float:
    """High if the delimiter cuts the lines to one width and leaves no other delimiter inside the cells."""
    rows = [cut(line, delimiter) for line in lines]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return -1
    width, count = widths.most_common(1)[0]
    cells = [cell for row in rows if len(row) > 1 for cell in row[:CELLS_JUDGED]]
    uncut = sum(bool(UNCUT.search(cell[:200])) and not looks_like_number(cell) for cell in cells) / len(cells)
    first_line_fits = len(rows[0]) == width
    # Spaces also occur inside cells, so they must win by a margin.
    return count / len(rows) - uncut + 0.15 * first_line_fits - 0.1 * (delimiter == SPACES)
