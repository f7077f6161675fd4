"""Events from peaks in onset and offset votes (CaR-Forest, section 2.2)."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from earmark.decoding.decoder import Decoder
from earmark.decoding.runs import Runs
from earmark.events import Spans
from earmark.metrics.timeline import ranges

LONGEST = 3600  # seconds
LEVELS = np.array([0.02, *np.arange(1, 20) / 20, 1])  # at which candidate events are sought for frame scores


def pair(runs: Runs, hop: float, longest: np.ndarray | float) -> Spans:
    """Events from runs whose channels are 2 * label for onsets and 2 * label + 1 for offsets.

    Each run's peak counts once. An onset goes with the next offset, if that is at most `longest` seconds away
    (one value, or one for each run). Of several onsets before one offset the highest wins. Orphans are dropped.
    """
    label, is_offset = np.divmod(runs.channel, 2)
    place = label * (runs.peak_at.max(initial=0) + 1) + runs.peak_at
    onset, offsets = np.flatnonzero(is_offset == 0), np.flatnonzero(is_offset)
    following = np.searchsorted(place[offsets], place[onset])
    onset, offset = onset[following < len(offsets)], offsets[following[following < len(offsets)]]
    seconds = (runs.peak_at[offset] + 1 - runs.peak_at[onset]) * hop
    fits = (label[onset] == label[offset]) & (seconds <= np.broadcast_to(longest, label.shape)[onset])
    onset, offset = onset[fits], offset[fits]
    order = np.lexsort((-runs.peak[onset], offset))
    winners = order[np.diff(offset[order], prepend=-1) > 0]
    onset, offset = onset[winners], offset[winners]
    confidence = np.minimum(runs.peak[onset], runs.peak[offset]).clip(max=1)
    times = runs.peak_at[onset] * hop, (runs.peak_at[offset] + 1) * hop
    return Spans(np.zeros_like(onset), label[onset], *times, confidence)


def peaks_over(votes: np.ndarray, levels: np.ndarray) -> Runs:
    """The peaks of one class's votes (frames, 2) over many levels, as if each level were a label.

    Only the frames at which a curve turns are looked at, so `start` and `stop` count those, not frames.
    """
    slope = np.sign(np.diff(votes, axis=0, prepend=-1, append=-1))
    turns = slope[1:] != slope[:-1]
    turns = np.flatnonzero(turns[:, 0] | turns[:, 1])
    runs = Runs.over(np.tile(votes[turns], len(levels)), levels.repeat(2))
    return runs._replace(peak_at=turns[runs.peak_at])


class PeakDecoder(Decoder):
    """Outputs are (frames, 2, classes): normalised onset and offset votes."""

    kind: Literal["peaks"]
    beta: tuple[Annotated[float, Field(ge=0)] | None, ...]  # None: the class is switched off
    longest: tuple[Annotated[float, Field(ge=0, le=LONGEST)], ...]  # seconds

    def reach(self, hop: float) -> int:
        return 2 * math.ceil(max(self.longest) / hop)  # an event, and as much again for the runs at its ends

    def scores(self, outputs: np.ndarray, hop: float) -> np.ndarray:
        """About the highest β at which an event would cover the frame."""
        scores = np.zeros((outputs.shape[2], len(outputs)), np.float32)
        for label, longest in enumerate(self.longest):
            found = pair(peaks_over(outputs[:, :, label], LEVELS[:-1]), hop, longest)
            first, stop = np.round(np.array([found.onset, found.offset]) / hop).astype(int)
            sizes = stop - first
            # At a low level, one candidate may join two sure events. It vouches only up to the next level.
            confidence = np.minimum(found.confidence, LEVELS[found.label + 1]).astype(np.float32)
            np.maximum.at(scores[label], ranges(first, sizes), confidence.repeat(sizes))
        return scores.T

    def curves(self, outputs: np.ndarray, hop: float, scores: np.ndarray | None = None) -> np.ndarray:
        return outputs.transpose(0, 2, 1).reshape(len(outputs), -1)

    def thresholds(self) -> np.ndarray:
        return np.repeat([np.inf if beta is None else beta for beta in self.beta], 2)

    def spans(self, runs: Runs, hop: float) -> Spans:
        return pair(runs, hop, np.array(self.longest)[runs.channel // 2])

    def provisional(self, runs: Runs, now: int, hop: float) -> Spans:
        """An onset whose offset has not come yet gets one in the last frame."""
        ones = np.ones(len(self.beta), int)
        ends = Runs(2 * np.arange(len(ones)) + 1, (now - 1) * ones, now * ones, ones, (now - 1) * ones)
        joined = Runs(*map(np.concatenate, zip(runs, ends, strict=True)))
        return self.spans(joined.take(joined.channel.argsort(kind="stable")), hop)

    def settled(self, runs: Runs, now: int, hop: float) -> np.ndarray:
        """All up to each class's last offset, unless an onset's run from before it is open and may peak later."""
        label, is_offset = np.divmod(runs.channel, 2)
        unfinished, last = np.full(len(self.beta), now), np.full(len(self.beta), -1)
        np.minimum.at(unfinished, label[runs.stop == now], runs.start[runs.stop == now])
        sure = (is_offset == 1) & (runs.peak_at < unfinished[label])
        np.maximum.at(last, label[sure], runs.peak_at[sure])
        return runs.peak_at <= last[label]

    def patience(self, hop: float) -> int:
        return self.reach(hop) // 2  # for the offset's run to end
