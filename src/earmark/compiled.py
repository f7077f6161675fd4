"""The one way in which Earmark's loops are compiled with numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `njit`. The function releases the GIL, and its code is kept wherever numba can write."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # the installation and the home folder are both read-only, as in a container
            return njit(nogil=True, **options)(function)

    return decorate
