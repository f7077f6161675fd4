"""sed_eval's and psds_eval's own results, and what those packages need to run today."""

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import psds_eval

from earmark.events import COLUMNS, Spans
from earmark.metrics.comparison import Comparison
from earmark.metrics.scoring import SCENARIOS, Scenario, Scoring
from earmark.metrics.timeline import merged


class PsdsEval(psds_eval.PSDSEval):
    """psds_eval 0.5.3 with the two methods replaced that fail on pandas 3 and numpy 2.4."""

    @staticmethod
    def step_curve(x: np.ndarray, xp: np.ndarray, yp: np.ndarray) -> np.ndarray:
        order = np.argsort(xp)
        best = np.append(0, np.maximum.accumulate(yp[order]))
        # A rate is NaN where a class has no other to cross-trigger on. The original drops such points.
        return best[np.searchsorted(xp[order][~np.isnan(xp[order])], x, "right")]

    @staticmethod
    def _auc(x: np.ndarray, y: np.ndarray, max_x: float, decreasing_y: bool = False) -> float:
        return float(np.diff(np.append(x[x < max_x], max_x)) @ y[x < max_x])


def official_scores(comparison: Comparison, scoring: Scoring) -> tuple[dict[str, Any], str]:
    """The official tools' scores under the keys of `evaluate`, and their reports as text."""
    scores: dict[str, Any] = dict.fromkeys(
        [f"{kind}_{key}" for kind in ("event", "segment") for key in ("f1_macro", "f1_micro", "er")]
        + list(SCENARIOS)
    )
    classes: dict[str, dict[str, float | None]] = {name: {} for name in comparison.classes}
    reports = []
    points = comparison.operating_points
    with warnings.catch_warnings(action="ignore"):
        if comparison.detections is not None:
            points = [comparison.detections]
            for kind, metrics in sed_eval_metrics(comparison, comparison.detections, scoring).items():
                results = metrics.results()
                scores[f"{kind}_f1_macro"] = _plain(
                    results["class_wise_average"]["f_measure"].get("f_measure")
                )
                scores[f"{kind}_f1_micro"] = _plain(results["overall"]["f_measure"]["f_measure"])
                scores[f"{kind}_er"] = _plain(results["overall"]["error_rate"]["error_rate"])
                for name, own in results["class_wise"].items():
                    classes[name][f"{kind}_f1"] = _plain(own["f_measure"]["f_measure"])
                    classes[name][f"{kind}_er"] = _plain(own["error_rate"]["error_rate"])
                reports.append(str(metrics))
        # psds_eval knows only tables, and only recordings that are labelled throughout.
        if comparison.truth and not comparison.frame_scores and len(comparison.unknown.onset) == 0:
            for name, scenario in SCENARIOS.items():
                evaluator = psds_evaluator(comparison, scenario)
                for table in psds_tables(comparison, points):
                    evaluator.add_operating_point(table)
                scores[name] = _plain(
                    evaluator.psds(scenario.alpha_ct, scenario.alpha_st, scenario.max_rate).value
                )
                reports.append(
                    f"{name.upper()} by psds_eval, operating points: {len(points)}: {scores[name]:.6f}"
                )
    detected = None if comparison.detections is None else len(comparison.in_time(comparison.detections).onset)
    actual = len(comparison.in_time(comparison.reference).onset)
    scores |= {"reference_events": actual, "detected_events": detected, "classes": classes}
    return scores, "\n".join(reports)


def sed_eval_metrics(comparison: Comparison, detections: Spans, scoring: Scoring) -> dict[str, Any]:
    """sed_eval's event and segment metrics, after they have seen every recording."""
    sound_event = import_sed_eval().sound_event
    event = sound_event.EventBasedMetrics(
        comparison.classes,
        t_collar=float(scoring.collar),
        evaluate_offset=scoring.offset_share is not None,
        percentage_of_length=scoring.offset_share or 0.0,
    )
    segment = sound_event.SegmentBasedMetrics(comparison.classes, time_resolution=float(scoring.segment))
    # As DCASE calls it: a class that is never detected scores 0. The segments' constructor has no such argument.
    event.empty_system_output_handling = segment.empty_system_output_handling = "zero_score"
    lists: dict[int, tuple[list[dict[str, Any]], ...]] = {
        r: ([], []) for r in np.flatnonzero(comparison.strong).tolist()
    }
    for side, spans in enumerate([comparison.reference, detections]):
        columns = (column.tolist() for column in comparison.in_time(spans))
        for recording, label, onset, offset, _ in zip(*columns, strict=True):
            row = {"event_label": comparison.classes[label], "onset": onset, "offset": offset}
            lists[recording][side].append(row)
    for actual, detected in lists.values():
        event.evaluate(actual, detected)
        segment.evaluate(actual, detected)
    return {"event": event, "segment": segment}


def psds_evaluator(comparison: Comparison, scenario: Scenario) -> PsdsEval:
    """psds_eval with the reference loaded. The comparison must have durations."""
    (events,) = psds_tables(comparison, [comparison.reference])
    lengths = pd.DataFrame({"filename": comparison.names, "duration": comparison.durations})
    lengths = lengths[comparison.strong]
    return PsdsEval(scenario.dtc, scenario.gtc, scenario.cttc, ground_truth=events, metadata=lengths)


def psds_tables(comparison: Comparison, points: Sequence[Spans]) -> list[pd.DataFrame]:
    """Tables that psds_eval accepts: it raises on overlapping events of one class."""
    joined = (merged(comparison.in_time(spans), len(comparison.classes)) for spans in points)
    return [spans.table(comparison.names, comparison.classes)[COLUMNS] for spans in joined]


def import_sed_eval() -> ModuleType:
    """sed_eval's dcase_util imports pkg_resources, which setuptools 82 dropped, and scores without it."""
    if "sed_eval" in sys.modules or find_spec("pkg_resources"):
        return import_module("sed_eval")
    sys.modules["pkg_resources"] = ModuleType("pkg_resources")
    try:
        return import_module("sed_eval")
    finally:
        del sys.modules["pkg_resources"]  # other packages must not take the stand-in for the real one


def _plain(value: float | None) -> float | None:
    return None if value is None or np.isnan(value) else float(value)
