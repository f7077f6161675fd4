"""The one error that users are expected to meet."""


class InputError(ValueError):
    """A mistake in a user's files or settings. The message names the file, line or key, and the remedy."""
