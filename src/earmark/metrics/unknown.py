"""Stretches in which nothing is known of a class. Every score and all tuning leave them out in one way.

Detections are cut at their borders, so the scores are those of the recordings with the stretches cut out.
"""

import numpy as np

from earmark.events import Spans
from earmark.metrics.timeline import cells, merged, overlaps, pairs, without

EVERY_CLASS = -1  # as a stretch's label
# Seconds. A detection of an ignored sound never ends exactly where its label does, and what spills over by no
# more than this is no false alarm. A point label, which has no extent of its own, reaches this far each way.
SPILL = 0.2
ROUNDING = 1e-6


def unknown_time(stretches: Spans, labels: Spans, classes: int, durations: np.ndarray | None) -> Spans:
    """For each class, the merged stretches that its scores leave out.

    `labels` are the reference's events, which stay known to their own class, and its tags, with NaN times. Beside
    events, a tag without any of its class says that the class occurs at an unknown time.
    """
    timed = ~np.isnan(labels.onset)
    events, tags = labels.take(timed), labels.take(~timed)
    tags = tags.take(np.isin(tags.recording, events.recording))
    tags = tags.take(~np.isin(cells(tags, classes), cells(events, classes)))
    stretches = _widened(Spans.join([stretches, throughout(tags.recording, tags.label)]))
    if len(stretches.onset) == 0:
        return stretches
    if durations is not None:  # systems that pad short clips report events past the end
        to_the_end = stretches.offset >= durations[stretches.recording] - 1e-3
        stretches = stretches._replace(offset=np.where(to_the_end, np.inf, stretches.offset))
    every = stretches.label == EVERY_CLASS
    index, label = pairs(np.where(every, 0, stretches.label), np.where(every, classes, stretches.label + 1))
    stretches = merged(stretches.take(index)._replace(label=label), classes)
    return without(stretches, merged(_widened(events), classes), classes)[0]


def throughout(recording: np.ndarray, label: np.ndarray | int = EVERY_CLASS) -> Spans:
    """Stretches that fill these recordings."""
    ones = np.ones(len(recording))
    return Spans(recording, np.broadcast_to(label, ones.shape), 0 * ones, np.inf * ones, ones)


def known_parts(detections: Spans, unknown: Spans, reference: Spans, classes: int) -> Spans:
    """What is scored of the detections: all that lies outside `unknown_time`, but for what merely spills out."""
    if len(unknown.onset) == 0:
        return detections
    is_tag = np.isnan(detections.onset)
    tags = detections.take(is_tag)
    # A tag may be of what sounds in the stretch, so it can only be right.
    unsure = np.isin(cells(tags, classes), np.setdiff1d(cells(unknown, classes), cells(reference, classes)))
    parts, at_border = without(detections.take(~is_tag), unknown, classes)
    short = np.flatnonzero(at_border & (parts.offset - parts.onset <= SPILL + ROUNDING))
    events, spills = merged(_widened(reference), classes), parts.take(short)
    _, on_event, _ = overlaps(events, cells(events, classes), spills, cells(spills, classes))
    kept = np.delete(np.arange(len(parts.onset)), np.delete(short, on_event))
    return Spans.join([parts.take(kept), tags.take(~unsure)])


def known_seconds(unknown: Spans, durations: np.ndarray, classes: int) -> np.ndarray:
    """How much of each recording is scored for each class, (recordings, classes)."""
    onset, offset = np.minimum([unknown.onset, unknown.offset], durations[unknown.recording])
    lost = np.bincount(cells(unknown, classes), offset - onset, len(durations) * classes)
    return durations[:, None] - lost.reshape(len(durations), classes)


def known_frames(edges: np.ndarray, onset: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Which frames between `edges` (frames + 1,) reach outside the ordered stretches of one class."""
    last = np.searchsorted(onset, edges[:-1] + ROUNDING) - 1
    return (last < 0) | (edges[1:] > offset[last] + ROUNDING)


def _widened(spans: Spans) -> Spans:
    reach = SPILL * (spans.onset == spans.offset)
    return spans._replace(onset=np.maximum(spans.onset - reach, 0), offset=spans.offset + reach)
