"""Pairing reference events with detections by their onsets and offsets (Mesaros et al. 2016)."""

import numpy as np
import pandas as pd

from earmark.events import Spans
from earmark.metrics.scoring import Scoring
from earmark.metrics.timeline import cells, pairs, places

FREE = -1


def matches(
    reference: Spans, detections: Spans, classes: int, scoring: Scoring
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the events and detections in a largest one-to-one pairing within each class."""
    event, detection = _within_collar(
        reference, cells(reference, classes), detections, cells(detections, classes), scoring
    )
    alone = (np.bincount(event)[event] == 1) & (np.bincount(detection)[detection] == 1)
    if alone.all():
        return event, detection
    won_event, won_detection = _largest_pairing(event[~alone], detection[~alone])
    return np.append(event[alone], won_event), np.append(detection[alone], won_detection)


def substitutions(missed: Spans, false: Spans, scoring: Scoring) -> np.ndarray:
    """The missed events that a false alarm of another class fits in time.

    Each takes the first free one in the table's order, as in sed_eval.
    """
    event, detection = _within_collar(missed, missed.recording, false, false.recording, scoring)
    order = np.lexsort((detection, event))
    substituted, used = set(), set()
    for e, d in zip(event[order].tolist(), detection[order].tolist(), strict=True):
        if e not in substituted and d not in used:
            substituted.add(e)
            used.add(d)
    return np.fromiter(substituted, int)


def _within_collar(
    reference: Spans,
    event_group: np.ndarray,
    detections: Spans,
    detection_group: np.ndarray,
    scoring: Scoring,
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of every event and detection that share a group and fit in time."""
    onsets = places(event_group, reference.onset)
    order = np.argsort(onsets, kind="stable")
    onsets, wanted = onsets[order], places(detection_group, detections.onset)
    # The search is a little wide: sed_eval's own comparison, rounding included, decides below.
    reach = 1j * (scoring.collar + 1e-6)
    detection, rank = pairs(np.searchsorted(onsets, wanted - reach), np.searchsorted(onsets, wanted + reach))
    event = order[rank]
    onset, offset = reference.onset[event], reference.offset[event]
    fits = np.abs(onset - detections.onset[detection]) <= scoring.collar
    if scoring.offset_share is not None:
        slack = np.maximum(scoring.collar, scoring.offset_share * (offset - onset))
        # A point label marks an onset, and says nothing of where the sound ends.
        fits &= (np.abs(offset - detections.offset[detection]) <= slack) | (offset == onset)
    return event[fits], detection[fits]


def _largest_pairing(event: np.ndarray, detection: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A maximum matching of the candidate pairs.

    scipy's maximum_bipartite_matching would do, but it takes exponential time on a chain of close events.
    """
    # Detections choose in the order of their first candidate, as in sed_eval. The pairing's size is the
    # same in any order, but the events that are left for substitutions are not.
    order = np.lexsort((detection, event))
    turn, detections = pd.factorize(detection[order])
    pairing = _Pairing(event[order], turn)
    waiting = [d for d in range(len(detections)) if not pairing.take_free(d)]
    while waiting:
        seen: set[int] = set()  # shared by a round's searches, so that a round takes linear time
        left = [d for d in waiting if not pairing.displace(d, seen)]
        waiting = left if len(left) < len(waiting) else []
    partner = np.array(pairing.partner)
    return np.flatnonzero(partner != FREE), detections[partner[partner != FREE]]


class _Pairing:
    """Flat arrays, read through memory views: a list for each detection would outgrow the processor's cache."""

    def __init__(self, event: np.ndarray, detection: np.ndarray) -> None:
        self._events = event[np.argsort(detection, kind="stable")].data
        self._first = np.append(0, np.bincount(detection).cumsum()).data
        self.partner = np.full(event.max() + 1, FREE).data  # each event's detection

    def candidates(self, detection: int) -> memoryview:
        return self._events[self._first[detection] : self._first[detection + 1]]

    def take_free(self, detection: int) -> bool:
        for event in self.candidates(detection):
            if self.partner[event] == FREE:
                self.partner[event] = detection
                return True
        return False

    def displace(self, first: int, seen: set[int]) -> bool:
        """Find a detection an event by moving others on to events that are free: the shortest augmenting path."""
        queue, partner = [first], self.partner
        displaced_by: dict[int, tuple[int, int]] = {}
        for detection in queue:
            if self.take_free(detection):
                while detection != first:
                    event, detection = displaced_by[detection]
                    partner[event] = detection
                return True
            for event in self.candidates(detection):
                if event not in seen:
                    seen.add(event)
                    displaced_by[partner[event]] = event, detection
                    queue.append(partner[event])
        return False
