"""The Detector: the one way from audio to events, for validation, tuning, `detect` and fusion alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch

from earmark.decoding.decoder import Decoder
from earmark.decoding.stream import DecoderStream
from earmark.detector.windows import Model, WindowStream
from earmark.errors import InputError
from earmark.events import FrameScores, Spans
from earmark.formats.audio import Resampler, open_audio

Audio = str | PathLike[str] | tuple[np.ndarray | torch.Tensor, int]
Outputs = Mapping[Model, np.ndarray | None]
BLOCK_SECONDS = 60  # heard at once: enough to fill a batch of windows


class Reader(Protocol):
    """Follows one recording."""

    def push(self, outputs: Outputs, duration: float | None) -> np.ndarray:
        """Take each model's next outputs, the last ones with the duration. Returns the next frame scores."""

    def spans(self) -> Spans: ...


class Detector(ABC):
    classes: tuple[str, ...]
    hop: float  # seconds in a frame of its scores
    models: list[Model]
    decoder: Decoder | None

    @abstractmethod
    def reader(self, scores: bool) -> Reader: ...

    def to(self, device: str | torch.device) -> Self:
        for model in self.models:
            model.to(device)  # type: ignore[attr-defined]
        return self

    def detect(
        self,
        audio: Audio,
        on_scores: Callable[[np.ndarray, float], None] | None = None,
        on_progress: Callable[[float], object] | None = None,
    ) -> pd.DataFrame:
        """The event table of a file, or of `(samples, sample_rate)`.

        `on_scores` gets the frame scores (frames, classes) chunk by chunk, each with its end in seconds.
        `on_progress` gets the seconds of audio done since its last call.
        """
        rate, blocks = _open(audio)
        resamplers = {model.sample_rate: Resampler(rate, model.sample_rate) for model in self.models}
        streams = {model: WindowStream(model) for model in self.models}
        reader, samples, frames = self.reader(scores=on_scores is not None), 0, 0
        for block, last in _regrouped(blocks, BLOCK_SECONDS * rate):
            samples += len(block)
            heard = {model_rate: resampler.push(block, last) for model_rate, resampler in resamplers.items()}
            outputs = {
                model: stream.push(heard[model.sample_rate], last) for model, stream in streams.items()
            }
            scores = reader.push(outputs, samples / rate if last else None)
            frames += len(scores)
            if on_progress:
                on_progress(len(block) / rate)
            if on_scores and len(scores):
                on_scores(scores, samples / rate if last else frames * self.hop)
        name = "audio" if isinstance(audio, tuple) else Path(audio).name
        return within(reader.spans(), samples / rate).table([name], self.classes)

    def scores(self, audio: Audio) -> FrameScores:
        chunks: list[tuple[np.ndarray, float]] = []
        self.detect(audio, lambda *chunk: chunks.append(chunk))
        return FrameScores(
            np.concatenate([values for values, _ in chunks]), self.hop, chunks[-1][1], self.classes
        )

    def judge(self, outputs: Outputs, duration: float) -> tuple[Spans, FrameScores]:
        """Events and scores from the models' outputs for one whole recording."""
        reader = self.reader(scores=True)
        scores = FrameScores(reader.push(outputs, duration), self.hop, duration, self.classes)
        return within(reader.spans(), duration), scores


class Single(Detector):
    """One model and its decoder."""

    decoder: Decoder

    def __init__(self, model: Model, decoder: Decoder, classes: Iterable[str]) -> None:
        self.model, self.decoder, self.classes = model, decoder, tuple(classes)
        self.models, self.hop = [model], model.hop / model.sample_rate

    def reader(self, scores: bool) -> Reader:
        return _SingleReader(self.model, DecoderStream(self.decoder, self.hop, len(self.classes), scores))


class _SingleReader:
    def __init__(self, model: Model, stream: DecoderStream) -> None:
        self.model, self.stream = model, stream

    def push(self, outputs: Outputs, duration: float | None) -> np.ndarray:
        return self.stream.push(outputs[self.model], last=duration is not None)

    def spans(self) -> Spans:
        return self.stream.spans()


def within(spans: Spans, duration: float | np.ndarray) -> Spans:
    """Cut events to the audio, and round them as event files do, so that a saved table scores the same."""
    spans = spans._replace(
        onset=spans.onset.round(6),
        offset=np.minimum(spans.offset, duration).round(6),
        confidence=spans.confidence.astype(float).round(6),
    )
    return spans.take(spans.onset < spans.offset)


def _open(audio: Audio) -> tuple[int, Iterable[np.ndarray]]:
    if not isinstance(audio, tuple):
        if not isinstance(audio, str | PathLike):
            raise InputError("Give a path, or samples with their rate: detect((samples, sample_rate)).")
        return open_audio(Path(audio))
    given, rate = audio
    samples = given.detach().cpu().numpy() if isinstance(given, torch.Tensor) else np.asarray(given)
    if (
        samples.ndim not in (1, 2)
        or samples.size == 0
        or samples.dtype.kind not in "fi"
        or not 1 <= rate <= 1e6
    ):
        raise InputError(
            f"Expected mono or multichannel samples (floats or signed integers) and their rate in Hz; "
            f"got shape {samples.shape}, type {samples.dtype} and rate {rate}."
        )
    if samples.ndim == 2 and samples.shape[0] < samples.shape[1]:
        samples = samples.T
    scale = 1 / -float(np.iinfo(samples.dtype).min) if samples.dtype.kind == "i" else 1.0

    def blocks() -> Iterator[np.ndarray]:
        for start in range(0, len(samples), 2**20):
            block = samples[start : start + 2**20].astype(np.float32) * np.float32(scale)
            if not np.isfinite(block).all():
                raise InputError("The samples hold NaN or infinity.")
            yield block if block.ndim == 1 else block.mean(1)

    return round(rate), blocks()


def _regrouped(blocks: Iterable[np.ndarray], size: int) -> Iterator[tuple[np.ndarray, bool]]:
    """Blocks of about `size` samples, each with whether it is the last."""
    held: list[np.ndarray] = []
    for block in blocks:
        if sum(map(len, held)) >= size:
            yield np.concatenate(held), False
            held = []
        held.append(block)
    yield np.concatenate(held), True
