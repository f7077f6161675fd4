"""Scoring tables whose labels need no more preparing."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from earmark.events import FrameScores
from earmark.metrics.comparison import Comparison
from earmark.metrics.scoring import Scoring
from earmark.metrics.summary import summarise


def score(
    reference: pd.DataFrame,
    detections: pd.DataFrame,
    scoring: Scoring,
    durations: Mapping[str, float],
    frame_scores: Mapping[str, FrameScores] | None = None,
    unknown: pd.DataFrame | None = None,
) -> dict[str, Any]:
    """Score a detector's own events, with PSDS and mAP from its frame scores where they are given."""
    return summarise(Comparison.of(reference, detections, (), frame_scores, durations, unknown), scoring)
