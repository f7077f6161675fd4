"""Labelled recordings as tuning sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.corpus.corpus import Part
from earmark.decoding.runs import Runs
from earmark.events import NO_SPANS, Spans
from earmark.metrics.counts import class_counts
from earmark.metrics.scoring import Scoring
from earmark.metrics.unknown import EVERY_CLASS, throughout, unknown_time


def numbered_labels(part: Part, classes: Sequence[str]) -> tuple[Spans, Spans]:
    """A part's labels of these classes, with NaN as the times of tags, and its unknown stretches."""
    numbers = {None: EVERY_CLASS} | {name: number for number, name in enumerate(classes)}

    def spans(rows: list[tuple[int, float, float, str | None]]) -> Spans:
        kept = [(number, numbers[label], *times) for number, *times, label in rows if label in numbers]
        recording, label, onset, offset = np.array(kept, float).reshape(-1, 4).T
        return Spans(recording.astype(int), label.astype(int), onset, offset, np.ones(len(kept)))

    events = [(number, e.onset, e.offset, e.label) for number, r in enumerate(part) for e in r.events]
    tags = [(number, np.nan, np.nan, tag) for number, r in enumerate(part) for tag in r.tags]
    unknown = [(number, u.onset, u.offset, u.label) for number, r in enumerate(part) for u in r.unknown]
    return spans([*events, *tags]), spans(unknown)


def timed_reference(part: Part, classes: Sequence[str]) -> tuple[Spans, Spans]:
    """A part's events and its `unknown_time`, which takes in the recordings that have only tags."""
    labels, stretches = numbered_labels(part, classes)
    weak = throughout(np.flatnonzero([r.has_only_tags for r in part]))
    durations = np.array([recording.duration for recording in part])
    unknown = unknown_time(Spans.join([stretches, weak]), labels, len(classes), durations)
    return labels.take(~np.isnan(labels.onset)), unknown


@dataclass(frozen=True)
class TuningSet:
    """A model's outputs (frames, outputs, classes) for labelled recordings, and what to score them by."""

    outputs: Sequence[np.ndarray]
    hop: float
    durations: np.ndarray
    reference: Spans
    classes: tuple[str, ...]
    scoring: Scoring
    unknown: Spans = NO_SPANS

    @cached_property
    def starts(self) -> np.ndarray:
        """Each recording's first frame when they lie end to end, with one silent frame after each."""
        return np.cumsum([0, *(len(outputs) + 1 for outputs in self.outputs)])

    def end_to_end(self, curves: Sequence[np.ndarray]) -> np.ndarray:
        silent = np.zeros_like(curves[0][:1])
        return np.concatenate([piece for curve in curves for piece in (curve, silent)])

    def runs(self, curves: np.ndarray, thresholds: np.ndarray) -> Runs:
        """The runs of curves that lie end to end, with class * recordings + recording as their channel."""
        runs = Runs.over(curves, thresholds)
        recording = np.searchsorted(self.starts, runs.start, "right") - 1
        first = self.starts[recording]
        channel = runs.channel * len(self.outputs) + recording
        return Runs(channel, runs.start - first, runs.stop - first, runs.peak, runs.peak_at - first)

    def spans(self, runs: Runs) -> Spans:
        label, recording = np.divmod(runs.channel, len(self.outputs))
        offset = np.minimum(runs.stop * self.hop, self.durations[recording])
        return Spans(recording, label, (runs.start * self.hop).round(6), offset.round(6), runs.peak)

    def counts(self, detections: Spans) -> np.ndarray:
        """(recordings, classes, 3)"""
        shape = len(self.outputs), len(self.classes)
        return class_counts(self.reference, detections, shape, self.scoring, self.unknown)
