"""Events where frame scores are high: the paper's decoding and the plain median filter are both this."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from earmark.decoding.decoder import Decoder
from earmark.decoding.runs import Runs
from earmark.events import Spans

Score = Annotated[float, Field(ge=0, le=1)]
Seconds = Annotated[float, Field(ge=0, le=60)]
ROUNDING = 1e-6  # of a frame, so that 0.25 s is two frames of 0.125 s however the division rounds


def half_width(seconds: float, hop: float) -> int:
    """Frames on each side of the odd-length filter nearest to `seconds`."""
    return int(seconds / hop / 2 + ROUNDING)


def median_filter(scores: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Along the frames of (frames, classes), with each class's half width, repeating the first and last frame."""
    scores = scores.copy()
    for half in set(halves.tolist()) - {0}:
        from scipy import ndimage  # a tenth of a second that start-up can often skip

        # End to end with their padding, the classes pass through scipy's O(n log width) one-dimensional filter.
        padded = scores.T[halves == half][:, np.arange(-half, len(scores) + half).clip(0, len(scores) - 1)]
        filtered = ndimage.median_filter(padded.ravel(), 2 * half + 1).reshape(padded.shape)
        scores[:, halves == half] = filtered[:, half:-half].T
    return scores


def events_in(runs: Runs, hop: float, peak: np.ndarray, gap: np.ndarray, shortest: np.ndarray) -> Runs:
    """Keep runs that pass `peak`, fill gaps up to `gap`, drop events up to `shortest`. All are (channels,)."""
    runs = runs.take(runs.peak > peak[runs.channel])
    runs = runs.bridge(gap[runs.channel] / hop + ROUNDING)
    return runs.take(runs.stop - runs.start > shortest[runs.channel] / hop + ROUNDING)


class RunDecoder(Decoder):
    """Events are the runs over `threshold`, with gaps up to `gap` filled and events up to `shortest` dropped."""

    threshold: tuple[Score, ...]
    gap: tuple[Seconds, ...]
    shortest: tuple[Seconds, ...]

    def peaks(self) -> np.ndarray:
        """The score that a run must pass somewhere, (classes,)."""
        return self.thresholds()

    def thresholds(self) -> np.ndarray:
        return np.array(self.threshold)

    def spans(self, runs: Runs, hop: float) -> Spans:
        return events_in(runs, hop, self.peaks(), np.array(self.gap), np.array(self.shortest)).spans(hop)

    def settled(self, runs: Runs, now: int, hop: float) -> np.ndarray:
        gap = np.array(self.gap) / hop + ROUNDING
        # A run that is still open may yet pass the peak, and then join the event before it.
        live = runs.take((runs.peak > self.peaks()[runs.channel]) | (runs.stop == now))
        chains = live.bridge(gap[live.channel])
        growing = chains.take(chains.stop + gap[chains.channel] >= now)
        first = np.full(len(gap), now)
        np.minimum.at(first, growing.channel, growing.start)
        return runs.start < first[runs.channel]

    def patience(self, hop: float) -> int:
        return int(max(self.gap) / hop + ROUNDING) + 1


class ThresholdDecoder(RunDecoder):
    """Outputs are (frames, 2, classes): each frame's score and its clip's."""

    kind: Literal["threshold"]
    median: tuple[Seconds, ...]
    clip_threshold: tuple[Score, ...]  # the paper's T: a class counts only where its clip score passes this
    peak: tuple[Score, ...]  # an event needs one frame over this

    def reach(self, hop: float) -> int:
        return half_width(max(self.median), hop)

    def scores(self, outputs: np.ndarray, hop: float) -> np.ndarray:
        return median_filter(outputs[:, 0], np.array([half_width(seconds, hop) for seconds in self.median]))

    def curves(self, outputs: np.ndarray, hop: float, scores: np.ndarray | None = None) -> np.ndarray:
        scores = self.scores(outputs, hop) if scores is None else scores
        return scores * (outputs[:, 1] > np.array(self.clip_threshold))

    def peaks(self) -> np.ndarray:
        return np.array(self.peak)
