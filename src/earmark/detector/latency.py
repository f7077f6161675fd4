"""A stream that returns each event within a given time of its end.

An ordinary stream runs underneath. After every step of audio, a copy of its state is decoded as if the recording
ended there. Of those provisional events, the ones that could not wait for another step are returned for good.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, cast

import numpy as np

from earmark.decoding.deadline import Deadline
from earmark.detector.bands import warn_of_lacking_bands
from earmark.detector.batches import ScoreWriters
from earmark.detector.samples import checked_rate
from earmark.detector.stream import LiveReader, Stream, within
from earmark.errors import InputError
from earmark.events import NO_SPANS, Spans
from earmark.formats.channels import Downmix

if TYPE_CHECKING:
    import pandas as pd

    from earmark.detector.detector import Detector

OnOnset = Callable[[str, float], object]  # takes the class and the onset
SPARE = 0.1  # of the latency, for the length of the caller's blocks and for the computing itself
STEP_SHARE = 2 / 3  # of the time that is left. Shorter steps look further ahead, and cost more.
STEPS = 0.05, 1.0  # seconds: the shortest and the longest
SILENT_FRAMES = 2  # after an offset: one to show that the event has ended, and the one that is not yet whole


def live_stream(
    detector: Detector,
    sample_rate: int,
    name: str,
    writers: ScoreWriters,
    channel: int | None,
    latency: float | None,
    on_onset: OnOnset | None,
) -> Stream:
    warn_of_lacking_bands(detector, rate := checked_rate(sample_rate))
    if latency is not None:
        return LowLatencyStream(detector, rate, name, writers, channel, latency, on_onset)
    if on_onset:
        raise InputError("Only a stream with a latency knows of onsets early. Give a latency too.")
    return Stream(detector, rate, name, *writers, channel)


class LowLatencyStream(Stream):
    def __init__(
        self,
        detector: Detector,
        sample_rate: int,
        name: str,
        writers: ScoreWriters,
        channel: int | None,
        latency: float,
        on_onset: OnOnset | None,
    ) -> None:
        super().__init__(detector, sample_rate, name, *writers, channel)
        self.downmix = Downmix(sample_rate, channel, "The stream", waits=False)
        for model, windows in self._windows.items():
            windows.window = getattr(model, "shortest_window", model.window)
        frame = max(model.hop / model.sample_rate for model in detector.models)
        step = _step(latency, self.input_lag + SILENT_FRAMES * frame, frame, sample_rate)
        self.latency, self.on_onset, self._step = float(latency), on_onset, int(step * sample_rate)
        self._deadline = Deadline(len(detector.classes), wait=(1 - SPARE) * latency - step)
        self._held: list[np.ndarray] = []  # less than a step
        self._missing = self._step

    @property
    def delay(self) -> float:
        return self.latency

    @property
    def sounding(self) -> pd.DataFrame:
        """The events that have begun and are not yet returned, as far as they are known. Any may still change."""
        return self._deadline.sounding.table([self.name], self.detector.classes)

    def advance(self, block: np.ndarray, last: bool) -> Spans:
        """Steps end at fixed samples, so the events do not depend on how the audio is split into blocks."""
        self._require_open()
        found = []
        while len(block) >= self._missing:
            head, block = block[: self._missing], block[self._missing :]
            step, self._held, self._missing = np.concatenate([*self._held, head]), [], self._step
            found.append(self._take(step, last=False))
        self._held.append(block)
        self._missing -= len(block)
        if last:
            found.append(self._take(np.concatenate(self._held), last=True))
        return Spans.join(found) if found else NO_SPANS

    def _take(self, block: np.ndarray, last: bool) -> Spans:
        final = super().advance(block, last)
        provisional = NO_SPANS if last else self._provisional()
        due, begun = self._deadline.push(final, provisional, self._samples / self.sample_rate)
        if self.on_onset:
            for label, onset in zip(begun.label.tolist(), begun.onset.tolist(), strict=True):
                self.on_onset(self.detector.classes[label], onset)
        return due

    def _provisional(self) -> Spans:
        """The events that are not yet final, if the recording ended with its last whole frame."""
        seconds = min(windows.frames * m.hop / m.sample_rate for m, windows in self._windows.items())
        if not seconds:
            return NO_SPANS
        reader = cast(LiveReader, self._decoding.reader).provisional()
        reader.push({model: windows.provisional() for model, windows in self._windows.items()}, seconds)
        return within(reader.spans(last=True), seconds)


def _step(latency: float, lag: float, frame: float, sample_rate: int) -> float:
    """The seconds between two decodings. What they and the lag leave of the latency is the least look-ahead."""
    if not isinstance(latency, Real) or not math.isfinite(latency):
        raise InputError(f"The latency must be a number of seconds, not {latency!r}.")
    shortest = max(STEPS[0], frame)
    least = math.ceil(100 * (lag + shortest) / (1 - SPARE)) / 100
    if latency < least:
        raise InputError(
            f"This detector cannot meet a latency of {latency:g} s on audio at {sample_rate:,} Hz. "
            f"The least that it can is {least:g} s."
        )
    return max(shortest, min(STEP_SHARE * ((1 - SPARE) * latency - lag), STEPS[1]))
