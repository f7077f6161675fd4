"""Each class's candidate, from the counts (candidates, classes, 3) of all candidates."""

from collections.abc import Sequence

import numpy as np

from earmark.metrics.counts import class_merit
from earmark.metrics.scoring import Scoring

ALIKE = 8  # the events of one recording count as at most so many independent ones
FOR_ALL = 0.3  # of the evidence that one class needs, since a step for all has fewer chances to be lucky


def choose(counts: np.ndarray, scoring: Scoring, caution: float = 0, shape: Sequence[int] = ()) -> np.ndarray:
    """Each class's best candidate, from counts (candidates, classes, 3).

    It maximises (n · own score + caution · mean score of all classes) / (n + caution) for a class with n events.
    So a rare class takes what suits the others, unless its own evidence is strong. Of several equally good
    candidates on a grid of this `shape`, the most central is taken, since it leaves a margin on both sides.
    """
    merit = class_merit(counts, scoring)
    events = counts[0, :, 0] + counts[0, :, 2]
    common = merit[:, events > 0].mean(1, keepdims=True) if events.any() else 0
    total = events * merit + (caution + 1e-6) * common
    best, places = total == total.max(0), np.indices(shape or [len(total)]).reshape(-1, len(total), 1)
    centre = (places * best).sum(1, keepdims=True) / best.sum(0)
    return np.where(best, np.square(places - centre).sum(0), np.inf).argmin(0)


def choose_on_evidence(
    merit: np.ndarray, events: np.ndarray, evidence: float, shape: Sequence[int]
) -> np.ndarray:
    """Each class's candidate on a grid of this `shape`, from their merits (candidates, classes), which are at most 1.

    All classes start in the grid's middle and move together, and then each moves on by itself. A move must gain
    `evidence` standard errors for each step, so that few or flat scores leave the middle as it is. `events` counts
    the reference's, (recordings, classes).
    """
    places, seen = np.indices(shape).reshape(len(shape), -1).T, events.any(0)
    worth = (events / (1 + events / ALIKE)).sum(0)
    chosen = np.full(len(worth), np.ravel_multi_index([size // 2 for size in shape], shape))
    if not seen.any():
        return chosen

    def moved(scores: np.ndarray, count: float, start: int, needed: float) -> int:
        error = np.sqrt((1 - scores.max() + 1 / count) / count)
        return int(
            (scores - (needed * error + 1e-9) * np.linalg.norm(places - places[start], axis=1)).argmax()
        )

    # The events that would make one class's score as sure as the mean of all.
    pooled = seen.sum() ** 2 / (1 / worth[seen]).sum()
    chosen[:] = common = moved(merit[:, seen].mean(1), pooled, chosen[0], FOR_ALL * evidence)
    for label in np.flatnonzero(seen):
        chosen[label] = moved(merit[:, label], worth[label], common, evidence)
    return chosen
