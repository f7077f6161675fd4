"""True positives, false positives and false negatives for each recording and class.

Counts are (recordings, classes, 3), in that order, and add up over any set of recordings.
`shape` is (recordings, classes).
"""

import numpy as np

from earmark.events import NO_SPANS, Spans
from earmark.metrics.matching import matches, substitutions
from earmark.metrics.scoring import SCENARIOS, Scenario, Scoring
from earmark.metrics.timeline import cells, merged, overlaps, sweep
from earmark.metrics.unknown import known_parts

Shape = tuple[int, int]


def f1(counts: np.ndarray) -> np.ndarray:
    """2 TP / (2 TP + FP + FN) over the last axis; 0 where nothing was counted."""
    twice = 2 * counts[..., 0]
    total = twice + counts[..., 1] + counts[..., 2]
    return twice / np.where(total > 0, total, 1)


def error_rate(counts: np.ndarray) -> np.ndarray:
    """One class's (FP + FN) / (TP + FN) over the last axis; its false positives where it never occurs."""
    actual = counts[..., 0] + counts[..., 2]
    return (counts[..., 1] + counts[..., 2]) / np.where(actual > 0, actual, 1)


def class_counts(
    reference: Spans, detections: Spans, shape: Shape, scoring: Scoring, unknown: Spans = NO_SPANS
) -> np.ndarray:
    """The counts behind `scoring.metric`, outside the `unknown_time`."""
    detections = known_parts(detections, unknown, reference, shape[1])
    if scoring.metric not in SCENARIOS:
        count = event_counts if scoring.metric.startswith("event") else segment_counts
        return count(reference, detections, shape, scoring)
    counted = intersection_counts(reference, detections, shape, SCENARIOS[scoring.metric])
    if (points := point_classes(reference, shape[1])).any():  # which nothing can overlap
        counted[:, points] = event_counts(reference, detections, shape, scoring)[:, points]
    return counted


def point_classes(reference: Spans, classes: int) -> np.ndarray:
    """Which classes are labelled by points alone, (classes,). They are scored by their onsets."""
    is_point = reference.onset == reference.offset
    points, others = (np.bincount(reference.label[own], minlength=classes) for own in (is_point, ~is_point))
    return (points > 0) & (others == 0)


def class_merit(counts: np.ndarray, scoring: Scoring) -> np.ndarray:
    """What tuning maximises for each class, from `class_counts` summed over recordings: (..., 3) to (...)."""
    return f1(counts) if scoring.higher_is_better else -error_rate(counts)


def tally(spans: Spans, shape: Shape) -> np.ndarray:
    """The number of events, (recordings, classes)."""
    return _count(cells(spans, shape[1]), shape)


def event_counts(reference: Spans, detections: Spans, shape: Shape, scoring: Scoring) -> np.ndarray:
    """Counts of events, matched within the collar."""
    event, _ = matches(reference, detections, shape[1], scoring)
    found = _count(cells(reference, shape[1])[event], shape)
    return np.stack([found, tally(detections, shape) - found, tally(reference, shape) - found], -1)


def event_errors(reference: Spans, detections: Spans, shape: Shape, scoring: Scoring) -> np.ndarray:
    """Substitutions + deletions + insertions of events, (recordings,)."""
    event, detection = matches(reference, detections, shape[1], scoring)
    missed = reference.take(np.delete(np.arange(len(reference.onset)), event))
    false = detections.take(np.delete(np.arange(len(detections.onset)), detection))
    missed = missed.take(np.delete(np.arange(len(missed.onset)), substitutions(missed, false, scoring)))
    return np.bincount(np.append(missed.recording, false.recording), minlength=shape[0])


def segment_counts(reference: Spans, detections: Spans, shape: Shape, scoring: Scoring) -> np.ndarray:
    """Counts of segments. A class is active in each segment that one of its events reaches into."""
    (start, stop), state, width = _segment_states(reference, detections, shape[1], scoring.segment)
    cell = start // width * 3 + np.array([0, 2, 1, 0])[state]
    return _count(cell, (*shape, 3), (stop - start) * (state > 0))


def segment_errors(reference: Spans, detections: Spans, shape: Shape, scoring: Scoring) -> np.ndarray:
    """Substitutions + deletions + insertions, which in each segment make max(FN, FP), (recordings,)."""
    stretches, state, width = _segment_states(reference, detections, shape[1], scoring.segment)
    cell = stretches[0] // width
    stretches += (cell // shape[1] - cell) * width  # all classes of a recording on top of each other
    (start, stop), missed, false = sweep(stretches[:, state == 1], stretches[:, state == 2])
    return _count(start // width, shape[:1], (stop - start) * np.maximum(missed, false))


def intersection_counts(reference: Spans, detections: Spans, shape: Shape, scenario: Scenario) -> np.ndarray:
    """Counts by overlap: events found, false alarms, events missed."""
    detections = detections.take(~point_classes(reference, shape[1])[detections.label])
    reference, detections = merged(reference, shape[1]), merged(detections, shape[1])
    found, false = intersect(reference, detections, shape[1], scenario)
    kinds = reference.take(found), detections.take(false), reference.take(~found)
    return np.stack([tally(spans, shape) for spans in kinds], -1)


def intersect(
    reference: Spans, detections: Spans, classes: int, scenario: Scenario
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the merged events that pass the GTC, and of the merged detections that fail the DTC."""
    event, detection, shared = overlaps(
        reference, cells(reference, classes), detections, cells(detections, classes)
    )
    false = shares(detections, detection, shared) < scenario.dtc
    return shares(reference, event, shared * ~false[detection]) >= scenario.gtc, false


def shares(spans: Spans, index: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The share of each event's length that its overlaps add up to."""
    return np.bincount(index, seconds / (spans.offset - spans.onset)[index], len(spans.onset))


def segments_of(spans: Spans, segment: float) -> np.ndarray:
    """The first segment that each event reaches into, and the one after its last, (2, events)."""
    first = np.floor(spans.onset / segment)
    stop = np.where(spans.offset == spans.onset, first + 1, np.ceil(spans.offset / segment))
    return np.maximum([first, stop], 0).astype(np.int64)


def _count(cell: np.ndarray, shape: tuple[int, ...], weights: np.ndarray | None = None) -> np.ndarray:
    return np.bincount(cell, weights, int(np.prod(shape))).astype(int, copy=False).reshape(shape)


def _segment_states(
    reference: Spans, detections: Spans, classes: int, segment: float
) -> tuple[np.ndarray, np.ndarray, int]:
    """Stretches of segments (2, stretches), with `width` segments for each cell, laid end to end, and their states.

    The state is 1 for active in the reference, plus 2 for active in the detections.
    """
    width = int(max(reference.offset.max(initial=0), detections.offset.max(initial=0)) / segment) + 2

    as_onsets = point_classes(reference, classes)[detections.label]
    detections = detections._replace(offset=np.where(as_onsets, detections.onset, detections.offset))
    stretches, actual, detected = sweep(
        *(segments_of(spans, segment) + cells(spans, classes) * width for spans in (reference, detections))
    )
    return stretches, (actual > 0) + 2 * (detected > 0), width
