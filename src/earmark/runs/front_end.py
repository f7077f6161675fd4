"""The front end's rate, band and levels, from where the labelled events lie."""

import math
from functools import cached_property
from itertools import combinations
from statistics import median, median_low
from typing import Any, NamedTuple

import numpy as np
from scipy.fft import next_fast_len

from earmark.corpus.corpus import Corpus
from earmark.detector.bands import Bands
from earmark.features.event_spectra import CENTRES, EventSpectrum, Measurement, measure
from earmark.features.log_mel import LogMelSettings, band_edges
from earmark.features.spectrum import LONGEST_WINDOW

ULTRASOUND = 96_000  # Hz; nobody records at a higher rate but for ultrasound
RATES = (8000, 16_000, 32_000, 48_000, 96_000, 192_000, 384_000)
PASSED = 7 / 16  # of a rate: resampling leaves what is lower as it was
HEADROOM = 1.1  # times the highest event's frequency, so that a whole band covers it
DEEP = 200  # Hz under which mel bands are too coarse
CYCLES = 4  # of the deepest class, in an analysis window
# The share of the bands by which the warp moves a clip: with one class, and with up to 16 that it could confuse.
LONE_PITCH, PITCH = 0.12, 0.035
NARROW = 3  # bands that a class spans at most, to be known by its pitch alone
FILLS = 0.9  # share of a window from which an event leaves too little background in it
GATED = 0.2  # share of events at digital silence from which training teaches what it means


class Usual(NamedTuple):
    """What suits audio whose events lie in the ordinary range of hearing."""

    rate: int
    low: float
    high: float


def class_bands(corpus: Corpus, rate: int) -> Bands:
    """Each class's band, as far as a model at this rate gets it. One that never stood out may lie anywhere."""
    bands = [band or (0, rate) for band in map(measure(corpus).band, corpus.classes)]
    return tuple((round(min(low, rate / 2)), round(min(high, rate / 2))) for low, high in bands)


class FrontEndChoices:
    """Starts from the usual band, and widens it for the classes that lie outside."""

    def __init__(self, corpus: Corpus, features: Any) -> None:
        """`features` holds the user's own values, and each choice as soon as it is made."""
        self.corpus, self.features = corpus, features

    @cached_property
    def measured(self) -> Measurement:
        return measure(self.corpus)

    def rate(self) -> int:
        usual = self._usual()
        if above := self._above():
            needed = HEADROOM * max(event.quantile(0.95) for event in above) / PASSED
            enough = min((rate for rate in RATES if rate >= needed), default=RATES[-1])
            return max(usual.rate, min(enough, max(event.rate for event in above)))
        return min(usual.rate, RATES[0]) if self._all_deep() else usual.rate

    def low(self) -> float:
        rate = self.features["sample_rate"]
        return min([self._usual(rate).low, *(round(centre / 2, 1) for centre in self._below(rate))])

    def high(self) -> float:
        rate = self.features["sample_rate"]
        if top := self._all_deep():
            return min(round(8 * top, -1), PASSED * rate)
        reached = [round(HEADROOM * event.quantile(0.95), -2) for event in self._above()]
        return min(max([self._usual(rate).high, *reached]), rate / 2)

    def spacing(self) -> str:
        below = self._below(self.features["sample_rate"])
        return "log" if min(below, default=DEEP) < DEEP else "mel"

    def window(self, wanted: float) -> float:
        """Log-mel bands take the `wanted` seconds, unless the hop or a deep class needs more."""
        rate, hop = self.features["sample_rate"], self.features["hop"]
        hops = max((round(CYCLES / centre / hop) for centre in self._below(rate)), default=0)
        hops = min(hops, 64, int(min(LONGEST_WINDOW / rate, 1) / hop))
        usual = 0.05 if self.features["kind"] == "gammatone" else min(wanted, LONGEST_WINDOW / rate, 64 * hop)
        window = max(usual, 2 * hop, round(hops * hop, 6))
        if self.features["kind"] == "gammatone":
            return window
        # A length with a large prime factor makes the transform several times slower.
        fast = round(2 * next_fast_len(round(window * rate / 2), real=True) / rate, 8)
        return fast if fast <= min(64 * hop, LONGEST_WINDOW / rate, 1) else window

    def pitch(self) -> float:
        """Small enough that no class of one pitch is moved halfway to another, or out of the bands."""
        classes = len(self.corpus.classes)
        usual = LONE_PITCH if classes == 1 else round(min(PITCH, 4 * PITCH / math.sqrt(classes)), 3)
        if self.features.get("kind") != "log_mel":
            return usual
        edges = band_edges(LogMelSettings.model_validate(self.features)).numpy()
        count, bands = len(edges) - 2, filter(None, map(self.measured.band, self.corpus.classes))
        spans = [np.interp(band, edges, np.arange(len(edges))) for band in bands]
        places = [float(span.mean()) for span in spans if span[1] - span[0] <= NARROW]
        limits = [max(min(place - 1, count - place), 0) for place in places]
        if len(places) >= len(self.corpus.classes) / 3:  # otherwise the many others gain more from the warp
            # Classes of the same pitch differ in something else.
            limits += [abs(one - other) / 3 for one, other in combinations(places, 2) if one != other]
        return min([usual, *(round(limit / count, 3) for limit in limits)])

    def levels(self, seconds: float) -> str:
        """Relative levels alone lose an event that fills a window of so many seconds."""
        fills: dict[str, list[bool]] = {}
        for recording in self.corpus.strong + self.corpus.isolated:
            for event in recording.events:
                fills.setdefault(event.label, []).append(event.offset - event.onset >= FILLS * seconds)
        return "both" if any(np.mean(own) >= 0.1 for own in fills.values()) else "relative"

    def silence(self) -> str:
        return "kept" if self.measured.gated >= GATED else "removed"

    def _usual(self, rate: int | None = None) -> Usual:
        if self.features["kind"] == "gammatone":
            return Usual(rate or 16_000, 20, min((rate or 16_000) / 2, 8000))
        if rate is None:
            corpus = self.corpus
            rate = median_low(r.sample_rate for r in corpus.strong + corpus.isolated + corpus.weak)
            rate = min(rate, RATES[-1] if rate > ULTRASOUND else 32_000)
        return Usual(rate, rate / 64 if rate > ULTRASOUND else min(50, rate / 320), rate * PASSED)

    def _outside(self, bands: np.ndarray, share: float) -> list[list[EventSpectrum]]:
        """The events that lie in these bands, for each class that has more than `share` of its events there."""
        classes = self.measured.spectra.values()
        found = [[event for event in events if event.lies_in(bands)] for events in classes]
        return [
            own for own, events in zip(found, classes, strict=True) if len(own) > max(share * len(events), 1)
        ]

    def _above(self) -> list[EventSpectrum]:
        # The outermost filters fade towards the band's ends.
        return [event for own in self._outside(0.97 * self._usual().high < CENTRES, 1 / 4) for event in own]

    def _below(self, rate: int | None = None) -> list[float]:
        """The middle frequency of each class under the band. A gust of wind can put a few events of any there."""
        deep = self._outside(2 * max(self._usual().low, self._usual(rate).low) > CENTRES, 1 / 2)
        return [median(event.quantile(0.5) for event in own) for own in deep]

    def _all_deep(self) -> float | None:
        """The highest frequency of any class, if one lies under the band and none reaches far into it."""
        tops = [(self.measured.band(label) or (0, math.inf))[1] for label in self.corpus.classes]
        return max(tops) if self._below() and max(tops) < DEEP else None
