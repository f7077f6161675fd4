"""The most likely events, given a network's frame, onset and offset scores.

Each class is either off or on. A frame that is on earns its log-odds over `floor`, times `weight`. Switching on or
off earns the log of the onset or offset score there, plus `ease`. So events begin and end where the network marks a
boundary, a brief dip does not part an event, and a marked onset parts two that nearly touch.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from earmark.decoding.boxes import LONGEST_MEAN, box_means
from earmark.decoding.threshold import RunDecoder

Weight = Annotated[float, Field(gt=0, le=100)]
Floor = Annotated[float, Field(gt=0, lt=1)]
Ease = Annotated[float, Field(ge=0, le=10)]
DOUBLINGS = 6  # a frame's state depends on 2 ** 6 frames to each side, so that it streams
SURE = 1e-4  # no score counts as nearer to 0 or 1
NEAR = 2  # frames to each side, among which a boundary's score must be the highest
OFF_PEAK = 0.5  # the least that a switch costs elsewhere, or a broad peak would pay for several
FAINT = 0.1  # frame score under which a boundary's score is no longer taken relative to it
# The frame scores that PSDS, fusion and plots get are not tuned. They are the mean over several floors, and so
# rank faint and sure events at every threshold.
FLOORS, WEIGHT, EASE = (0.03, 0.1, 0.25, 0.55), 0.15, 1.0
FEW_SCORES = 2**14  # under which numpy's calls cost more than their work, so that all floors pass at once
BETWEEN = 0.02  # times the network's own score: the least that a frame scores


def event_scores(outputs: np.ndarray, weight: np.ndarray, floor: np.ndarray, ease: np.ndarray) -> np.ndarray:
    """Each frame's event's mean score, 0 between events: (frames, outputs, classes) -> (frames, classes)."""
    scores = np.zeros_like(outputs[:, 0])
    live = (outputs[:, 0] > floor).any(0)  # the other classes have no event anywhere
    if live.any():
        frames, onsets, offsets = _with_boundaries(outputs[:, :, live])
        present = _nearby(frames)
        earned = (weight[live] * (_log_odds(frames) - _log_odds(floor[live]))).astype(np.float32)
        on, off = (_switching(own, present, floor[live], ease[live]) for own in (onsets, offsets))
        lead = _lead(earned, on, off) + _lead(earned[::-1], off[::-1], on[::-1])[::-1] - earned
        scores[:, live] = box_means(frames, (lead > 0) & (frames > 0))
    return scores


def _under_each_floor(outputs: np.ndarray) -> Iterator[np.ndarray]:
    """`event_scores` for each of FLOORS. In a short recording they pass side by side, like further classes."""
    at_once = len(FLOORS) if outputs[:, 0].size < FEW_SCORES else 1
    tiled = np.tile(outputs, at_once) if at_once > 1 else outputs
    ones = np.ones(tiled.shape[2])
    for floors in np.reshape(FLOORS, (-1, at_once)):
        scores = event_scores(tiled, WEIGHT * ones, floors.repeat(outputs.shape[2]), EASE * ones)
        yield from np.split(scores, at_once, 1)


def _with_boundaries(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Frame, onset and offset scores. Where a model has only the first, their rises and falls stand in."""
    frames = outputs[:, 0]
    if outputs.shape[1] > 2:
        return frames, outputs[:, 2], outputs[:, 3]
    changes = np.diff(frames, axis=0, prepend=frames[:1], append=frames[-1:])
    return frames, changes[:-1], -changes[1:]


def _switching(
    boundaries: np.ndarray, present: np.ndarray, floor: np.ndarray, ease: np.ndarray
) -> np.ndarray:
    """What a switch earns. Relative to its class's frame score, a faint event's boundary counts as a loud one's."""
    earned = np.log((boundaries / present.clip(FAINT)).clip(SURE)) + ease
    peak = (boundaries >= _nearby(boundaries)) & (present > floor)
    return np.where(peak, earned, earned.clip(max=0) - OFF_PEAK).astype(np.float32)


def _lead(earned: np.ndarray, on: np.ndarray, off: np.ndarray) -> np.ndarray:
    """Viterbi's forward pass: how far the best path that is on in a frame leads the best that is off.

    best[i, j, t] is what the frames up to t earn at most, from state i before them to state j in frame t. Each
    doubling joins two such stretches. A recording may start in either state.
    """
    best = np.zeros((2, 2, *earned.shape), np.float32)
    best[0, 1, 1:], best[1, 0, 1:] = on[1:], off[:-1]
    best[:, 1] += earned
    for span in 2 ** np.arange(DOUBLINGS):
        first, second = best[:, :, None, :-span], best[None, :, :, span:]
        best[:, :, span:] = np.maximum(first[:, 0] + second[:, 0], first[:, 1] + second[:, 1])
    ending_off, ending_on = best.max(0)
    return ending_on - ending_off


def _nearby(scores: np.ndarray) -> np.ndarray:
    """The highest score within NEAR frames."""
    padded = np.concatenate([scores[:1]] * NEAR + [scores] + [scores[-1:]] * NEAR)
    return reduce(np.maximum, (padded[shift:][: len(scores)] for shift in range(2 * NEAR + 1)))


def _log_odds(scores: np.ndarray) -> np.ndarray:
    scores = scores.clip(SURE, 1 - SURE)
    return np.log(scores / (1 - scores))


class ViterbiDecoder(RunDecoder):
    """Outputs are (frames, 4, classes): the frame, its clip, an onset at its start and an offset at its end.

    `threshold` applies to the mean frame score of an event.
    """

    kind: Literal["viterbi"]
    weight: tuple[Weight, ...]
    floor: tuple[Floor, ...]
    ease: tuple[Ease, ...]

    def reach(self, hop: float) -> int:
        return LONGEST_MEAN + 2**DOUBLINGS + NEAR + 3

    def scores(self, outputs: np.ndarray, hop: float) -> np.ndarray:
        means = np.maximum(sum(_under_each_floor(outputs)) / len(FLOORS), BETWEEN * outputs[:, 0])
        return np.sqrt(means * outputs[:, 1])  # the clip's score speaks against a stray event

    def curves(self, outputs: np.ndarray, hop: float, scores: np.ndarray | None = None) -> np.ndarray:
        return event_scores(outputs, *map(np.array, (self.weight, self.floor, self.ease)))
