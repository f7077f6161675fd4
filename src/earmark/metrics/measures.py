"""Every score of a comparison, under any number of weightings of its recordings.

`weights` is (samples, recordings): a row of ones gives the scores, and a row of draws a bootstrap sample.
Overall scores are (samples,) and those of the classes (samples, classes), NaN where undefined.
"""

from collections.abc import Iterable

import numpy as np

from earmark.events import Spans
from earmark.metrics import counts
from earmark.metrics.comparison import Comparison
from earmark.metrics.psds import Changes, PsdRoc, Truth, point_changes
from earmark.metrics.scoring import INTERSECTION_F1, SCENARIOS, Scenario, Scoring

KINDS = ("event", "segment", "intersection", "tagging")
Measures = dict[str, np.ndarray]


def recording_counts(comparison: Comparison, detections: Spans, scoring: Scoring) -> dict[str, np.ndarray]:
    """For each of KINDS, counts (recordings, classes, 3)."""
    shape = comparison.shape
    both = comparison.in_time(comparison.reference), comparison.in_time(detections)
    actual, tagged = (counts.tally(spans, shape) > 0 for spans in (comparison.reference, detections))
    # Where a tag does not say when its class sounds, a detection at any time is right.
    tagged |= (counts.tally(comparison.tags, shape) > 0) & (counts.tally(comparison.uncut, shape) > 0)
    return {
        "event": counts.event_counts(*both, shape, scoring),
        "segment": counts.segment_counts(*both, shape, scoring),
        "intersection": counts.intersection_counts(*both, shape, INTERSECTION_F1),
        "tagging": np.stack([actual & tagged, ~actual & tagged, actual & ~tagged], -1),
    }


def recording_errors(comparison: Comparison, detections: Spans, scoring: Scoring) -> dict[str, np.ndarray]:
    """The substitutions, deletions and insertions behind the two error rates, (recordings,)."""
    both = comparison.in_time(comparison.reference), comparison.in_time(detections)
    return {
        "event": counts.event_errors(*both, comparison.shape, scoring),
        "segment": counts.segment_errors(*both, comparison.shape, scoring),
    }


def count_measures(counted: Measures, errors: Measures, weights: np.ndarray) -> tuple[Measures, Measures]:
    """F1 and error rates, overall and for each class."""
    overall, by_class = {}, {}
    for kind, each in counted.items():
        total = np.tensordot(weights, each, 1)
        pooled, actual = total.sum(1), total[..., 0] + total[..., 2]
        by_class[f"{kind}_f1"] = np.where(actual > 0, counts.f1(total), np.nan)
        by_class[f"{kind}_precision"] = ratio(total[..., 0], total[..., 0] + total[..., 1])
        by_class[f"{kind}_recall"] = ratio(total[..., 0], actual)
        overall[f"{kind}_f1_macro"] = class_mean(by_class[f"{kind}_f1"])
        overall[f"{kind}_f1_micro"] = np.where(pooled.any(1), counts.f1(pooled), np.nan)
        if kind in errors:
            by_class[f"{kind}_er"] = np.where(actual > 0, counts.error_rate(total), np.nan)
            overall[f"{kind}_er"] = ratio(weights @ errors[kind], actual.sum(1))
    return overall, by_class


def psds_measures(comparison: Comparison, weights: np.ndarray) -> tuple[Measures, Measures]:
    """Each scenario's PSDS, and the area under each class's own curve."""
    overall: Measures = {}
    by_class: Measures = {}
    if (truth := comparison.truth) is None:
        return overall, by_class
    for name, scenario in SCENARIOS.items():
        overall[name] = np.full(len(weights), np.nan)
        by_class[name] = np.full((len(weights), truth.classes), np.nan)
        curves = truth.curves(psds_changes(comparison, truth, scenario), scenario, weights)
        for sample, curve in enumerate(curves):
            if curve:
                overall[name][sample] = curve.area(curve.effective)
                by_class[name][sample, curve.labels] = curve.area(curve.recall)
    return overall, by_class


def psd_roc(comparison: Comparison, scenario: Scenario) -> PsdRoc | None:
    """The curve whose area is the PSDS. Its `labels` index `comparison.classes`."""
    if (truth := comparison.truth) is None:
        return None
    once = np.ones((1, len(comparison.names)))
    return next(truth.curves(psds_changes(comparison, truth, scenario), scenario, once))


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


def class_mean(values: np.ndarray) -> np.ndarray:
    """The mean over the classes that occur in the reference, which are those with a value."""
    return ratio(np.nansum(values, 1), np.isfinite(values).sum(1))


def psds_changes(comparison: Comparison, truth: Truth, scenario: Scenario) -> Iterable[Changes]:
    """For each class that occurs, how its counts change from one operating point to the next."""
    tables = comparison.operating_points if comparison.detections is None else [comparison.detections]
    points = [comparison.in_time(table) for table in tables]
    if not comparison.frame_scores and not comparison.has_confidences:
        return point_changes(truth, points, scenario)
    from earmark.metrics import thresholds  # loads numba, which nothing else here needs

    if comparison.frame_scores:
        scores = [
            s if strong else None
            for s, strong in zip(comparison.frame_scores, comparison.strong, strict=True)
        ]
        return thresholds.frame_changes(truth, scores, comparison.columns, scenario)
    return thresholds.confidence_changes(truth, points[0], scenario)
