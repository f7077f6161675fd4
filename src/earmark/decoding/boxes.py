"""Sound event bounding boxes by change detection (Ebbers, Germain, Wichern and Le Roux, Interspeech 2024).

A threshold on frame scores decides both whether there is an event and how long it is. Here the extent comes from
where the scores change, and the threshold only keeps or drops whole boxes.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from earmark.decoding.decoder import Decoder
from earmark.decoding.runs import Runs
from earmark.decoding.threshold import Score, Seconds, half_width
from earmark.events import Spans
from earmark.metrics.timeline import ranges

Ratio = Annotated[float, Field(ge=1)]
# Two limits, in frames, make each frame's score depend on a bounded stretch, so that it streams.
LONGEST_GAP = 40  # that is closed or kept as a whole; also how far a gap looks into its neighbours
LONGEST_MEAN = 96  # on each side of a frame, in its box's mean score
UNIT = 2**24  # scores are summed as integers, which gives the same in any chunks


def box_scores(scores: np.ndarray, halves: np.ndarray, merge: np.ndarray) -> np.ndarray:
    """Each frame's box's mean score, 0 between boxes: (frames, classes) -> (frames, classes).

    `halves` are each class's half step filter in frames, `merge` its ratio γ.
    """
    frames, side = len(scores), int(halves.max()) + 1
    padded = np.zeros((len(halves), frames + 2 * side), np.int64)
    padded[:, side:-side] = scores.T * UNIT
    # From here on the classes lie end to end, kept apart by their padding.
    line = padded.ravel()
    inside = _tentative_boxes(padded, halves, side).ravel()
    start, stop = _borders(inside)
    inside[_closed_short_gaps(line, start, stop, merge)] = True
    inside[_closed_in_long_gaps(line, start, stop, merge)] = True
    return _box_means(line, *_borders(inside)).reshape(padded.shape)[:, side:-side].T


def box_means(scores: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Each frame's box's mean score, for boxes that are given as a mask. All are (frames, classes)."""
    line, mask = np.zeros((2, scores.shape[1], len(scores) + 2), np.int64)
    line[:, 1:-1], mask[:, 1:-1] = scores.T * UNIT, inside.T
    return _box_means(line.ravel(), *_borders(mask.ravel())).reshape(line.shape)[:, 1:-1].T


def _tentative_boxes(padded: np.ndarray, halves: np.ndarray, side: int) -> np.ndarray:
    """Which frames of the scores (classes, side + frames + side) lie in a box.

    Onsets and offsets are the maxima and minima of the step filter's output, which falls in between: there
    the score is at least the mean of those half a filter before and after.
    """
    frames, inside = padded.shape[1] - 2 * side, np.zeros(padded.shape, bool)
    for half in set(halves.tolist()):
        rows = padded[halves == half]
        around = rows[:, side - half :][:, :frames] + rows[:, side + half :][:, :frames]
        inside[halves == half, side:-side] = 2 * rows[:, side:-side] >= around
    return inside


def _borders(inside: np.ndarray) -> np.ndarray:
    """Starts and stops, (2, boxes)."""
    return (np.flatnonzero(np.diff(inside)) + 1).reshape(-1, 2).T


def _closed_short_gaps(
    line: np.ndarray, start: np.ndarray, stop: np.ndarray, merge: np.ndarray
) -> np.ndarray:
    """The frames of the gaps that close. One stays if a neighbour's highest score is γ times its lowest."""
    lengths, ratio = start[1:] - stop[:-1], merge[start[1:] // (len(line) // len(merge))]
    lowest = _reduce(np.minimum, line, stop[:-1], start[1:])
    before = _reduce(np.maximum, line, np.maximum(start[:-1], stop[:-1] - LONGEST_GAP), stop[:-1])
    after = _reduce(np.maximum, line, start[1:], np.minimum(stop[1:], start[1:] + LONGEST_GAP))
    closes = (np.maximum(before, after) < ratio * lowest) & (lengths <= LONGEST_GAP)
    return ranges(stop[:-1][closes], lengths[closes])


def _closed_in_long_gaps(
    line: np.ndarray, start: np.ndarray, stop: np.ndarray, merge: np.ndarray
) -> np.ndarray:
    """The same rule frame by frame, on the part of a long gap and its neighbours that is near the frame.

    A stream cannot wait for a gap's end. A shallow sag still closes everywhere, however long it is.
    """
    end = len(line) - 1
    first, last = np.append(0, stop), np.append(start, end)
    left = np.maximum(np.append(0, start), first - LONGEST_GAP)
    right = np.minimum(np.append(stop, end), last + LONGEST_GAP)
    long = np.flatnonzero(last - first > LONGEST_GAP)
    lengths = (last - first)[long]
    frame, gap = ranges(first[long], lengths), long.repeat(lengths)
    low = np.maximum(left[gap], frame - 2 * LONGEST_GAP)
    high = np.minimum(right[gap], frame + 2 * LONGEST_GAP + 1)
    ratio = merge[frame // (len(line) // len(merge))]
    # Most frames fail against the two ends of their stretch, which spares searching the rest of it.
    near = np.maximum(line[low], line[high - 1]) < ratio * line[frame]
    if not near.any():
        return frame[near]
    frame, gap, low, high = frame[near], gap[near], low[near], high[near]
    lowest = _reduce(np.minimum, line, np.maximum(first[gap], low), np.minimum(last[gap], high))
    return frame[_reduce(np.maximum, line, low, high) < ratio[near] * lowest]


def _box_means(line: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    lengths, sums = stop - start, np.append(0, line.cumsum())
    frame = ranges(start, lengths)
    low = np.maximum(start.repeat(lengths), frame - LONGEST_MEAN)
    high = np.minimum(stop.repeat(lengths), frame + LONGEST_MEAN + 1)
    means = np.zeros(len(line), np.float32)
    means[frame] = (sums[high] - sums[low]) / (high - low) / UNIT
    return means


def _reduce(how: np.ufunc, line: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return how.reduceat(line, np.stack([start, stop], 1).ravel())[::2]


def step_halves(steps: np.ndarray | tuple[float, ...], hop: float) -> np.ndarray:
    return np.array([max(1, half_width(step + hop, hop)) for step in steps])


class BoxDecoder(Decoder):
    kind: Literal["boxes"]
    step: tuple[Seconds, ...]  # the step filter's length τ
    merge: tuple[Ratio, ...]
    threshold: tuple[Score, ...]

    def reach(self, hop: float) -> int:
        return LONGEST_MEAN + 2 * LONGEST_GAP + int(step_halves(self.step, hop).max()) + 2

    def scores(self, outputs: np.ndarray, hop: float) -> np.ndarray:
        return box_scores(outputs[:, 0], step_halves(self.step, hop), np.array(self.merge))

    def curves(self, outputs: np.ndarray, hop: float, scores: np.ndarray | None = None) -> np.ndarray:
        return self.scores(outputs, hop) if scores is None else scores

    def thresholds(self) -> np.ndarray:
        return np.array(self.threshold)

    def spans(self, runs: Runs, hop: float) -> Spans:
        return runs.spans(hop)

    def settled(self, runs: Runs, now: int, hop: float) -> np.ndarray:
        return runs.stop < now
