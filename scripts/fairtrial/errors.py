"""Errors that are the user's to fix, shown as one message with no traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Bad input or a bad environment. The message names the cause and, where there is one, the fix."""


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Begin the message of a UserError with the key or the thing that it is about."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{subject}: {error}") from error.__cause__


NEAR_MISS = 0.6


def nearest_hint(word: str, choices: Iterable[str], likeness: float = 0) -> str:
    """A sentence that suggests the choice spelled most like `word`; empty if none has that `likeness`, from 0 to 1."""
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=likeness)
    return f"The nearest is '{by_folded[matches[0]]}'." if matches else ""
