"""Frames and spectra, cut down to what a picture can show. Memory does not grow with the recording's length."""

import math

import numpy as np
from scipy.fft import rfft

COLUMNS = 1400  # about the pixels across a picture
ROWS = 160
# The frequency axis is linear below this share of its top and logarithmic above, like the mel scale up to 8 kHz.
KNEE = 700 / 8000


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
        # A close look needs a short window.
        size = 2 ** int(np.clip(round(math.log2((end - start) * rate / 150)), 6, 9 if rate <= 16000 else 10))
        self.top, self.window = rate / 2, np.hanning(size).astype(np.float32)
        self.step = int(np.clip(3 * (end - start) * rate / COLUMNS, size // 16, size // 2))
        self.power = Trace(self.step / rate, start, start, end)
        self.held = np.zeros((size - self.step) // 2, np.float32)
        lows = KNEE * np.expm1(np.arange(ROWS) / ROWS * math.log1p(1 / KNEE))
        self.bins = np.round(lows * size).astype(int)

    def height(self, hertz: float) -> float:
        return math.log1p(hertz / self.top / KNEE) / math.log1p(1 / KNEE)

    def push(self, block: np.ndarray, last: bool) -> None:
        size = len(self.window)
        self.held = np.concatenate([self.held, block, np.zeros(size * last, np.float32)])
        if len(self.held) >= size:
            frames = np.lib.stride_tricks.sliding_window_view(self.held, size)[:: self.step]
            spectra = rfft(frames * self.window, 2 * size)
            self.power.push(np.maximum.reduceat(spectra.real**2 + spectra.imag**2, self.bins, axis=1))
            self.held = self.held[len(frames) * self.step :]
