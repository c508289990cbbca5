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
MASK = "\ufffc"
OTHER_SPACES = re.compile(r"[\t\xa0](?!(?<=\d\xa0)\d{3}\b)")  # but not the one that groups the digits of 1 000
# What is left in a cell when a line is cut at the wrong character.
UNCUT = re.compile(rf"[,;|\t]|^{MASK}.|^[-+\d.][-+\d.e'\xa0]* (.* )?[-+\d.'\xa0]+$")


def masked(text: str) -> str:
    """With each quoted cell as one character."""
    return QUOTED.sub(MASK, text)


def sample_lines(text: str) -> list[str]:
    """The first lines that are neither blank nor comments, masked."""
    lines = [line for line in masked(text[:SAMPLE_CHARACTERS]).split("\n") if line.strip()]
    return ([line for line in lines if not line.startswith("#")] or lines)[:SAMPLE_LINES]


def with_plain_spaces(line: str) -> str:
    return OTHER_SPACES.sub(" ", line) if "\t" in line or "\xa0" in line else line


def cut(line: str, delimiter: str) -> list[str]:
    if delimiter == SPACES:
        return [cell for cell in with_plain_spaces(line).split(SPACES) if cell]
    return [cell.strip() for cell in line.split(delimiter)]


def detect_delimiter(lines: list[str]) -> str:
    fittest = max(NAMES, key=lambda delimiter: fitness(lines, delimiter))
    return SPACES if fittest == "\t" and is_aligned_by_tabs(lines) else fittest


def is_aligned_by_tabs(lines: list[str]) -> bool:
    """Whether the lines have one width only if a run of tabs counts as one."""
    rows = [cut(line, "\t") for line in lines]
    filled = {sum(map(bool, row)) for row in rows} | {len(cut(line, SPACES)) for line in lines}
    return len(filled) == 1 and len(set(map(len, rows))) > 1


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
    # Spaces also occur inside cells and titles, so they must win by a margin, above all against tabs.
    has_tabs = sum("\t" in line for line in lines) > len(lines) / 2
    margin = (0.25 if has_tabs else 0.1) if delimiter == SPACES else 0
    return count / len(rows) - uncut + 0.15 * first_line_fits - margin
