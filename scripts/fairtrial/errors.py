"""Errors that are the user's to fix, shown as one message with no traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Bad input or a bad environment. The message names the cause and, where there is one, the fix."""


def nearest_hint(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the choice spelled most like `word`; empty if there is no choice."""
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0)
    return f"The nearest is '{by_folded[matches[0]]}'." if matches else ""
