"""Which classes a detector confuses, and its worst misses and false alarms."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from earmark.events import Spans
from earmark.metrics.matching import matches
from earmark.metrics.scoring import SCENARIOS, Scoring
from earmark.metrics.timeline import pairs, places

CROSS_TRIGGER = SCENARIOS["psds2"].cttc


class Mistake(NamedTuple):
    """A reference event that no detection matches, or the reverse."""

    recording: int
    label: int
    onset: float
    offset: float
    confidence: float
    covered: float  # the share of it that its class covers on the other side
    ends_wrong: bool  # one of those starts within the collar, so the offset is what to look at


class Overlaps(NamedTuple):
    """Every pair of a reference event and a detection, of any classes, that share time: (pairs,)."""

    event: np.ndarray
    detection: np.ndarray
    seconds: np.ndarray

    @classmethod
    def of(cls, reference: Spans, detections: Spans) -> Self:
        def starting_in(inner: Spans, outer: Spans, ties: bool) -> tuple[np.ndarray, np.ndarray]:
            onsets = places(inner.recording, inner.onset)
            order = np.argsort(onsets)
            first = onsets[order].searchsorted(
                places(outer.recording, outer.onset), "left" if ties else "right"
            )
            holder, rank = pairs(first, onsets[order].searchsorted(places(outer.recording, outer.offset)))
            return order[rank], holder

        # Of two events that overlap, one starts within the other.
        both = starting_in(reference, detections, True), starting_in(detections, reference, False)[::-1]
        event, detection = np.concatenate(both, axis=1)
        start = np.maximum(reference.onset[event], detections.onset[detection])
        return cls(
            event, detection, np.minimum(reference.offset[event], detections.offset[detection]) - start
        )


def confusions(reference: Spans, detections: Spans, classes: int) -> np.ndarray:
    """Counts (classes + 1, classes + 1) of what sounded against what was detected. The last class is "nothing".

    A detection that touches an event of its own class counts for that; otherwise for the event that covers
    most of it, if that is enough for a cross-trigger. The last column has the events that no own detection touches.
    """
    event, detection, seconds = Overlaps.of(reference, detections)
    own = reference.label[event] == detections.label[detection]
    share = np.where(own, np.inf, seconds / (detections.offset - detections.onset)[detection])
    order = np.argsort(-share, kind="stable")[: np.count_nonzero(share >= CROSS_TRIGGER)]
    explained, best = np.unique(detection[order], return_index=True)
    sounded = np.full(len(detections.label), classes)
    sounded[explained] = reference.label[event[order[best]]]
    counts = np.zeros((classes + 1, classes + 1), int)
    np.add.at(counts, (sounded, detections.label), 1)
    np.add.at(counts[:, classes], np.delete(reference.label, event[own]), 1)
    return counts


def worst(
    reference: Spans, detections: Spans, classes: int, scoring: Scoring, count: int
) -> tuple[list[Mistake], list[Mistake]]:
    """Misses and false alarms by the event score's rules: the longest and the most confident.

    Outright errors come before those that are only mistimed, and the classes take turns.
    """
    event, detection, seconds = Overlaps.of(reference, detections)
    own = reference.label[event] == detections.label[detection]
    on_time = own & (np.abs(reference.onset[event] - detections.onset[detection]) <= scoring.collar)

    def choose(spans: Spans, index: np.ndarray, matched: np.ndarray) -> list[Mistake]:
        length = spans.offset - spans.onset
        covered = np.bincount(index[own], seconds[own], len(length)) / np.maximum(length, 1e-9)
        table = pd.DataFrame(spans._asdict() | {"covered": covered.clip(max=1), "length": length})
        table = table.assign(ends_wrong=table.index.isin(index[on_time]), touched=covered > 0).drop(matched)
        table = table.sort_values(["covered", "confidence", "length"], ascending=[True, False, False])
        table["turn"] = table.groupby("label").cumcount()
        chosen = table.sort_values(["touched", "turn"])[:count]
        return [Mistake(*row) for row in chosen[list(Mistake._fields)].itertuples(index=False)]

    found, right = matches(reference, detections, classes, scoring)
    return choose(reference, event, found), choose(detections, detection, right)
