"""A stretch of a recording, cut down to what a picture can show. Memory does not grow with its length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.fft import rfft

from earmark.detector.detector import Detector, Single
from earmark.detector.fused import Fused
from earmark.forest.forest import Forest
from earmark.forest.peaks import PeakDecoder

COLUMNS = 1400  # about the pixels across a picture
ROWS = 160
KNEE = 700  # Hz: the frequency axis is linear below this and logarithmic above, like the mel scale


class Trace:
    """The frames between `start` and `end`, each column their maximum, so that no brief sound is lost.

    The first frame pushed begins at `origin`. All are in seconds of the recording.
    """

    def __init__(self, hop: float, origin: float, start: float, end: float) -> None:
        first = math.floor((start - origin) / hop + 1e-6)
        frames = max(1, math.ceil((end - origin) / hop - 1e-6) - first)
        self.pool, self.next = math.ceil(frames / COLUMNS), -first
        self.edges = origin + (first + np.arange(math.ceil(frames / self.pool) + 1) * self.pool) * hop
        self.values = np.zeros(0, np.float32)  # (columns, ...) from the first push on

    def push(self, frames: np.ndarray) -> None:
        if not len(self.values):
            self.values = np.zeros((len(self.edges) - 1, *frames.shape[1:]), np.float32)
        skipped = max(0, -self.next)
        shown = frames[skipped : max(0, len(self.values) * self.pool - self.next)]
        column = (self.next + skipped + np.arange(len(shown))) // self.pool
        columns, heads = np.unique(column, return_index=True)
        if len(columns):
            pooled = np.maximum.reduceat(shown, heads) if self.pool > 1 else shown
            self.values[columns] = np.maximum(self.values[columns], pooled)
        self.next += len(frames)


class Spectrogram:
    """Takes the samples from `start` to `end` in blocks. `power` has ROWS bands, evenly spaced in `height`."""

    def __init__(self, rate: int, start: float, end: float) -> None:
        seconds = np.clip((end - start) / 150, 0.004, 0.032)  # a close look needs a short window
        size = 2 ** int(np.clip(round(math.log2(seconds * rate)), 6, 10))
        self.top, self.window = rate / 2, np.hanning(size).astype(np.float32)
        self.step = int(np.clip(3 * (end - start) * rate / COLUMNS, size // 16, size // 2))
        self.power = Trace(self.step / rate, start, start, end)
        self.held = np.zeros((size - self.step) // 2, np.float32)
        lows = KNEE * np.expm1(np.arange(ROWS) / ROWS * math.log1p(self.top / KNEE))
        self.bins = np.round(lows / self.top * size).astype(int)

    def height(self, hertz: float) -> float:
        return math.log1p(hertz / KNEE) / math.log1p(self.top / KNEE)

    def push(self, block: np.ndarray, last: bool) -> None:
        size = len(self.window)
        self.held = np.concatenate([self.held, block, np.zeros(size * last, np.float32)])
        if len(self.held) >= size:
            frames = np.lib.stride_tricks.sliding_window_view(self.held, size)[:: self.step]
            spectra = rfft(frames * self.window, 2 * size)
            self.power.push(np.maximum.reduceat(spectra.real**2 + spectra.imag**2, self.bins, axis=1))
            self.held = self.held[len(frames) * self.step :]


class Voter(NamedTuple):
    """The forest that has a say in a class."""

    forest: Forest
    label: int  # the class's number in that forest
    beta: float | None  # infinite if the class is switched off; None if a fusion's own decoder decides


def voters(detector: Detector) -> dict[str, Voter]:
    """By class. Where a fusion weights several forests, the heaviest stands for all."""
    if isinstance(detector, Fused):
        found, heaviest = {}, dict.fromkeys(detector.classes, 0.0)
        for member, weights in zip(detector.members, detector.weights, strict=True):
            for name, voter in voters(member).items():
                weight = weights[detector.classes.index(name)]
                if weight > 0 and weight >= heaviest[name]:
                    heaviest[name] = weight
                    found[name] = voter._replace(beta=None) if detector.decoder else voter
        return found
    assert isinstance(detector, Single)
    if isinstance(forest := detector.model, Forest) and isinstance(detector.decoder, PeakDecoder):
        betas = detector.decoder.thresholds()[::2].tolist()
        return {name: Voter(forest, label, betas[label]) for label, name in enumerate(detector.classes)}
    return {}


class Votes(NamedTuple):
    edges: np.ndarray  # (columns + 1,)
    values: np.ndarray  # (columns, 2): for onsets and for offsets
    beta: float | None


@dataclass
class Scene:
    name: str
    start: float
    end: float
    spectrogram: Spectrogram
    scores: Trace  # (columns, classes)
    classes: Sequence[str]
    detections: pd.DataFrame  # event tables of this one recording
    reference: pd.DataFrame | None
    votes: dict[str, Votes] = field(default_factory=dict)
    mark: tuple[str, float, float] | None = None  # the class, onset and offset of an event to point out

    def in_view(self, events: pd.DataFrame | None) -> dict[str, np.ndarray]:
        """Each class's onsets and offsets, (events, 2)."""
        if events is None:
            return {}
        times, labels = events[["onset", "offset"]].to_numpy(float), events["event_label"].to_numpy()
        seen = (times[:, 0] < self.end) & (times[:, 1] >= self.start)
        times, labels = times[seen], labels[seen]
        return {name: times[labels == name] for name in dict.fromkeys(labels)}

    def ranked(self) -> list[str]:
        """The classes worth a lane, in order of their claim: marked, labelled, detected. Else the likeliest."""
        peaks = dict(zip(self.classes, self.scores.values.max(0), strict=True))
        names = [self.mark[0]] if self.mark else []
        for events in self.reference, self.detections:
            names += sorted(self.in_view(events), key=lambda name: -peaks.get(name, 0))
        return list(dict.fromkeys(names)) or sorted(peaks, key=lambda name: -peaks[name])[:3]
