"""The Detector: the one way from audio to events, for validation, tuning, `detect` and fusion alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from earmark.decoding.decoder import Decoder
from earmark.decoding.stream import DecoderStream
from earmark.detector.bands import Bands, warn_of_lacking_bands
from earmark.detector.batches import table_of_files
from earmark.detector.embeddings import Embeddings, embeddings_of
from earmark.detector.latency import OnOnset, live_stream
from earmark.detector.samples import Audio, FilePath, opened, paths_in
from earmark.detector.stream import OnProgress, OnScores, Outputs, Reader, Stream, within
from earmark.errors import InputError
from earmark.events import NO_SPANS, FrameScores, Spans
from earmark.forest.peaks import PeakDecoder
from earmark.windows import Model

if TYPE_CHECKING:
    import pandas as pd
    import torch


class Detector(ABC):
    classes: tuple[str, ...]
    hop: float  # seconds in a frame of its scores
    models: list[Model]
    decoder: Decoder | None
    bands: Bands | None = None  # each class's lowest and highest Hz, where they are known

    @abstractmethod
    def reader(self, scores: bool) -> Reader: ...

    def raw_reader(self) -> Reader:
        """One whose frame scores no decoder has changed."""
        return self.reader(scores=True)

    @abstractmethod
    def lag(self, events: bool) -> float:
        """The most seconds by which its events, or else its frame scores, trail the audio at the models' rates."""

    @property
    def removes_silence(self) -> bool:
        """Whether every model does. To any other, muted noise would be a dropout."""
        return all(getattr(model, "removes_silence", False) for model in self.models)

    def to(self, device: str | torch.device) -> Self:
        for model in self.models:
            model.to(device)  # type: ignore[attr-defined]
        return self

    def detect(
        self,
        audio: Audio | Iterable[FilePath],
        on_scores: OnScores | None = None,
        on_progress: OnProgress | None = None,
        *,
        channel: int | None = None,
    ) -> pd.DataFrame:
        """The event table of a file, of `(samples, sample_rate)`, of a folder, or of a list of files and folders.

        `channel` chooses one channel, counted from 1. `on_progress` gets the seconds of audio done since its last
        call. `on_scores` gets one recording's frame scores (frames, classes) in chunks, each with its end in seconds.

        Among several files, one that cannot be read is named in a warning and in the table's `attrs["failed"]`.
        """
        if (paths := paths_in(audio)) is not None:
            if on_scores:
                raise InputError(
                    "on_scores follows one recording. For several, use detect_files(scores=...)."
                )
            return table_of_files(self, paths, channel, on_progress)
        rate, blocks = self._opened(audio, channel)  # type: ignore[arg-type]
        name = "audio" if isinstance(audio, tuple) else Path(audio).name  # type: ignore[arg-type]
        return Stream(self, rate, name, on_scores).run(blocks, on_progress).table([name], self.classes)

    def stream(
        self,
        sample_rate: int,
        name: str = "stream",
        *,
        channel: int | None = None,
        latency: float | None = None,
        on_onset: OnOnset | None = None,
    ) -> Stream:
        """Detect in live audio. The events are those that `detect` would find in the whole of it.

        With `latency`, each comes within so many seconds of its end instead, decided on the audio that there is by
        then. The stream's `sounding` has those that are under way, and `on_onset` gets each one's class and onset.
        """
        return live_stream(self, sample_rate, name, (None, None), channel, latency, on_onset)

    def scores(self, audio: Audio, *, raw: bool = False, channel: int | None = None) -> FrameScores:
        """One recording's frame scores as the decoder smooths them, or with `raw` as the network gives them.

        A fusion's raw scores are its members' raw scores, weighted. CaR-Forest has only the decoded ones.
        """
        chunks: list[tuple[np.ndarray, float]] = []
        rate, blocks = self._opened(audio, channel)

        def keep(values: np.ndarray, end: float) -> None:
            chunks.append((values, end))

        Stream(self, rate, "audio", None if raw else keep, keep if raw else None).run(blocks)
        values = np.concatenate([values for values, _ in chunks])
        return FrameScores(values, self.hop, chunks[-1][1], self.classes)

    def embeddings(self, audio: Audio, *, channel: int | None = None) -> Embeddings:
        """One recording's features, (frames, features), from which the network's last layer makes its scores."""
        return embeddings_of(self.models, *opened(audio, channel))

    def decode(self, outputs: Outputs, duration: float, scores: bool = True) -> tuple[Spans, FrameScores]:
        """Events, and frame scores if asked for, from the models' outputs for one whole recording."""
        reader = self.reader(scores)
        frames = FrameScores(reader.push(outputs, duration), self.hop, duration, self.classes)
        return within(reader.spans(last=True), duration), frames

    def _opened(self, audio: Audio, channel: int | None) -> tuple[int, Iterable[np.ndarray]]:
        rate, blocks = opened(audio, channel)
        warn_of_lacking_bands(self, rate)
        return rate, blocks


class Single(Detector):
    """One model and its decoder."""

    decoder: Decoder

    def __init__(
        self, model: Model, decoder: Decoder, classes: Iterable[str], bands: Bands | None = None
    ) -> None:
        self.model, self.decoder, self.classes, self.bands = model, decoder, tuple(classes), bands
        self.models, self.hop = [model], model.hop / model.sample_rate

    def lag(self, events: bool) -> float:
        return (self.model.window + 1) * self.hop + decoding_lag(self.decoder, self.hop, events)

    def reader(self, scores: bool) -> Reader:
        return _SingleReader(self.model, DecoderStream(self.decoder, self.hop, len(self.classes), scores))

    def raw_reader(self) -> Reader:
        if isinstance(self.decoder, PeakDecoder):  # votes for onsets and offsets are scores only once paired
            return self.reader(scores=True)
        return _RawReader(self.model, len(self.classes))


class _SingleReader:
    def __init__(self, model: Model, stream: DecoderStream) -> None:
        self.model, self.stream = model, stream

    def push(self, outputs: Outputs, duration: float | None) -> np.ndarray:
        return self.stream.push(outputs[self.model], last=duration is not None)

    def spans(self, last: bool) -> Spans:
        return self.stream.spans(last)

    def provisional(self) -> Reader:
        return _SingleReader(self.model, self.stream.provisional())


class _RawReader:
    def __init__(self, model: Model, classes: int) -> None:
        self.model, self.nothing = model, np.empty((0, classes), np.float32)

    def push(self, outputs: Outputs, duration: float | None) -> np.ndarray:
        return self.nothing if (own := outputs[self.model]) is None else own[:, 0]

    def spans(self, last: bool) -> Spans:
        return NO_SPANS


def decoding_lag(decoder: Decoder, hop: float, events: bool) -> float:
    return (decoder.reach(hop) + decoder.patience(hop) * events) * hop
