"""The table of confusions, cut down to what a page can show."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

MOST_CLASSES, MOST_PAIRS = 20, 8


class Confusions(NamedTuple):
    """The rows are the classes shown, the hidden ones together if there are any, "mistimed" and "no event".

    The columns are the classes shown and "missed".
    """

    names: list[str]
    hidden: int  # how many less confused classes are not shown
    counts: list[list[int]]
    shares: list[list[float]]  # of a class's detections, and in the last column of its events
    pairs: list[tuple[str, str, int]]  # the most frequent: what sounded, what was detected, and how often

    @classmethod
    def of(cls, counts: np.ndarray, classes: Sequence[str]) -> Self:
        """From `Mistakes.confusions`."""
        size = len(classes)
        between = counts[:size, :size] * ~np.eye(size, dtype=bool)
        order = np.lexsort((-counts[:size, -1], -between.sum(0) - between.sum(1)))
        kept, hidden = np.sort(order[:MOST_CLASSES]), order[MOST_CLASSES:]
        others = [counts[hidden].sum(0)] if len(hidden) else []
        shown = np.vstack([counts[kept], *others, counts[size:]])[:, [*kept, size]]
        totals = np.tile(shown.sum(0), (len(shown), 1))
        totals[: len(kept), -1] = (counts.diagonal()[:size] + counts[:size, -1])[kept]
        most = np.argsort(-between, axis=None, kind="stable")[: min(MOST_PAIRS, np.count_nonzero(between))]
        pairs = [(classes[a], classes[b], between[a, b]) for a, b in zip(*np.divmod(most, size), strict=True)]
        shares = shown / np.maximum(totals, 1)
        return cls([classes[label] for label in kept], len(hidden), shown.tolist(), shares.tolist(), pairs)
