"""Searching, merging and sweeping the intervals of many recordings and classes at once.

A group is whatever keeps intervals apart: a recording, or a cell, which is one class in one recording.
"""

import numpy as np

from earmark.errors import InputError
from earmark.events import Spans

MAX_PAIRS = 50_000_000


class TooManyPairsError(InputError):
    """So many events coincide that their pairs would not fit into memory."""


def cells(spans: Spans, classes: int) -> np.ndarray:
    """Each event's index in a flattened (recordings, classes) array."""
    return spans.recording.astype(np.int64, copy=False) * classes + spans.label


def places(group: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Keys that order by group, then time. numpy compares complex numbers that way, and no digit is lost."""
    keys = np.empty(len(group), complex)
    keys.real, keys.imag = group, time
    return keys


def ranges(first: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Many ranges end to end, each of its size from its first number on."""
    return np.arange(sizes.sum()) + np.repeat(first + sizes - sizes.cumsum(), sizes)


def pairs(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (i, j) with first[i] <= j < stop[i]."""
    sizes = np.maximum(stop - first, 0)
    if sizes.sum() > MAX_PAIRS:
        raise TooManyPairsError(
            f"More than {MAX_PAIRS:,} pairs of a reference event and a detection coincide. "
            "Check that the collar and the times are in seconds and that rows are not repeated."
        )
    return np.repeat(np.arange(len(sizes)), sizes), ranges(first, sizes)


def merged(spans: Spans, classes: int) -> Spans:
    """Events in order of recording, class and onset, with those that overlap as one.

    Events that only abut stay apart, and those of no length go. A merged event has its highest confidence.
    """
    group = cells(spans, classes)
    order = np.argsort(places(group, spans.onset), kind="stable")
    order = order[(spans.offset > spans.onset)[order]]
    spans, group = spans.take(order), group[order]
    joins = places(group, spans.onset)[1:] < np.maximum.accumulate(places(group, spans.offset))[:-1]
    if not joins.any():
        return spans
    heads = np.flatnonzero(np.append(True, ~joins))
    return spans.take(heads)._replace(
        offset=np.maximum.reduceat(spans.offset, heads),
        confidence=np.maximum.reduceat(spans.confidence, heads),
    )


def overlapping(spans: Spans, classes: int) -> np.ndarray:
    """The indices, in order, of the events that start inside an earlier one of their class and recording."""
    group = cells(spans, classes)
    order = np.flatnonzero(spans.offset > spans.onset)
    order = order[np.argsort(places(group, spans.onset)[order], kind="stable")]
    reached = np.maximum.accumulate(places(group, spans.offset)[order])
    return np.sort(order[1:][places(group, spans.onset)[order[1:]] < reached[:-1]])


def overlaps(
    events: Spans, event_group: np.ndarray, others: Spans, other_group: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices of each event and other that overlap, and the seconds shared. `events` are merged."""
    other, event = pairs(
        np.searchsorted(places(event_group, events.offset), places(other_group, others.onset), "right"),
        np.searchsorted(places(event_group, events.onset), places(other_group, others.offset), "left"),
    )
    start = np.maximum(events.onset[event], others.onset[other])
    return event, other, np.minimum(events.offset[event], others.offset[other]) - start


def without(spans: Spans, holes: Spans, classes: int) -> tuple[Spans, np.ndarray]:
    """The parts of each span outside the merged `holes` of its class, and which of them border on a hole."""
    if len(holes.onset) == 0:
        return spans, np.zeros(len(spans.onset), bool)
    cell, hole_cell = cells(spans, classes), cells(holes, classes)
    first = np.searchsorted(places(hole_cell, holes.offset), places(cell, spans.onset), "left")
    stop = np.searchsorted(places(hole_cell, holes.onset), places(cell, spans.offset), "right")
    # A span has a part before each hole that it touches, and one after the last.
    index, hole = pairs(first, stop + 1)
    whole, follows, precedes = spans.take(index), hole > first[index], hole < stop[index]
    onset = np.where(follows, holes.offset[hole - 1], whole.onset)
    offset = np.where(precedes, holes.onset.take(hole, mode="clip"), whole.offset)
    kept = (offset > onset) | ~(follows | precedes)
    return whole._replace(onset=onset, offset=offset).take(kept), (follows | precedes)[kept]


def sweep(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut two sets of integer intervals, each (2, intervals), at every start and stop.

    Returns the stretches (2, stretches) and how many intervals of `a` and of `b` lie over each.
    """
    # The two low bits say what happens at a position, so that a plain sort does for an argsort.
    marks = np.sort(np.concatenate([a[0] * 4, a[1] * 4 + 1, b[0] * 4 + 2, b[1] * 4 + 3]))
    position, kind = marks >> 2, marks[:-1] & 3
    steps = [1, -1, 0, 0], [0, 0, 1, -1]
    depth_a, depth_b = (np.array(row, np.int32)[kind].cumsum(dtype=np.int32) for row in steps)
    return np.stack([position[:-1], position[1:]]), depth_a, depth_b
