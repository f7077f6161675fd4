"""What a reader of the scores should know about the inputs."""

from collections.abc import Iterable, Iterator

import numpy as np

from earmark.metrics.comparison import Comparison
from earmark.metrics.counts import point_classes
from earmark.metrics.scoring import Scoring
from earmark.metrics.timeline import overlapping
from earmark.metrics.unknown import known_seconds

EXAMPLES = 3


def notes(comparison: Comparison, scoring: Scoring) -> list[str]:
    return [
        *comparison.remarks,
        *_on_files(comparison),
        *_on_labels(comparison),
        *_on_curves(comparison, scoring),
    ]


def overlap_notes(comparison: Comparison) -> Iterator[str]:
    """Name the events that start inside another of their class, which often is a row entered twice."""
    detections = comparison.uncut if len(comparison.unknown.onset) else comparison.detections
    sides = {"reference events": comparison.reference, "detections": detections}
    for (side, spans), origins in zip(sides.items(), comparison.origins, strict=True):
        if spans is None or not len(found := overlapping(spans, len(comparison.classes))):
            continue
        cases = []
        for row in found[:EXAMPLES]:
            name, label = comparison.names[spans.recording[row]], comparison.classes[spans.label[row]]
            place = name if origins is None else "{}, line {:.0f}".format(*origins.iloc[row])
            cases.append(f"{place} ({label!r} at {spans.onset[row]:g} s)")
        more = f"; and {len(found) - EXAMPLES:,} more" * (len(found) > EXAMPLES)
        yield (
            f"{len(found):,} of the {side} overlap another of their class: {'; '.join(cases)}{more}. "
            "Event scores count each, and they are merged for PSDS and intersection F1."
        )


def _on_files(comparison: Comparison) -> Iterator[str]:
    if unlisted := comparison.unlisted:
        yield f"Not in the reference, so not scored: {', '.join(unlisted)}."
    if absent := len(comparison.names) - comparison.covered:
        yield f"The detections never name {absent} of the reference's files. Their events count as missed."
    if weak := np.count_nonzero(~comparison.strong):
        yield f"{weak} of the reference's files have labels without times and count only for tagging."
    if partly := len(np.unique(comparison.unknown.recording)):
        share = ""
        if (durations := comparison.durations) is not None and durations.sum() > 0:
            known = known_seconds(comparison.unknown, durations, len(comparison.classes)).mean(1).sum()
            share = f": {1 - known / durations.sum():.1%} of all time, as a mean over the classes"
        yield f"Unknown stretches in {partly} of the reference's files count neither for nor against{share}."


def _on_labels(comparison: Comparison) -> Iterator[str]:
    classes, events = len(comparison.classes), comparison.in_time(comparison.reference)
    yield from (f"{label!r} is read as {known!r}." for label, known in comparison.respelled.items())
    if extra := sorted(set(range(classes)) - set(comparison.reference.label.tolist())):
        yield f"Detected but not in the reference, so in no macro mean or PSDS: {_named(comparison, extra)}."
    if comparison.frame_scores:
        scored = np.flatnonzero((np.array(comparison.columns) >= 0).any(0))
        if unscored := np.setdiff1d(comparison.reference.label, scored).tolist():
            yield f"The frame scores lack these classes, which count as missed: {_named(comparison, unscored)}."
    yield from overlap_notes(comparison)
    if points := np.count_nonzero(events.offset == events.onset):
        only = np.flatnonzero(point_classes(events, classes))
        lacking = f"there is neither for {_named(comparison, only)}" if len(only) else "those leave them out"
        yield (
            f"{points} reference events are points, and are scored by their onsets alone. "
            f"PSDS and intersection F1 measure overlap, which a point cannot have, so {lacking}."
        )


def _on_curves(comparison: Comparison, scoring: Scoring) -> Iterator[str]:
    if comparison.truth and not comparison.frame_scores and comparison.detections is not None:
        points = "the confidences of" if comparison.has_confidences else "one operating point,"
        yield f"PSDS is from {points} the detected events. Frame scores give it over all thresholds."
    if scoring.has_mpauc and (comparison.durations is None or comparison.detections is None):
        yield "There is no mpAUC, which needs frame scores, or one table of events and the recordings' durations."


def _named(comparison: Comparison, labels: Iterable[int]) -> str:
    return ", ".join(repr(comparison.classes[label]) for label in labels)
