"""Searching, merging and sweeping the intervals of many recordings and classes at once.

A lane is whatever keeps intervals apart: a recording, or one class in one recording.
"""

import numpy as np

from earmark.errors import InputError
from earmark.events import Spans

MAX_PAIRS = 50_000_000


def lanes(spans: Spans, classes: int) -> np.ndarray:
    """Each event's index in a flattened (recordings, classes) array."""
    return spans.recording.astype(np.int64, copy=False) * classes + spans.label


def places(lane: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Keys that order by lane, then time. numpy compares complex numbers that way, and no digit is lost."""
    keys = np.empty(len(lane), complex)
    keys.real, keys.imag = lane, time
    return keys


def ranges(first: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Many ranges end to end, each of its size from its first number on."""
    return np.arange(sizes.sum()) + np.repeat(first + sizes - sizes.cumsum(), sizes)


def pairs(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (i, j) with first[i] <= j < stop[i]."""
    sizes = np.maximum(stop - first, 0)
    if sizes.sum() > MAX_PAIRS:
        raise InputError(
            f"More than {MAX_PAIRS:,} pairs of a reference event and a detection coincide. "
            "Check that the collar and the times are in seconds and that rows are not repeated."
        )
    return np.repeat(np.arange(len(sizes)), sizes), ranges(first, sizes)


def merged(spans: Spans, classes: int) -> Spans:
    """Events in order of recording, class and onset, with each overlapping group as one.

    Events that only abut stay apart, and those of no length go. A group has its highest confidence.
    """
    lane = lanes(spans, classes)
    order = np.argsort(places(lane, spans.onset), kind="stable")
    order = order[(spans.offset > spans.onset)[order]]
    spans, lane = spans.take(order), lane[order]
    joins = places(lane, spans.onset)[1:] < np.maximum.accumulate(places(lane, spans.offset))[:-1]
    if not joins.any():
        return spans
    heads = np.flatnonzero(np.append(True, ~joins))
    return spans.take(heads)._replace(
        offset=np.maximum.reduceat(spans.offset, heads),
        confidence=np.maximum.reduceat(spans.confidence, heads),
    )


def overlaps(
    events: Spans, event_lane: np.ndarray, others: Spans, other_lane: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices of each event and other that overlap, and the seconds shared. `events` are merged."""
    other, event = pairs(
        np.searchsorted(places(event_lane, events.offset), places(other_lane, others.onset), "right"),
        np.searchsorted(places(event_lane, events.onset), places(other_lane, others.offset), "left"),
    )
    start = np.maximum(events.onset[event], others.onset[other])
    return event, other, np.minimum(events.offset[event], others.offset[other]) - start


def sweep(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut two sets of integer intervals, each (2, intervals), at every start and stop.

    Returns the stretches (2, stretches) and how many intervals of `a` and of `b` lie over each.
    """
    # The two low bits say what happens at a position, so that a plain sort does for an argsort.
    marks = np.sort(np.concatenate([a[0] * 4, a[1] * 4 + 1, b[0] * 4 + 2, b[1] * 4 + 3]))
    position, kind = marks >> 2, marks[:-1] & 3
    depth_a, depth_b = (np.array(steps)[kind].cumsum() for steps in ([1, -1, 0, 0], [0, 0, 1, -1]))
    return np.stack([position[:-1], position[1:]]), depth_a, depth_b
