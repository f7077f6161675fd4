"""Runs of frames over a threshold: all that a decoder keeps of a long recording."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from earmark.events import Spans


class Runs(NamedTuple):
    """Arrays (runs,), in order of channel and start. Positions are frames, and `stop` is exclusive."""

    channel: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    peak: np.ndarray
    peak_at: np.ndarray  # the first frame that reaches the peak

    @classmethod
    def over(cls, curves: np.ndarray, thresholds: np.ndarray | float, first: int = 0) -> Self:
        """Where curves (frames, channels) exceed their thresholds, with frames counted from `first`."""
        channel, frame = np.nonzero((curves > thresholds).T)
        return cls(channel, frame + first, frame + first + 1, curves[frame, channel], frame + first).bridge(0)

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        """The runs of a recording from those of its consecutive stretches."""
        runs = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return runs.take(np.argsort(runs.channel, kind="stable")).bridge(0)

    def take(self, which: np.ndarray) -> Self:
        return type(self)(*(column[which] for column in self))

    def spans(self, hop: float) -> Spans:
        """Each run as an event of its channel's class, in recording 0."""
        return Spans(np.zeros_like(self.channel), self.channel, self.start * hop, self.stop * hop, self.peak)

    def bridge(self, gap: np.ndarray | float) -> Self:
        """Merge each run with the next one of its channel, if at most `gap` frames lie between them."""
        if len(self.start) == 0:
            return self
        apart = (np.diff(self.channel) != 0) | (self.start[1:] > (self.stop + gap)[:-1])
        heads = np.flatnonzero(np.append(True, apart))
        tails = np.append(heads[1:], len(self.start)) - 1
        peak = np.maximum.reduceat(self.peak, heads)
        at_peak = self.peak == np.repeat(peak, tails - heads + 1)
        peak_at = np.minimum.reduceat(np.where(at_peak, self.peak_at, self.stop.max()), heads)
        return type(self)(self.channel[heads], self.start[heads], self.stop[tails], peak, peak_at)
