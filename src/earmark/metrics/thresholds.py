"""Intersection counts at every threshold of a score curve, exactly and in one pass (after Ebbers et al. 2022).

As the threshold falls, a detection appears at the level of its lowest frame and lasts until a neighbouring
frame joins it. So a curve of n frames has at most n detections over all thresholds, and each is decoded once.
All recordings lie end to end on one line of whole microseconds, on which overlaps add up without rounding.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numba
import numpy as np

from earmark.events import FrameScores, Spans
from earmark.metrics.psds import Changes, Truth
from earmark.metrics.scoring import Scenario
from earmark.metrics.timeline import lanes, merged

TICKS = 1e6  # a second
GATHERED = 2**22  # scores copied in one pass over the recordings


class Line(NamedTuple):
    """The reference on the line, cut into stretches at every onset and offset."""

    width: int  # the ticks given to each recording
    starts: np.ndarray  # (stretches,)
    active: np.ndarray  # (stretches, classes)
    before: np.ndarray  # the ticks of each class before a stretch starts, (stretches, classes)
    costs: np.ndarray  # of a cross-trigger, (classes,)
    rivals: np.ndarray  # recording by recording, its classes that have such a cost
    first_rival: np.ndarray  # where each recording's begin, (recordings + 1,)

    @classmethod
    def of(cls, truth: Truth, longest: float, scenario: Scenario) -> Self:
        width = int(max(longest, truth.events.offset.max()) * TICKS) + 2
        onset, offset = _borders(truth.events, width)
        starts = np.unique(np.concatenate([[0], onset, offset]))
        steps = np.zeros((len(starts), truth.classes), np.int8)
        np.add.at(steps, (np.searchsorted(starts, onset), truth.events.label), 1)
        np.add.at(steps, (np.searchsorted(starts, offset), truth.events.label), -1)
        active = steps.cumsum(0, dtype=np.int8)
        before = np.zeros(active.shape, np.int64)
        np.cumsum(active[:-1] * np.diff(starts)[:, None], axis=0, out=before[1:])
        costs = truth.cross_trigger_costs(scenario)
        costly = lanes(truth.events, truth.classes)[costs[truth.events.label] > 0]
        recording, rivals = np.divmod(np.unique(costly), truth.classes)
        first_rival = np.searchsorted(recording, np.arange(len(truth.durations) + 1))
        return cls(width, starts, active, before, costs, rivals, first_rival)


def frame_changes(
    truth: Truth, scores: Sequence[FrameScores | None], columns: Sequence[np.ndarray], scenario: Scenario
) -> Iterable[Changes]:
    """Each occurring class's changes over all thresholds.

    For each recording, `columns` (classes,) says where its scores hold each class, or -1.
    """
    scored = [(r, s, columns[r]) for r, s in enumerate(scores) if s is not None and len(s.values)]
    longest = max((max(s.duration, len(s.values) * s.hop) for _, s, _ in scored), default=0)
    line = Line.of(truth, longest, scenario)
    # Each recording ends in a frame that passes no threshold, so that no detection reaches into the next.
    firsts = [0, *accumulate(len(s.values) + 1 for _, s, _ in scored)]
    edges = np.zeros(firsts[-1], np.int64)
    for (recording, s, _), (first, stop) in zip(scored, pairwise(firsts), strict=True):
        edges[first:stop] = _ticks(recording, s.edges, line.width)
    dtype = np.result_type(np.float32, *{s.values.dtype for _, s, _ in scored})
    at_once = max(1, GATHERED // (len(edges) + 1))
    for labels in np.split(truth.occurring, range(at_once, len(truth.occurring), at_once)):
        curves = np.full((len(labels), len(edges)), -np.inf, dtype)
        for (_, s, column), (first, stop) in zip(scored, pairwise(firsts), strict=True):
            known = column[labels] >= 0
            curves[known, first : stop - 1] = s.values.T[column[labels[known]]]
        for label, values in zip(labels, curves, strict=True):
            yield _changes(truth, line, label, edges, values, scenario)


def confidence_changes(truth: Truth, detections: Spans, scenario: Scenario) -> Iterable[Changes]:
    """The same for events with confidences: each is one frame of a curve, between frames that never pass."""
    detections = merged(detections, truth.classes)
    line = Line.of(truth, detections.offset.max(initial=0), scenario)
    for label in truth.occurring:
        own = detections.take(detections.label == label)
        values = np.stack([own.confidence, np.full(len(own.onset), -np.inf)], axis=1).ravel()
        yield _changes(truth, line, label, _borders(own, line.width).T.ravel(), values, scenario)


def _ticks(recording: np.ndarray | int, seconds: np.ndarray, width: int) -> np.ndarray:
    return recording * width + np.rint(seconds * TICKS).astype(np.int64)


def _borders(spans: Spans, width: int) -> np.ndarray:
    return _ticks(spans.recording, np.stack([spans.onset, spans.offset]), width)


def _changes(
    truth: Truth, line: Line, label: int, edges: np.ndarray, values: np.ndarray, scenario: Scenario
) -> Changes:
    """One class's changes, for frames that start at `edges` and score `values`, both (frames,)."""
    alarms, passing = _judge(values, edges, line, label, scenario.dtc, scenario.cttc)
    start, stop, lowest, joining = passing.T
    frame, found = _found(
        _borders(truth.of_class(label), line.width),
        edges[start],
        edges[stop],
        lowest,
        joining,
        values,
        scenario.gtc,
    )
    found = np.bincount(frame, found, len(values))
    frame = np.flatnonzero(((alarms != 0) | (found != 0)) & (values > -np.inf))
    return Changes(values[frame], edges[frame] // line.width, found[frame], alarms[frame])


def _found(
    events: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    lowest: np.ndarray,
    joining: np.ndarray,
    values: np.ndarray,
    gtc: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The GTC: frames at whose level events (2, events) are found or lost, and how many.

    The detections passed the DTC. Each lasts from the level of frame `lowest` to that of frame `joining`.
    """
    onset, offset = events
    first, last = np.searchsorted(offset, start, "right"), np.searchsorted(onset, stop) - 1
    # Events between a detection's first and last lie wholly inside it and need no sums of their own.
    inner = np.flatnonzero(last - first > 1)
    inside = (last - first - 1)[inner]
    detection = np.append(np.arange(len(first)), np.flatnonzero(last > first))
    event = np.append(first, last[last > first])
    shared = np.minimum(offset[event], stop[detection]) - np.maximum(onset[event], start[detection])
    frame, event = np.append(lowest[detection], joining[detection]), np.tile(event, 2)
    order = np.argsort(values[frame])[::-1]
    order = order[np.argsort(event[order].astype(np.min_scalar_type(len(onset))), kind="stable")]
    # Every overlap is gained and lost again, so the sum is back at zero where the next event begins.
    covered = np.append(shared, -shared)[order].cumsum()
    is_found = covered >= np.maximum(np.rint(gtc * (offset - onset)), 1)[event[order]]
    return (
        np.concatenate([frame[order], lowest[inner], joining[inner]]),
        np.concatenate([np.diff(is_found.astype(int), prepend=0), inside, -inside]),
    )


@numba.njit(cache=True, nogil=True)
def _judge(
    values: np.ndarray, edges: np.ndarray, line: Line, label: int, dtc: float, cttc: float
) -> tuple[np.ndarray, np.ndarray]:
    """The DTC and CTTC for the detections of every threshold. `values` must end in -inf.

    Returns the change in false alarms at each frame's level (frames,), and for the detections that pass,
    their first frame, the one after their last, their lowest, and the one that joins them (detections, 4).
    """
    width, starts, active, before, costs, rivals, first_rival = line
    alarms = np.zeros(len(values))
    passing = np.empty((len(values), 4), np.int32)
    stretch = np.empty(len(values), np.int32)
    rising = np.empty(len(values), np.intp)  # a stack of the frames that are lower than all after them
    passed = depth = b = 0  # a and b are the stretches in which a detection starts and stops
    for stop in range(len(values)):
        while b + 1 < len(starts) and starts[b + 1] <= edges[stop]:
            b += 1
        stretch[stop] = b
        while depth and values[rising[depth - 1]] >= values[stop]:
            depth -= 1
            lowest = rising[depth]
            if values[lowest] == values[stop]:
                continue
            start = rising[depth - 1] + 1 if depth else 0
            joining = start - 1 if depth and values[start - 1] > values[stop] else stop
            a, length = stretch[start], edges[stop] - edges[start]
            into_a, into_b = edges[start] - starts[a], edges[stop] - starts[b]
            own = before[b, label] + active[b, label] * into_b - before[a, label] - active[a, label] * into_a
            if own >= max(np.rint(dtc * length), 1):
                passing[passed] = start, stop, lowest, joining
                passed += 1
            elif length > 0:
                cost, enough = 1.0, max(np.rint(cttc * length), 1)
                recording = edges[start] // width
                for rival in range(first_rival[recording], first_rival[recording + 1]):
                    c = rivals[rival]
                    shared = before[b, c] + active[b, c] * into_b - before[a, c] - active[a, c] * into_a
                    cost += costs[c] * (shared >= enough) * (c != label)
                alarms[lowest] += cost
                alarms[joining] -= cost
        rising[depth] = stop
        depth += 1
    return alarms, passing[:passed]
