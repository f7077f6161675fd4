"""Decoding in flat memory."""

from copy import copy
from typing import Self

import numpy as np

from earmark.decoding.decoder import Decoder
from earmark.decoding.runs import Runs
from earmark.events import NO_SPANS, Spans


class DecoderStream:
    """Takes a recording's outputs chunk by chunk, and keeps only the decoder's context and the runs."""

    def __init__(self, decoder: Decoder, hop: float, classes: int, scores: bool) -> None:
        self.decoder, self.hop, self.wants_scores = decoder, hop, scores
        self.reach, self.thresholds = decoder.reach(hop), decoder.thresholds()
        self.nothing = np.empty((0, classes), np.float32)
        self.held: list[np.ndarray] = []
        self.first = 0  # the frame at which `held` starts
        self.done = 0
        self.runs: list[Runs] = []
        self.is_provisional = False

    def provisional(self) -> Self:
        """A copy that can be ended early, while this one goes on."""
        other = copy(self)
        other.held, other.runs, other.is_provisional = [*self.held], [*self.runs], True
        return other

    def push(self, outputs: np.ndarray | None, last: bool) -> np.ndarray:
        """The next frame scores, (frames, classes), if they were asked for."""
        if outputs is not None:
            self.held.append(outputs)
        ready = self.first + sum(map(len, self.held)) - (0 if last else self.reach)
        if ready <= self.done:
            return self.nothing
        held = np.concatenate(self.held)
        new = slice(self.done - self.first, ready - self.first)
        scores = self.decoder.scores(held, self.hop) if self.wants_scores else None
        self.runs.append(
            Runs.over(self.decoder.curves(held, self.hop, scores)[new], self.thresholds, self.done)
        )
        dropped = max(0, new.stop - self.reach)
        self.held, self.first, self.done = [held[dropped:]], self.first + dropped, ready
        return self.nothing if scores is None else scores[new]

    def spans(self, last: bool) -> Spans:
        """The events that have become final since the last call."""
        if not self.runs:
            return NO_SPANS
        runs = self.runs[0] if len(self.runs) == 1 else Runs.join(self.runs)
        if self.is_provisional:
            return self.decoder.provisional(runs, self.done, self.hop)
        if not last:
            settled = self.decoder.settled(runs, self.done, self.hop)
            runs, self.runs = runs.take(settled), [runs.take(~settled)]
        return self.decoder.spans(runs, self.hop)
