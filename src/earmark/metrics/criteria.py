"""PSDS's three criteria for the detections of every threshold of one class's score curve.

All recordings lie end to end on one line of whole microseconds, on which overlaps add up without rounding.
"""

from typing import NamedTuple, Self

import numpy as np

from earmark.compiled import compiled
from earmark.events import Spans
from earmark.metrics.psds import Truth
from earmark.metrics.scoring import Scenario
from earmark.metrics.timeline import cells
from earmark.metrics.unknown import SPILL

TICKS = 1e6  # a second


class Line(NamedTuple):
    """The reference on the line, cut into stretches at every onset and offset."""

    width: int  # the ticks given to each recording
    starts: np.ndarray  # (stretches,)
    active: np.ndarray  # (stretches, classes)
    before: np.ndarray  # the ticks of each class before a stretch starts, (stretches, classes)
    rivals: np.ndarray  # recording by recording, its classes on which a cross-trigger has a cost
    first_rival: np.ndarray  # where each recording's begin, (recordings + 1,)

    @classmethod
    def of(cls, truth: Truth, longest: float, scenario: Scenario) -> Self:
        width = int(max(longest, truth.events.offset.max()) * TICKS) + 2
        onset, offset = borders(truth.events, width)
        starts = np.unique(np.concatenate([[0], onset, offset]))
        steps = np.zeros((len(starts), truth.classes), np.int8)
        np.add.at(steps, (np.searchsorted(starts, onset), truth.events.label), 1)
        np.add.at(steps, (np.searchsorted(starts, offset), truth.events.label), -1)
        active = steps.cumsum(0, dtype=np.int8)
        before = np.zeros(active.shape, np.int64)
        np.cumsum(active[:-1] * np.diff(starts)[:, None], axis=0, out=before[1:])
        costly = np.unique(cells(truth.events, truth.classes)) if scenario.alpha_ct else np.empty(0, np.int64)
        recording, rivals = np.divmod(costly, truth.classes)
        first_rival = np.searchsorted(recording, np.arange(len(truth.durations) + 1))
        return cls(width, starts, active, before, rivals, first_rival)


def ticks(recording: np.ndarray | int, seconds: np.ndarray, width: int) -> np.ndarray:
    return recording * width + np.rint(seconds * TICKS).astype(np.int64)


def borders(spans: Spans, width: int) -> np.ndarray:
    return ticks(spans.recording, np.stack([spans.onset, spans.offset]), width)


def found_events(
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


@compiled()
def detection_criteria(
    values: np.ndarray,
    edges: np.ndarray,
    unknown: np.ndarray,
    line: Line,
    label: int,
    costs: np.ndarray,
    dtc: float,
    cttc: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The DTC and CTTC for the detections of every threshold. `values` must end in -inf.

    Returns the change in false alarms at each frame's level (frames,), and for the detections that pass,
    their first frame, the one after their last, their lowest, and the one that joins them (detections, 4).
    """
    width, starts, active, before, rivals, first_rival = line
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
            spills = (unknown[stop] or unknown[start - 1]) and own == 0 and length <= SPILL * TICKS + 1
            if own >= max(np.rint(dtc * length), 1):
                passing[passed] = start, stop, lowest, joining
                passed += 1
            elif length > 0 and not spills:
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
