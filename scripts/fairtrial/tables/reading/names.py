"""Column names: making them unique, and finding the column that an option means."""

from collections import Counter

from fairtrial.errors import UserError, nearest_hint
from fairtrial.tables.formats.spelling import folded, tidy
from fairtrial.wording import listed, quoted

NAMES_LISTED = 60


def unique_names(written: list[str]) -> tuple[list[str], list[str]]:
    """Names, and notes on them. A nameless column takes its number; repeats become x, x.1, x.2, as in pandas."""
    written = [tidy(name) for name in written]
    taken = set(written)
    seen: Counter[str] = Counter()
    names, renamed = [], []
    for position, given in enumerate(written, start=1):
        name = stem = given or str(position)
        if seen[stem] or (not given and stem in taken):
            while name in taken:
                name = f"{stem}.{max(seen[stem], 1)}"
                seen[stem] += name in taken
            renamed.append(name)
        seen[stem] += 1
        taken.add(name)
        names.append(name)
    notes = [f"Some column names repeat. The first keeps its name; the others are {listed(renamed, 10)}."]
    return names, notes if renamed else []


def are_numbered(names: list[str]) -> bool:
    return names == [str(position + 1) for position in range(len(names))]


def matches(wanted: str, names: list[str]) -> list[str]:
    if tidy(wanted) in names:
        return [tidy(wanted)]
    if found := [name for name in names if name.casefold() == folded(wanted)]:
        return found
    return [names[int(wanted) - 1]] if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(names) else []


def find_column(wanted: str, names: list[str], option: str) -> str:
    """By its exact name, else by its name in another letter case, else by its number."""
    found = matches(wanted, names)
    if len(found) > 1:
        raise UserError(f"The {option} column {quoted(wanted)} could be any of {listed(found)}. Spell it exactly.")
    if not found:
        hint = nearest_hint(wanted, names)
        if are_numbered(names):
            hint = "No header was found; if there is one, give --header=true."
        if len(names) == 1:
            hint = "Only one column was found; if there are more, give --delimiter."
        raise UserError(f"There is no column {quoted(wanted)} for --{option}. {hint} {column_list(names)}")
    return found[0]


def find_columns(wanted: list[str], names: list[str], option: str) -> set[str]:
    """An entry that names no column may be several names with commas between."""
    parts = [part for entry in wanted for part in ([entry] if matches(entry, names) else entry.split(","))]
    return {find_column(part.strip(), names, option) for part in parts}


def column_list(names: list[str]) -> str:
    return f"The columns are {listed(names, NAMES_LISTED)}."
