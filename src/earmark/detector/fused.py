"""A detector made of detectors."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from typing import cast

import numpy as np

from earmark.decoding.decoder import Decoder
from earmark.decoding.stream import DecoderStream
from earmark.detector.bands import Bands
from earmark.detector.detector import Detector, decoding_lag
from earmark.detector.stream import LiveReader, Outputs, Reader
from earmark.events import Spans


class Fused(Detector):
    """Its scores are the members' scores, weighted by (members, classes) on the finest member's frames.

    With a decoder, events come from those scores. Without, each class keeps its one member's own events.
    """

    def __init__(
        self,
        members: Sequence[Detector],
        weights: np.ndarray,
        decoder: Decoder | None,
        classes: Iterable[str],
    ) -> None:
        used = weights.sum(1) > 0
        self.members = [member for member, needed in zip(members, used, strict=True) if needed]
        self.weights, self.decoder, self.classes = weights[used], decoder, tuple(classes)
        self.models = [model for member in self.members for model in member.models]
        self.hop = min(member.hop for member in self.members)
        # For each member, the place of each of its classes among ours.
        self.places = [np.array([self.classes.index(name) for name in m.classes]) for m in self.members]
        self.bands = self._bands()

    def _bands(self) -> Bands | None:
        """For each class, the band that covers those of the members with a say in it."""
        low, high = np.full(len(self.classes), np.inf), np.zeros(len(self.classes))
        for member, places, weights in zip(self.members, self.places, self.weights, strict=True):
            if member.bands is None:
                return None
            for place, (lowest, highest) in zip(places, member.bands, strict=True):
                if weights[place] > 0:
                    low[place], high[place] = min(low[place], lowest), max(high[place], highest)
        return tuple(zip(np.minimum(low, high).tolist(), high.tolist(), strict=True))

    def lag(self, events: bool) -> float:
        if self.decoder is None and events:
            return max(member.lag(events) for member in self.members)
        own = decoding_lag(self.decoder, self.hop, events) if self.decoder else 0
        return max(member.lag(False) + member.hop for member in self.members) + 2 * self.hop + own

    def reader(self, scores: bool) -> Reader:
        blends = scores or self.decoder is not None
        stream = DecoderStream(self.decoder, self.hop, len(self.classes), scores) if self.decoder else None
        return _FusedReader(self, [member.reader(blends) for member in self.members], blends, stream)

    def raw_reader(self) -> Reader:
        return _FusedReader(self, [member.raw_reader() for member in self.members], True, None)


def frame_count(duration: float, hop: float) -> int:
    return max(1, math.ceil(duration / hop - 1e-6))


def covering(frames: np.ndarray, hop: float, other_hop: float) -> np.ndarray:
    """The frames of another hop that hold these frames' centres."""
    return ((frames + 0.5) * (hop / other_hop)).astype(int)


def as_outputs(scores: np.ndarray) -> np.ndarray:
    """Frame scores as a decoder's input, with no clip score to hold them back."""
    return np.stack([scores, np.ones_like(scores)], 1)


class _FusedReader:
    def __init__(
        self, fused: Fused, readers: list[Reader], blends: bool, stream: DecoderStream | None
    ) -> None:
        self.fused, self.readers, self.blends, self.stream = fused, readers, blends, stream
        self.held = [np.empty((0, len(member.classes)), np.float32) for member in fused.members]
        self.first = [0] * len(fused.members)  # the member's frame at which `held` starts
        self.done = 0

    def push(self, outputs: Outputs, duration: float | None) -> np.ndarray:
        fused = self.fused
        for i, reader in enumerate(self.readers):
            self.held[i] = np.concatenate([self.held[i], reader.push(outputs, duration)])
        if not self.blends:
            return np.empty((0, len(fused.classes)), np.float32)
        if duration is None:  # one frame short, because a member's last frame may pass the end of the audio
            ends = (
                (self.first[i] + len(self.held[i])) * member.hop for i, member in enumerate(fused.members)
            )
            ready = max(self.done, int(min(ends) / fused.hop) - 1)
        else:
            ready = frame_count(duration, fused.hop)
        blended = np.zeros((ready - self.done, len(fused.classes)), np.float32)
        for i, (member, places) in enumerate(zip(fused.members, fused.places, strict=True)):
            rows = covering(np.arange(self.done, ready), fused.hop, member.hop) - self.first[i]
            if len(rows):
                rows = rows.clip(max=len(self.held[i]) - 1)
                blended[:, places] += self.held[i][rows] * fused.weights[i, places].astype(np.float32)
                self.held[i], self.first[i] = self.held[i][rows[-1] :], self.first[i] + rows[-1]
        self.done = ready
        blended = blended.clip(max=1)
        return self.stream.push(as_outputs(blended), last=duration is not None) if self.stream else blended

    def spans(self, last: bool) -> Spans:
        if self.stream:
            return self.stream.spans(last)
        kept = []
        for reader, places, weights in zip(self.readers, self.fused.places, self.fused.weights, strict=True):
            spans = reader.spans(last)
            kept.append(spans._replace(label=places[spans.label]).take(weights[places[spans.label]] > 0))
        return Spans.join(kept)

    def provisional(self) -> Reader:
        other = copy(self)
        other.readers = [cast(LiveReader, reader).provisional() for reader in self.readers]
        other.stream = self.stream and self.stream.provisional()
        other.held, other.first = [*self.held], [*self.first]
        return other
