"""A comparison's scores as plain values: the object that `earmark evaluate --json` prints."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from earmark.metrics import measures, ranking
from earmark.metrics.comparison import Comparison
from earmark.metrics.counts import tally
from earmark.metrics.score_notes import notes
from earmark.metrics.scoring import Metric, Scoring

RESAMPLES = 1000
OVERALL_KEYS = (
    *get_args(Metric),
    "intersection_f1_macro",
    "intersection_f1_micro",
    "tagging_f1_macro",
    "tagging_f1_micro",
    "map",
)
CLASS_KEYS = (
    *(f"{kind}_{measure}" for kind in measures.KINDS for measure in ("f1", "precision", "recall")),
    *("event_er", "segment_er", "ap", "psds1", "psds2", "pauc"),
)


def summarise(comparison: Comparison, scoring: Scoring, intervals: bool = False) -> dict[str, Any]:
    """All scores as plain Python values."""
    weights = _weights(len(comparison.names), RESAMPLES if intervals else 0)
    parts = [ranking.map_measures(comparison, weights), measures.psds_measures(comparison, weights)]
    if scoring.has_mpauc:
        parts.append(ranking.mpauc_measures(comparison, scoring.segment, weights))
    totals, detected = {}, None
    if (detections := comparison.detections) is not None:
        counted = measures.recording_counts(comparison, detections, scoring)
        errors = measures.recording_errors(comparison, detections, scoring)
        parts.append(measures.count_measures(counted, errors, weights))
        totals = {kind: each.sum(0).tolist() for kind, each in counted.items()}
        detected = tally(comparison.in_time(detections), comparison.shape).sum(0).tolist()
    overall = {key: values for own, _ in parts for key, values in own.items()}
    by_class = {key: values for _, own in parts for key, values in own.items()}
    actual = tally(comparison.in_time(comparison.reference), comparison.shape).sum(0).tolist()
    classes = {
        name: {
            **_plain(CLASS_KEYS, {key: values[:, c] for key, values in by_class.items()}, intervals),
            "reference_events": actual[c],
            "detected_events": None if detected is None else detected[c],
            "counts": {kind: dict(zip(("tp", "fp", "fn"), n[c], strict=True)) for kind, n in totals.items()},
        }
        for c, name in enumerate(comparison.classes)
    }
    return {
        **_plain(OVERALL_KEYS, overall, intervals),
        "reference_events": sum(actual),
        "detected_events": None if detected is None else sum(detected),
        "files": len(comparison.names),
        "files_in_detections": comparison.covered,
        "unlisted_files": comparison.unlisted,
        "scoring": scoring.model_dump(exclude={"metric"}),
        "notes": notes(comparison, scoring),
        "classes": classes,
    }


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
