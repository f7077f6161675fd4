"""A comparison's scores as plain values: the object that `earmark evaluate --json` prints."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from earmark.metrics import measures
from earmark.metrics.comparison import Comparison
from earmark.metrics.counts import tally
from earmark.metrics.scoring import Metric, Scoring
from earmark.metrics.timeline import merged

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
    *("event_er", "segment_er", "ap", "psds1", "psds2"),
)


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
    apart = merged(events, len(comparison.classes))
    if joined := np.count_nonzero(events.offset > events.onset) - len(apart.onset):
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
