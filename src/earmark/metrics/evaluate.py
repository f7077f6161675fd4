"""Scoring any kind of system output against a reference."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from earmark.errors import InputError
from earmark.events import FrameScores, Spans
from earmark.metrics.comparison import Comparison
from earmark.metrics.scoring import Scoring
from earmark.metrics.summary import summarise

Detections: TypeAlias = pd.DataFrame | Mapping[str, FrameScores] | Sequence[pd.DataFrame]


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
    unknown: pd.DataFrame | None = None,
) -> dict[str, Any]:
    """Score a detector's own events, with PSDS and mAP from its frame scores where they are given."""
    return summarise(
        Comparison.of(reference, detections, (), frame_scores, durations, unknown), scoring, intervals=False
    )


def compare(
    reference: pd.DataFrame, detections: Detections, durations: Mapping[str, float] | None, threshold: float
) -> Comparison:
    """Line up any kind of system output with the reference."""
    if isinstance(detections, Mapping):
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
