"""The Detector: the one way from audio to events, for validation, tuning, `detect` and fusion alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch

from earmark.decoding.decoder import Decoder
from earmark.decoding.stream import DecoderStream
from earmark.detector.allocator import keep_a_batch_of_memory, return_freed_memory
from earmark.detector.samples import Audio, Samples, checked_rate, mono, opened, regrouped
from earmark.errors import InputError
from earmark.events import FrameScores, Spans
from earmark.formats.audio import Resampler
from earmark.windows import Model, WindowStream

OnScores = Callable[[np.ndarray, float], None]
Outputs = Mapping[Model, np.ndarray | None]
RESAMPLER_LAG = 0.25  # seconds; the resampler holds back less than this
TIDY_SECONDS = 1800  # each tidying makes the next batch fault all its memory in again
BLOCK_SECONDS = 60  # heard at once: enough to fill a batch of windows
NO_SPANS = Spans.join([])


class Reader(Protocol):
    """Follows one recording."""

    def push(self, outputs: Outputs, duration: float | None) -> np.ndarray:
        """Take each model's next outputs, the last ones with the duration. Returns the next frame scores."""

    def spans(self, last: bool) -> Spans:
        """The events that have become final since the last call."""


class Detector(ABC):
    classes: tuple[str, ...]
    hop: float  # seconds in a frame of its scores
    models: list[Model]
    decoder: Decoder | None

    @abstractmethod
    def reader(self, scores: bool) -> Reader: ...

    @abstractmethod
    def lag(self, events: bool) -> float:
        """The most seconds by which its events, or else its frame scores, trail the audio at the models' rates."""

    def to(self, device: str | torch.device) -> Self:
        for model in self.models:
            model.to(device)  # type: ignore[attr-defined]
        return self

    def detect(
        self,
        audio: Audio,
        on_scores: OnScores | None = None,
        on_progress: Callable[[float], object] | None = None,
    ) -> pd.DataFrame:
        """The event table of a file, or of `(samples, sample_rate)`.

        `on_scores` gets the frame scores (frames, classes) chunk by chunk, each with its end in seconds.
        `on_progress` gets the seconds of audio done since its last call.
        """
        rate, blocks = opened(audio)
        stream = Stream(self, rate, "audio" if isinstance(audio, tuple) else Path(audio).name, on_scores)
        found = []
        for block, last in regrouped(blocks, BLOCK_SECONDS * rate):
            found.append(stream.hear(block, last))
            if on_progress:
                on_progress(len(block) / rate)
        return Spans.join(found).table([stream.name], self.classes)

    def stream(self, sample_rate: int, name: str = "stream") -> "Stream":
        """Detect in live audio. The events are those that `detect` would find in the whole of it."""
        return Stream(self, checked_rate(sample_rate), name, None)

    def scores(self, audio: Audio) -> FrameScores:
        chunks: list[tuple[np.ndarray, float]] = []
        self.detect(audio, lambda *chunk: chunks.append(chunk))
        return FrameScores(
            np.concatenate([values for values, _ in chunks]), self.hop, chunks[-1][1], self.classes
        )

    def decode(self, outputs: Outputs, duration: float, scores: bool = True) -> tuple[Spans, FrameScores]:
        """Events, and frame scores if asked for, from the models' outputs for one whole recording."""
        reader = self.reader(scores)
        frames = FrameScores(reader.push(outputs, duration), self.hop, duration, self.classes)
        return within(reader.spans(last=True), duration), frames


class Stream:
    """Takes blocks of any size, and returns each event at most `delay` seconds of audio after its offset."""

    def __init__(self, detector: Detector, sample_rate: int, name: str, on_scores: OnScores | None) -> None:
        self.detector, self.sample_rate, self.name, self.on_scores = detector, sample_rate, name, on_scores
        rates = {model.sample_rate for model in detector.models}
        self.delay = detector.lag(events=True) + RESAMPLER_LAG * (rates != {sample_rate})
        self._resamplers = {rate: Resampler(sample_rate, rate) for rate in rates}
        self._windows = {model: WindowStream(model) for model in detector.models}
        self._reader = detector.reader(scores=on_scores is not None)
        self._samples = self._frames = 0
        self._finished = False
        keep_a_batch_of_memory()

    def push(self, samples: Samples) -> pd.DataFrame:
        """The events that this block, mono or (samples, channels), has made final."""
        spans = self.hear(mono(samples), last=False)
        # Most blocks end no event, and building a table would take longer than hearing them.
        return spans.table([self.name], self.detector.classes) if len(spans.onset) else self._no_events.copy()

    def finish(self) -> pd.DataFrame:
        """End the audio, and get the events that were still waiting."""
        return self.hear(np.empty(0, np.float32), last=True).table([self.name], self.detector.classes)

    @cached_property
    def _no_events(self) -> pd.DataFrame:
        return NO_SPANS.table([self.name], self.detector.classes)

    def hear(self, block: np.ndarray, last: bool) -> Spans:
        if self._finished:
            raise InputError("This stream has finished. Start another with detector.stream().")
        if self._samples % (period := TIDY_SECONDS * self.sample_rate) + len(block) >= period:
            return_freed_memory()
        self._samples, self._finished = self._samples + len(block), last
        seconds = self._samples / self.sample_rate
        heard = {rate: resampler.push(block, last) for rate, resampler in self._resamplers.items()}
        outputs = {
            model: windows.push(heard[model.sample_rate], last) for model, windows in self._windows.items()
        }
        if all(output is None for output in outputs.values()):
            return NO_SPANS
        scores = self._reader.push(outputs, seconds if last else None)
        self._frames += len(scores)
        if self.on_scores and len(scores):
            self.on_scores(scores, seconds if last else self._frames * self.detector.hop)
        return within(self._reader.spans(last), seconds)


class Single(Detector):
    """One model and its decoder."""

    decoder: Decoder

    def __init__(self, model: Model, decoder: Decoder, classes: Iterable[str]) -> None:
        self.model, self.decoder, self.classes = model, decoder, tuple(classes)
        self.models, self.hop = [model], model.hop / model.sample_rate

    def lag(self, events: bool) -> float:
        return (self.model.window + 1) * self.hop + decoding_lag(self.decoder, self.hop, events)

    def reader(self, scores: bool) -> Reader:
        return _SingleReader(self.model, DecoderStream(self.decoder, self.hop, len(self.classes), scores))


class _SingleReader:
    def __init__(self, model: Model, stream: DecoderStream) -> None:
        self.model, self.stream = model, stream

    def push(self, outputs: Outputs, duration: float | None) -> np.ndarray:
        return self.stream.push(outputs[self.model], last=duration is not None)

    def spans(self, last: bool) -> Spans:
        return self.stream.spans(last)


def decoding_lag(decoder: Decoder, hop: float, events: bool) -> float:
    return (decoder.reach(hop) + decoder.patience(hop) * events) * hop


def within(spans: Spans, duration: float | np.ndarray) -> Spans:
    """Cut events to the audio, and round them as event files do, so that a saved table scores the same."""
    spans = spans._replace(
        onset=spans.onset.round(6),
        offset=np.minimum(spans.offset, duration).round(6),
        confidence=spans.confidence.astype(float).round(6),
    )
    return spans.take(spans.onset < spans.offset)
