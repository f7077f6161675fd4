"""What the labels say of each class: how short its events get, and how close."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from earmark.corpus.corpus import Recording

RARE = 0.02  # the share of lengths or gaps that may be slips of the labeller
FEW = 10  # with so many examples, the limit is half of what they show
LONGEST_GAP = 8  # frames; a stream has to wait for it
SHARES = {"shortest": (0, 0.5, 0.85), "gap": (0, 0.5, 0.85)}  # of the limits, to tune over


def label_priors(
    recordings: Iterable[Recording], classes: Sequence[str], hop: float
) -> dict[str, np.ndarray]:
    """Candidates for `shortest` and `gap`, each (candidates, classes), in seconds."""
    lengths: dict[str, list[float]] = {label: [] for label in classes}
    gaps: dict[str, list[float]] = {label: [] for label in classes}
    for recording in recordings:
        events = sorted((e.label, e.onset, e.offset) for e in recording.events if e.label in lengths)
        for label, onset, offset in events:
            lengths[label].append(offset - onset)
        for (label, _, offset), (following, onset, _) in pairwise(events):
            if following == label:
                gaps[label].append(max(onset - offset, 0))
    limits = {
        "shortest": np.minimum([_limit(lengths[label]) for label in classes], 60),
        "gap": np.minimum([_limit(gaps[label]) for label in classes], LONGEST_GAP * hop),
    }
    return {name: np.outer(SHARES[name], limit).round(6) for name, limit in limits.items()}


def _limit(seconds: list[float]) -> float:
    """The fewer the examples, the likelier a smaller one that nobody has labelled yet."""
    return float(np.quantile(seconds, RARE)) * len(seconds) / (len(seconds) + FEW) if seconds else 0.0
