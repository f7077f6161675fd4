"""Intersection counts at every threshold of a score curve, exactly and in one pass (after Ebbers et al. 2022).

As the threshold falls, a detection appears at the level of its lowest frame and lasts until a neighbouring
frame joins it. So a curve of n frames has at most n detections over all thresholds, and each is decoded once.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from earmark.events import FrameScores, Spans
from earmark.metrics.criteria import TICKS, Line, borders, detection_criteria, found_events, ticks
from earmark.metrics.psds import Changes, Truth
from earmark.metrics.scoring import Scenario
from earmark.metrics.timeline import merged

GATHERED = 2**22  # scores copied in one pass over the recordings


class Curve(NamedTuple):
    """One class's frames on the line, (frames,). The last one scores -inf."""

    edges: np.ndarray  # where each starts
    values: np.ndarray
    unknown: np.ndarray


def frame_changes(
    truth: Truth, scores: Sequence[FrameScores | None], columns: Sequence[np.ndarray], scenario: Scenario
) -> Iterable[Changes]:
    """Each occurring class's changes over all thresholds.

    For each recording, `columns` (classes,) says where its scores hold each class, or -1.
    """
    scored = [(r, s, columns[r]) for r, s in enumerate(scores) if s is not None and len(s.values)]
    longest = max((s.duration for _, s, _ in scored), default=0)
    line, costs = Line.of(truth, longest, scenario), truth.cross_trigger_costs(scenario)
    # Each recording ends in a frame that passes no threshold, so that no detection reaches into the next.
    firsts = [0, *accumulate(len(s.values) + 1 for _, s, _ in scored)]
    edges = np.zeros(firsts[-1], np.int64)
    for (recording, s, _), (first, stop) in zip(scored, pairwise(firsts), strict=True):
        edges[first:stop] = ticks(recording, s.edges, line.width)
    dtype = np.result_type(np.float32, *{s.values.dtype for _, s, _ in scored})
    at_once = max(1, GATHERED // (len(edges) + 1))
    for labels in np.split(truth.occurring, range(at_once, len(truth.occurring), at_once)):
        curves = np.full((len(labels), len(edges)), -np.inf, dtype)
        for (_, s, column), (first, stop) in zip(scored, pairwise(firsts), strict=True):
            known = column[labels] >= 0
            curves[known, first : stop - 1] = s.values.T[column[labels[known]]]
        for label, values in zip(labels, curves, strict=True):
            curve = _cut(edges, values, truth.unknown.take(truth.unknown.label == label), line.width)
            yield _changes(truth, line, label, curve, costs[label], scenario)


def confidence_changes(truth: Truth, detections: Spans, scenario: Scenario) -> Iterable[Changes]:
    """The same for events with confidences: each is one frame of a curve, between frames that never pass."""
    detections = merged(detections, truth.classes)
    line = Line.of(truth, detections.offset.max(initial=0), scenario)
    costs = truth.cross_trigger_costs(scenario)
    for label in truth.occurring:
        own = detections.take(detections.label == label)
        values = np.stack([own.confidence, np.full(len(own.onset), -np.inf)], axis=1).ravel()
        curve = Curve(borders(own, line.width).T.ravel(), values, np.zeros(len(values), bool))
        yield _changes(truth, line, label, curve, costs[label], scenario)


def _cut(edges: np.ndarray, values: np.ndarray, unknown: Spans, width: int) -> Curve:
    """Split frames at the borders of a class's unknown stretches, and let those inside pass no threshold."""
    if len(unknown.onset) == 0 or len(edges) == 0:
        return Curve(edges, values, np.zeros(len(edges), bool))
    seconds = np.minimum([unknown.onset, unknown.offset], (width - 1) / TICKS)
    cuts = ticks(unknown.recording, seconds, width).T.ravel()
    place = np.searchsorted(edges, cuts, "right")
    edges, values = np.insert(edges, place, cuts), np.insert(values, place, values[place - 1])
    inside = np.searchsorted(cuts, edges, "right") % 2 == 1
    values[inside] = -np.inf
    return Curve(edges, values, inside)


def _changes(
    truth: Truth, line: Line, label: int, curve: Curve, costs: np.ndarray, scenario: Scenario
) -> Changes:
    """One class's changes. `costs` are those of its cross-triggers, (classes,)."""
    edges, values, unknown = curve
    alarms, passing = detection_criteria(
        values, edges, unknown, line, label, costs.copy(), scenario.dtc, scenario.cttc
    )
    start, stop, lowest, joining = passing.T
    frame, found = found_events(
        borders(truth.of_class(label), line.width),
        edges[start],
        edges[stop],
        lowest,
        joining,
        values,
        scenario.gtc,
    )
    found = np.bincount(frame, found, len(values))
    frame = np.flatnonzero(((alarms != 0) | (found != 0)) & (values > -np.inf))
    return Changes(values[frame], edges[frame] // line.width, found[frame], alarms[frame])
