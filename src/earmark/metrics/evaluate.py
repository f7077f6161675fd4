"""Scoring a system against a reference: the object that `earmark evaluate --json` prints."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, get_args

import numpy as np
import pandas as pd

from earmark.errors import InputError
from earmark.events import FrameScores, Spans
from earmark.metrics import measures
from earmark.metrics.comparison import Comparison
from earmark.metrics.counts import tally
from earmark.metrics.inputs import check_frame_scores
from earmark.metrics.scoring import Metric, Scoring
from earmark.metrics.timeline import merged

Detections: TypeAlias = pd.DataFrame | Mapping[str, FrameScores] | Sequence[pd.DataFrame]

RESAMPLES = 1000
OVERALL = (
    *get_args(Metric),
    "intersection_f1_macro",
    "intersection_f1_micro",
    "tagging_f1_macro",
    "tagging_f1_micro",
    "map",
)
BY_CLASS = (
    *(f"{kind}_{measure}" for kind in measures.KINDS for measure in ("f1", "precision", "recall")),
    *("event_er", "segment_er", "ap", "psds1", "psds2"),
)


def evaluate(
    reference: pd.DataFrame,
    detections: Detections,
    *,
    protocol: str = "dcase2019",
    collar: float | None = None,
    durations: Mapping[str, float] | None = None,
    threshold: float = 0.5,
    intervals: bool = False,
) -> dict[str, Any]:
    """Score `detections`: an event table, frame scores by file name, or one table for each operating point.

    PSDS of tables needs the recordings' `durations` in seconds. Frame scores over `threshold` make the
    events for F1 and error rates. `intervals` adds 95 % bootstrap intervals. Undefined scores are None.
    """
    scoring = Scoring.of(protocol, collar=collar)
    return summarise(compare(reference, detections, durations, threshold), scoring, intervals)


def score(
    reference: pd.DataFrame,
    detections: pd.DataFrame,
    scoring: Scoring,
    durations: Mapping[str, float],
    frame_scores: Mapping[str, FrameScores] | None = None,
    intervals: bool = False,
) -> dict[str, Any]:
    """Score a detector's own events, with PSDS and mAP from its frame scores where they are given."""
    return summarise(Comparison.of(reference, detections, (), frame_scores, durations), scoring, intervals)


def compare(
    reference: pd.DataFrame, detections: Detections, durations: Mapping[str, float] | None, threshold: float
) -> Comparison:
    """Line up any kind of system output with the reference."""
    if isinstance(detections, Mapping):
        check_frame_scores(detections)
        if not np.isfinite(threshold):
            raise InputError(f"The threshold is {threshold}. Give a number, such as 0.5.")
        return Comparison.of(reference, _events_over(detections, threshold), (), detections, durations)
    if isinstance(detections, list | tuple):
        if not detections or not durations:
            raise InputError(
                "PSDS from operating points needs at least one table, and the recordings' durations."
            )
        return Comparison.of(reference, None, detections, None, durations)
    return Comparison.of(reference, detections, (), None, durations)


def summarise(comparison: Comparison, scoring: Scoring, intervals: bool = False) -> dict[str, Any]:
    """All scores as plain Python values."""
    weights = _weights(len(comparison.names), RESAMPLES if intervals else 0)
    parts = [measures.ranking_measures(comparison, weights), measures.psds_measures(comparison, weights)]
    totals, detected = {}, None
    if (detections := comparison.detections) is not None:
        counted = measures.recording_counts(comparison, detections, scoring)
        parts.append(measures.count_measures(comparison, detections, scoring, counted, weights))
        totals = {kind: each.sum(0).tolist() for kind, each in counted.items()}
        detected = tally(comparison.in_time(detections), comparison.shape).sum(0).tolist()
    overall, by_class = (
        {k: v for part in side for k, v in part.items()} for side in zip(*parts, strict=True)
    )
    actual = tally(comparison.in_time(comparison.reference), comparison.shape).sum(0).tolist()
    classes = {
        name: {
            **_plain(BY_CLASS, {key: values[:, c] for key, values in by_class.items()}, intervals),
            "reference_events": actual[c],
            "detected_events": None if detected is None else detected[c],
            "counts": {kind: dict(zip(("tp", "fp", "fn"), n[c], strict=True)) for kind, n in totals.items()},
        }
        for c, name in enumerate(comparison.classes)
    }
    return {
        **_plain(OVERALL, overall, intervals),
        "reference_events": sum(actual),
        "detected_events": None if detected is None else sum(detected),
        "files": len(comparison.names),
        "files_in_detections": comparison.covered,
        "unlisted_files": comparison.unlisted,
        "scoring": scoring.model_dump(exclude={"metric"}),
        "notes": notes(comparison),
        "classes": classes,
    }


