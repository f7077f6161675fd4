"""The one error that users are expected to meet."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in a user's files or settings. The message names the file, line or key, and the remedy."""


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence with the nearest known name, or with all of them."""
    names = [name for name in known if name != word]
    nearest = get_close_matches(word, names, 1)
    return (
        f"Did you mean {prefix}{nearest[0]}?" if nearest else f"Known here: {', '.join(names) or 'nothing'}."
    )
