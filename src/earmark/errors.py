"""The one error that users are expected to meet."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in a user's files or settings. The message names the file, line or key, and the remedy."""


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence with the nearest known name, or with all of them."""
    names = [name for name in known if name != word]
    if nearest := get_close_matches(word, names, 1):
        return f"Did you mean {prefix}{nearest[0]}?"
    return f"Known here: {', '.join(names) or 'nothing'}."


def described(error: Exception) -> str:
    """An error in other people's code, in one line that says where it was raised."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    text = " ".join(str(error).split())
    return f"{text} ({type(error).__name__} in {place.filename}, line {place.lineno})".lstrip()
