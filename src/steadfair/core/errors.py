"""The one error that users see without a traceback, and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, column or key, the value found, and what to do."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for a message."""
    shown = [repr(str(value)) for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence with the nearest right name, or else the choices."""
    names = [str(each) for each in known]
    nearest = get_close_matches(str(name), names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {listing(names, 20)}."
