"""Where the labelled events' energy lies, measured against their background."""

from collections.abc import Hashable, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from earmark.corpus.corpus import Corpus
from earmark.features.excerpts import Excerpt, any_background, excerpts
from earmark.formats.cache import stamp
from earmark.formats.last_bit import LastBitGate, cells_of

EDGES = 4 * 2 ** (np.arange(375) / 24)  # Hz: 24 bands an octave, from 4 Hz to beyond 192 kHz
CENTRES = np.sqrt(EDGES[1:] * EDGES[:-1])
SEGMENT = 1.0  # seconds in one transform, at most
SEGMENTS = 32  # of background that are averaged, at most
CHANCE = 12  # deviations by which noise alone may exceed its mean in one of so many bands
DYNAMIC_RANGE = 1e-7  # of the event's highest density: no background counts as lower
BETTER = 4  # times the contrast, for a part of the spectrum to be needed


class EventSpectrum(NamedTuple):
    rate: int
    excess: np.ndarray  # (bands,) the power that the event adds, where chance cannot explain it
    contrast: np.ndarray  # (bands,) its power over the background's, in the same places

    def quantile(self, share: float) -> float:
        """The frequency under which this share of the excess lies."""
        return float(CENTRES[np.searchsorted(self.excess.cumsum(), share * self.excess.sum())])

    def lies_in(self, bands: np.ndarray) -> bool:
        """Whether these bands hold most of the excess, and show the event more clearly than the others do."""
        clearer = self.contrast[bands].max(initial=0) > BETTER * self.contrast[~bands].max(initial=0)
        return bool(clearer and self.excess[bands].sum() > self.excess.sum() / 2)


class Measurement(NamedTuple):
    spectra: dict[str, list[EventSpectrum]]  # each class's sampled events that stand out from the background
    gated: float  # the share of sampled events that hold or border on digital silence

    def band(self, label: str) -> tuple[float, float] | None:
        """The lowest and highest Hz of a class's typical events, if any stood out."""
        if not (events := self.spectra[label]):
            return None
        lows, highs = ([event.quantile(share) for event in events] for share in (0.05, 0.95))
        low, high = np.quantile(lows, 0.25, method="higher"), np.quantile(highs, 0.75, method="lower")
        return float(low), float(high)


def measure(corpus: Corpus) -> Measurement:
    """A run asks several times, so the last result is kept for as long as its labels and files stay the same."""
    training = Corpus(
        corpus.classes, corpus.strong, corpus.weak, isolated=corpus.isolated, background=corpus.background
    )
    recordings = training.strong + training.weak + training.isolated + training.background
    return _measured(training, tuple(stamp(r.path) for r in recordings if r.path.is_file()))


@lru_cache(maxsize=1)
def _measured(corpus: Corpus, _stamps: Hashable) -> Measurement:
    spectra: dict[str, list[EventSpectrum]] = {label: [] for label in corpus.classes}
    elsewhere, gated = cache(partial(any_background, corpus)), []
    for excerpt in excerpts(corpus):
        if excerpt.background or not excerpt.timed:
            gated.append(_has_silence([excerpt.sound, *excerpt.background], excerpt.rate))
        if not excerpt.timed:
            spectrum = _of_tagged(excerpt)
        elif excerpt.background:
            spectrum = _of_timed(excerpt, excerpt.rate, excerpt.background)
        else:
            spectrum = _of_timed(excerpt, *elsewhere())
        if spectrum and spectrum.excess.any():
            spectra[excerpt.label].append(spectrum)
    return Measurement(spectra, float(np.mean(gated)) if gated else 0.0)


def _of_timed(excerpt: Excerpt, rate: int, background: Sequence[np.ndarray]) -> EventSpectrum | None:
    longest = max(map(len, background), default=0) / rate
    seconds = min(len(excerpt.sound) / excerpt.rate, longest / 2, SEGMENT)
    if seconds * min(rate, excerpt.rate) < 8:
        return None
    sound = _densities([excerpt.sound], excerpt.rate, seconds)
    noise = _densities(background, rate, seconds, SEGMENTS)
    segments, sound, noise = min(len(sound), len(noise)), sound.mean(0), noise.mean(0)
    if not excerpt.background and noise.any():  # training lays such events some 10 dB over the background
        noise *= (sound @ np.diff(EDGES)) / (noise @ np.diff(EDGES)) / 10
    return _compared(excerpt.rate, sound, noise, seconds, segments / 2)


def _of_tagged(excerpt: Excerpt) -> EventSpectrum | None:
    """Each band's loudest moment stands for the event, and its median for the background."""
    seconds = SEGMENT / 4
    densities = _densities([excerpt.sound], excerpt.rate, seconds)
    if not len(densities):
        return None
    return _compared(excerpt.rate, densities.max(0), np.median(densities, 0), seconds, 1 / 4)


def _compared(rate: int, sound: np.ndarray, noise: np.ndarray, seconds: float, draws: float) -> EventSpectrum:
    """Two densities, (bands,). In each bin, they vary as a mean of `draws` independent segments does."""
    # The highest of its neighbours keeps a chance dip in the background from passing for an event.
    noise = np.lib.stride_tricks.sliding_window_view(np.pad(noise, 3, "edge"), 7).max(1)
    contrast = sound / np.maximum(noise, DYNAMIC_RANGE * sound.max() + np.finfo(float).tiny)
    bins = np.maximum(np.diff(EDGES) * seconds, 1)
    real = (contrast > 2 + CHANCE / np.sqrt(bins * draws)) & (CENTRES * seconds >= 2)
    return EventSpectrum(rate, (sound - noise) * np.diff(EDGES) * real, contrast * real)


def _densities(
    pieces: Sequence[np.ndarray], rate: int, seconds: float, most: int | None = None
) -> np.ndarray:
    """The power per Hz in half-overlapping segments, (segments, bands)."""
    length = int(seconds * rate)
    starts = [(piece, at) for piece in pieces for at in range(0, len(piece) - length + 1, length // 2)]
    starts = starts[:: max(1, len(starts) // most) if most else 1]
    segments = np.array([piece[at : at + length] for piece, at in starts], float).reshape(-1, length)
    size, window = 1 << (length - 1).bit_length(), np.hanning(length)
    segments = (segments - segments.mean(1, keepdims=True)) * window
    power = np.abs(np.fft.rfft(segments, size)) ** 2 / (window @ window * size)
    # Summed from the top, so that loud rumble does not swallow the digits of faint bands.
    above, lower_edges = power[:, ::-1].cumsum(1)[:, ::-1], np.fft.rfftfreq(size, 1 / rate) - rate / size / 2
    bands = [-np.diff(np.interp(EDGES, lower_edges, row)) / np.diff(EDGES) for row in above]
    return np.array(bands).reshape(-1, len(CENTRES))


def _has_silence(pieces: Sequence[np.ndarray], rate: int) -> bool:
    cells = np.concatenate([cells_of(LastBitGate(rate).push(piece), rate) for piece in pieces])
    return bool((np.ptp(cells, axis=1) == 0).any())
