"""The misses and false alarms of the event score, each with its cause."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from earmark.events import Spans
from earmark.metrics.matching import matches
from earmark.metrics.scoring import SCENARIOS, Scoring
from earmark.metrics.timeline import pairs, places

CROSS_TRIGGER = SCENARIOS["psds2"].cttc
NEAR = 2  # collars between an event and a detection, up to which one is a near miss of the other


class Cause(IntEnum):
    """What lies at a mistake on the other side: among the detections for a miss, in the reference for a false alarm.

    Where several apply, the first counts.
    """

    MISTIMED = 0  # one of its class that is unmatched too
    SHARED = 1  # one of its class that is matched to another
    OTHER_CLASS = 2
    NOTHING = 3


class Mistake(NamedTuple):
    """A reference event that no detection matches, or the reverse. `other_` is what its cause speaks of."""

    recording: int
    label: int
    onset: float
    offset: float
    confidence: float
    cause: int
    other_label: int
    other_onset: float
    other_offset: float

    @property
    def mistimed(self) -> bool:
        return self.cause <= Cause.SHARED


@dataclass(frozen=True)
class Mistakes:
    """The tables have a column for each field of `Mistake`."""

    found: np.ndarray  # each class's matched events, (classes,)
    misses: pd.DataFrame
    false_alarms: pd.DataFrame

    @classmethod
    def of(cls, reference: Spans, detections: Spans, classes: int, scoring: Scoring) -> Self:
        found, right = matches(reference, detections, classes, scoring)
        is_found = np.isin(np.arange(len(reference.onset)), found)
        is_right = np.isin(np.arange(len(detections.onset)), right)
        event, detection = _near(reference, detections, NEAR * scoring.collar)
        a, b = reference.take(event), detections.take(detection)
        shared = np.minimum(a.offset, b.offset) - np.maximum(a.onset, b.onset)
        apart = np.abs(a.onset - b.onset)
        own, together = a.label == b.label, apart <= scoring.collar

        def explained(
            spans: Spans, matched: np.ndarray, index: np.ndarray, others: Spans, unmatched: np.ndarray
        ) -> pd.DataFrame:
            """`index`, `others` and whether those are `unmatched` have one entry for each near pair."""
            share = shared.clip(0) / np.maximum(spans.offset - spans.onset, 1e-9)[index]
            crossing = ~own & (together | (share >= CROSS_TRIGGER))
            if spans is reference:
                crossing &= unmatched  # a right detection of a sound at the same time explains no miss
            causes = [own & unmatched, own & (together | (shared > 0)), crossing]
            cause = np.select(causes, list(Cause)[:-1], Cause.NOTHING)
            order = np.lexsort((apart, -share, cause))
            order = order[cause[order] != Cause.NOTHING]
            numbers, first = np.unique(index[order], return_index=True)
            partners = pd.DataFrame(others.take(order[first])._asdict(), numbers).add_prefix("other_")
            table = pd.DataFrame(spans._asdict()).join(partners.assign(cause=cause[order[first]]))
            table = table[~matched].fillna({"cause": Cause.NOTHING, "other_label": -1})
            return table[list(Mistake._fields)].astype({"cause": int, "other_label": int})

        return cls(
            np.bincount(reference.label[found], minlength=classes),
            explained(reference, is_found, event, b, ~is_right[detection]),
            explained(detections, is_right, detection, a, ~is_found[event]),
        )

    def confusions(self) -> np.ndarray:
        """Counts (classes + 2, classes + 1) of what sounded against what was detected.

        The diagonal has the event score's true positives, and the last column its false negatives. The rest of a
        class's column has its false positives: those on each other class, those mistimed, and those on no event.
        """
        classes, alarms = len(self.found), self.false_alarms
        counts = np.pad(np.diag(self.found), ((0, 2), (0, 1)))
        causes = [alarms["cause"] == Cause.OTHER_CLASS, alarms["cause"] == Cause.NOTHING]
        sounded = np.select(causes, [alarms["other_label"], classes + 1], classes)
        np.add.at(counts, (sounded, alarms["label"]), 1)
        np.add.at(counts[:, -1], self.misses["label"], 1)
        return counts


def worst_first(mistakes: pd.DataFrame) -> Iterator[Mistake]:
    """The most confident and longest first, and those that are only mistimed last.

    The classes take turns, and within a class so do the recordings.
    """
    table = mistakes.assign(
        length=mistakes["offset"] - mistakes["onset"], mistimed=mistakes["cause"] <= Cause.SHARED
    ).sort_values(["confidence", "length"], ascending=False)
    for keys in ["mistimed", "label", "recording"], ["mistimed", "label"]:
        table = table.assign(turn=table.groupby(keys).cumcount()).sort_values(["mistimed", "turn"])
    return (Mistake(*row) for row in table[list(Mistake._fields)].itertuples(index=False))


def _near(reference: Spans, detections: Spans, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The indices of every event and detection, of any classes, that overlap or are less than `reach` apart."""

    def starting_in(inner: Spans, outer: Spans, ties: bool) -> tuple[np.ndarray, np.ndarray]:
        onsets = places(inner.recording, inner.onset)
        order = np.argsort(onsets)
        first = onsets[order].searchsorted(places(outer.recording, outer.onset), "left" if ties else "right")
        holder, rank = pairs(first, onsets[order].searchsorted(places(outer.recording, outer.offset)))
        return order[rank], holder

    # Of two intervals that overlap, one starts within the other.
    widened = reference._replace(onset=reference.onset - reach, offset=reference.offset + reach)
    both = starting_in(widened, detections, True), starting_in(detections, widened, False)[::-1]
    event, detection = np.concatenate(both, axis=1)
    return event, detection
