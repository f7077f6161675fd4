"""The scores of how well a system ranks recordings or segments: mAP and mpAUC. Shapes are as in measures.py."""

from collections.abc import Iterator

import numpy as np

from earmark.events import Spans
from earmark.metrics.comparison import Comparison
from earmark.metrics.counts import segments_of, tally
from earmark.metrics.measures import Measures, class_mean, ratio
from earmark.metrics.timeline import cells, ranges
from earmark.metrics.unknown import SPILL, known_frames

MAX_FPR = 0.1
SUMS_AT_ONCE = 2**22  # levels × bootstrap samples


def map_measures(comparison: Comparison, weights: np.ndarray) -> tuple[Measures, Measures]:
    """Average precision of tagging. A clip's score is its highest frame score or confidence."""
    if not comparison.frame_scores and not comparison.has_confidences:
        return {}, {}
    shape, unknown = comparison.shape, comparison.unknown
    actual, is_tag = (tally(labels, shape) > 0 for labels in (comparison.reference, comparison.tags))
    never_known = tally(unknown.take((unknown.onset == 0) & np.isinf(unknown.offset)), shape) > 0
    clips = np.full(shape, -np.inf)
    if comparison.frame_scores:
        for row, scores, column in zip(clips, comparison.frame_scores, comparison.columns, strict=True):
            if scores and scores.values.size:
                row[column >= 0] = scores.values.T[column[column >= 0]].max(1)
        partly = unknown.take(~(never_known | is_tag)[unknown.recording, unknown.label])
        for recording, label, highest in _highest_known(comparison, partly, actual):
            clips[recording, label] = highest
    else:
        assert comparison.detections is not None
        uncut = comparison.uncut
        found = Spans.join([comparison.detections, uncut.take(is_tag[uncut.recording, uncut.label])])
        np.maximum.at(clips, (found.recording, found.label), found.confidence)
    each = np.empty((len(weights), shape[1]))
    for label, counted in enumerate((actual | ~never_known).T):
        each[:, label] = average_precision(clips[counted, label], actual[counted, label], weights[:, counted])
    return {"map": class_mean(each)}, {"ap": each}


def _highest_known(
    comparison: Comparison, unknown: Spans, actual: np.ndarray
) -> Iterator[tuple[int, int, float]]:
    """The highest frame score outside the unknown stretches, for each recording and class that has some."""
    _, firsts, sizes = np.unique(
        cells(unknown, len(comparison.classes)), return_index=True, return_counts=True
    )
    for first, stop in zip(firsts, firsts + sizes, strict=True):
        recording, label = unknown.recording[first], unknown.label[first]
        scores, column = comparison.frame_scores[recording], comparison.columns[recording][label]
        if scores and column >= 0:
            spill = 0 if actual[recording, label] else SPILL
            known = known_frames(
                scores.edges, unknown.onset[first:stop] - spill, unknown.offset[first:stop] + spill
            )
            yield recording, label, scores.values[known, column].max(initial=-np.inf)


def average_precision(scores: np.ndarray, actual: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean precision at each positive clip's score: (recordings,) twice, to (samples,)."""
    order = np.argsort(-scores)
    ranked, positive, weights = -scores[order], actual[order], weights[:, order]
    last_tie = np.searchsorted(ranked, ranked[positive], "right") - 1
    precision = ratio((weights * positive).cumsum(1)[:, last_tie], weights.cumsum(1)[:, last_tie])
    return ratio(np.nansum(precision * weights[:, positive], 1), weights[:, positive].sum(1))


def mpauc_measures(comparison: Comparison, segment: float, weights: np.ndarray) -> tuple[Measures, Measures]:
    """DCASE 2024's mean partial area under the ROC of segments, each scored by its highest frame or confidence."""
    if comparison.durations is None or (comparison.detections is None and not comparison.frame_scores):
        return {}, {}
    sizes = np.ceil(comparison.durations / segment).astype(int) * comparison.strong
    recording, firsts = np.repeat(np.arange(len(sizes)), sizes), sizes.cumsum() - sizes

    def highest(spans: Spans) -> np.ndarray:
        """The highest confidence in each segment, -inf where no span reaches: (segments, classes)."""
        end = sizes[spans.recording]
        spans = spans._replace(offset=np.minimum(spans.offset, (end + 1) * segment))
        start, stop = np.minimum(segments_of(spans, segment), end)
        lengths, values = np.maximum(stop - start, 0), np.full((len(recording), comparison.shape[1]), -np.inf)
        where = ranges(firsts[spans.recording] + start, lengths), spans.label.repeat(lengths)
        np.maximum.at(values, where, spans.confidence.repeat(lengths))
        return values

    def reached(spans: Spans) -> np.ndarray:
        return highest(spans._replace(confidence=np.ones(len(spans.onset)))) > 0

    if comparison.frame_scores:
        scores = _segment_scores(comparison, sizes, segment)
    else:
        assert comparison.detections is not None
        found = comparison.in_time(comparison.detections)
        scores = highest(found._replace(confidence=np.nan_to_num(found.confidence, nan=1)))
    actual = reached(comparison.in_time(comparison.reference))
    each = np.empty((len(weights), comparison.shape[1]))
    for label, counted in enumerate((actual | ~reached(comparison.unknown)).T):
        each[:, label] = partial_auc(
            scores[counted, label], actual[counted, label], recording[counted], weights
        )
    return {"mpauc": class_mean(each)}, {"pauc": each}


def _segment_scores(comparison: Comparison, sizes: np.ndarray, segment: float) -> np.ndarray:
    """The highest of the frames that reach into each segment, (segments, classes)."""
    highest = np.full((sizes.sum(), comparison.shape[1]), -np.inf)
    by_recording = np.split(highest, sizes.cumsum()[:-1])
    for own, scores, column in zip(by_recording, comparison.frame_scores, comparison.columns, strict=True):
        if scores and scores.values.size:
            edges, borders = scores.edges.round(6), np.round(np.arange(len(own) + 1) * segment, 6)
            first = np.maximum(np.searchsorted(edges, borders[:-1], "right") - 1, 0)
            stop = np.minimum(np.searchsorted(edges, borders[1:]), len(scores.values))
            # One more row, because reduceat takes no index past the end.
            values = np.pad(scores.values[:, column[column >= 0]], ((0, 1), (0, 0)))
            found = np.maximum.reduceat(values, np.stack([first, stop], 1).ravel())[::2]
            own[:, column >= 0] = np.where((stop > first)[:, None], found, -np.inf)
    return highest


def partial_auc(
    scores: np.ndarray, actual: np.ndarray, recording: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The area under the ROC's staircase up to `MAX_FPR`, over `MAX_FPR`: (segments,) three times, to (samples,).

    A positive segment adds its share of the recall from the false positive rate at its own score onwards.
    """
    from scipy.sparse import csr_array  # imported here, as other scores start sooner without it

    levels = np.unique(-scores[actual])
    level, shape = np.searchsorted(levels, -scores), (len(levels) + 1, weights.shape[1])
    positives, negatives = (
        csr_array((np.ones(own.sum()), (level[own], recording[own])), shape) for own in (actual, ~actual)
    )
    areas = []
    for some in np.array_split(weights, min(len(weights), 1 + len(weights) * shape[0] // SUMS_AT_ONCE)):
        found, false = positives @ some.T, (negatives @ some.T).cumsum(0)
        widths = np.maximum(1 - ratio(false, false[-1]) / MAX_FPR, 0)
        areas.append(ratio((found * widths).sum(0), found.sum(0)))
    return np.concatenate(areas)