def notes(comparison: Comparison) -> list[str]:
    """What a reader of the scores should know about the inputs."""
    said = []
    if unlisted := comparison.unlisted:
        said.append(f"Not in the reference, so not scored: {', '.join(unlisted)}.")
    if absent := len(comparison.names) - comparison.covered:
        said.append(
            f"The detections never name {absent} of the reference's files. Their events count as missed."
        )
    if tagged := np.count_nonzero(~comparison.strong):
        said.append(
            f"{tagged} of the reference's files have labels without times and count only for tagging."
        )
    said += [f"{label!r} is read as {known!r}." for label, known in comparison.respelled.items()]
    if extra := sorted(set(range(len(comparison.classes))) - set(comparison.reference.label.tolist())):
        names = ", ".join(repr(comparison.classes[c]) for c in extra)
        said.append(f"Detected but not in the reference, so in no macro mean or PSDS: {names}.")
    events = comparison.in_time(comparison.reference)
    if joined := np.count_nonzero(events.offset > events.onset) - len(
        merged(events, len(comparison.classes)).onset
    ):
        said.append(
            f"{joined} reference events overlap one of their class: merged for PSDS and intersection F1."
        )
    if comparison.truth and not comparison.frame_scores and comparison.detections is not None:
        points = "the confidences of" if comparison.has_confidences else "one operating point,"
        said.append(f"PSDS is from {points} the detected events. Frame scores give it over all thresholds.")
    return said


def _weights(recordings: int, resamples: int) -> np.ndarray:
    """A row of ones, then how often each recording is drawn in each bootstrap sample."""
    if recordings == 1:
        resamples = 0  # every sample would be the same, and an interval of no width would claim certainty
    rng = np.random.default_rng(0)
    weights = np.ones((1 + resamples, recordings))
    for row in weights[1:]:
        row[:] = np.bincount(rng.integers(recordings, size=recordings), minlength=recordings)
    return weights


def _plain(keys: Sequence[str], values: Mapping[str, np.ndarray], intervals: bool) -> dict[str, Any]:
    """The first sample of each measure, and on request the middle 95 % of the others."""
    defined = {key: values[key] for key in keys if key in values and np.isfinite(values[key][0])}
    plain: dict[str, Any] = {key: float(defined[key][0]) if key in defined else None for key in keys}
    if intervals:
        samples = {key: each[np.isfinite(each)][1:] for key, each in defined.items()}
        plain["intervals"] = {k: np.percentile(s, [2.5, 97.5]).tolist() for k, s in samples.items() if len(s)}
    return plain


def _events_over(frame_scores: Mapping[str, FrameScores], threshold: float) -> pd.DataFrame:
    """The event table of the runs of frames over a threshold."""
    classes: dict[str, int] = {}
    parts = []
    for recording, scores in enumerate(frame_scores.values()):
        over = np.zeros((scores.values.shape[-1], len(scores.values) + 2), bool)
        over[:, 1:-1] = (scores.values > threshold).T
        column, frame = np.divmod(np.flatnonzero(over[:, 1:] != over[:, :-1]), len(scores.values) + 1)
        numbers = np.array([classes.setdefault(name, len(classes)) for name in scores.classes], int)
        label, times = numbers[column[::2]], scores.edges[frame]
        parts.append(
            Spans(np.full(len(label), recording), label, times[::2], times[1::2], np.ones(len(label)))
        )
    return Spans.join(parts).table(list(frame_scores), list(classes))
