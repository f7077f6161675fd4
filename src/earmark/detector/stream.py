"""One recording's way from blocks of audio to events, whether it is a file or live."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from earmark.detector.allocator import return_freed_memory
from earmark.detector.samples import Samples, checked_block, regrouped
from earmark.errors import InputError
from earmark.events import NO_SPANS, Spans
from earmark.formats.audio import Resampler, resampling_lag
from earmark.formats.channels import Downmix
from earmark.formats.last_bit import CELL, LastBitGate
from earmark.windows import Model, WindowStream

if TYPE_CHECKING:
    import pandas as pd

    from earmark.detector.detector import Detector

OnScores = Callable[[np.ndarray, float], None]  # takes (frames, classes), and their end in seconds
OnProgress = Callable[[float], object]
Outputs = Mapping[Model, np.ndarray | None]
TIDY_SECONDS = 1800  # each tidying makes the next batch fault all its memory in again
BLOCK_SECONDS = 60  # enough to fill a batch of windows


class Reader(Protocol):
    """Follows one recording."""

    def push(self, outputs: Outputs, duration: float | None) -> np.ndarray:
        """Take each model's next outputs, the last ones with the duration. Returns the next frame scores."""

    def spans(self, last: bool) -> Spans:
        """The events that have become final since the last call."""


class LiveReader(Reader, Protocol):
    """That of a detector with models. Those that only replay or trace another's results need not be one."""

    def provisional(self) -> Reader:
        """A copy to be ended early, while this one goes on. Its events include those that still sound."""


class Stream:
    """Takes blocks of any size, and returns each event at most `delay` seconds of audio after its offset."""

    def __init__(
        self,
        detector: Detector,
        sample_rate: int,
        name: str,
        on_scores: OnScores | None = None,
        on_raw_scores: OnScores | None = None,
        channel: int | None = None,
    ) -> None:
        self.detector, self.sample_rate, self.name = detector, sample_rate, name
        self.downmix = Downmix(sample_rate, channel, "The stream")
        self._gate = LastBitGate(sample_rate) if detector.removes_silence else None
        self._resamplers = {m.sample_rate: Resampler(sample_rate, m.sample_rate) for m in detector.models}
        self._windows = {model: WindowStream(model) for model in detector.models}
        self._decoding = _Following(detector.reader(scores=on_scores is not None), on_scores, detector.hop)
        self._raw = _Following(detector.raw_reader(), on_raw_scores, detector.hop) if on_raw_scores else None
        self._samples = 0
        self._finished = False

    @property
    def delay(self) -> float:
        """What the windows, the decoder, resampling and the mixing of channels can hold back together."""
        return self.detector.lag(events=True) + self.input_lag

    @property
    def input_lag(self) -> float:
        """The most seconds by which the audio that the models get trails the audio that was pushed."""
        resampling = max(resampling_lag(self.sample_rate, rate) for rate in self._resamplers)
        return resampling + self.downmix.lag + (CELL if self._gate else 0)

    def push(self, samples: Samples) -> pd.DataFrame:
        """The events that this block, mono or (samples, channels), has made final."""
        spans = self.advance(self.downmix.push(checked_block(samples)), last=False)
        # Most blocks end no event, and building a table would take longer than all the rest.
        return spans.table([self.name], self.detector.classes) if len(spans.onset) else self._no_events.copy()

    def finish(self) -> pd.DataFrame:
        """End the audio, and get the events that were still waiting."""
        return self.advance(self.downmix.rest(), last=True).table([self.name], self.detector.classes)

    @cached_property
    def _no_events(self) -> pd.DataFrame:
        return NO_SPANS.table([self.name], self.detector.classes)

    def run(self, blocks: Iterable[np.ndarray], on_progress: OnProgress | None = None) -> Spans:
        """All the events of a whole recording in mono blocks."""
        found = []
        for block, last in regrouped(blocks, BLOCK_SECONDS * self.sample_rate):
            found.append(self.advance(block, last))
            if on_progress:
                on_progress(len(block) / self.sample_rate)
        return Spans.join(found)

    def advance(self, block: np.ndarray, last: bool) -> Spans:
        """The events that a block of mono float32 has made final."""
        self._require_open()
        if self._samples % (period := TIDY_SECONDS * self.sample_rate) + len(block) >= period:
            return_freed_memory()
        self._samples, self._finished = self._samples + len(block), last
        seconds = self._samples / self.sample_rate
        block = self._gate.push(block, last) if self._gate else block
        resampled = {rate: resampler.push(block, last) for rate, resampler in self._resamplers.items()}
        outputs = {m: windows.push(resampled[m.sample_rate], last) for m, windows in self._windows.items()}
        if all(output is None for output in outputs.values()):
            return NO_SPANS
        if self._raw:
            self._raw.push(outputs, seconds, last)
        return within(self._decoding.push(outputs, seconds, last), seconds)

    def _require_open(self) -> None:
        if self._finished:
            raise InputError("This stream has finished. Start another with detector.stream().")


class _Following:
    """A reader whose frame scores go to a function."""

    def __init__(self, reader: Reader, on_scores: OnScores | None, hop: float) -> None:
        self.reader, self.on_scores, self.hop, self.frames = reader, on_scores, hop, 0

    def push(self, outputs: Outputs, seconds: float, last: bool) -> Spans:
        scores = self.reader.push(outputs, seconds if last else None)
        self.frames += len(scores)
        if self.on_scores and len(scores):
            self.on_scores(scores, seconds if last else self.frames * self.hop)
        return self.reader.spans(last)


def within(spans: Spans, duration: float | np.ndarray) -> Spans:
    """Cut events to the audio, and round them as event files do, so that a saved table scores the same."""
    spans = spans._replace(
        onset=spans.onset.round(6),
        offset=np.minimum(spans.offset, duration).round(6),
        confidence=spans.confidence.astype(float).round(6),
    )
    return spans.take(spans.onset < spans.offset)
