"""A corpus's training audio, sorted into what mixtures are made from."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate, pairwise

import numpy as np

from earmark.corpus.corpus import Corpus, Recording
from earmark.data.mixture import Excerpt, Mark, Mixture
from earmark.data.store import Store
from earmark.errors import InputError

SHORTEST_BACKGROUND = 1.0  # seconds; shorter gaps hold mostly their neighbours' echoes


class Pool(list[Excerpt]):
    """Excerpts to draw from, each in proportion to its length, or to `shortest` if that is more."""

    def __init__(self, excerpts: Iterable[Excerpt], shortest: int = 0) -> None:
        super().__init__(excerpts)
        self.ends = list(accumulate(max(excerpt.length, shortest) for excerpt in self))

    def draw(self, rng: np.random.Generator) -> Excerpt:
        return self[bisect_right(self.ends, rng.random() * self.ends[-1])]


class SourceBank:
    """Excerpts of one store.

    strong, weak, unlabelled     whole recordings; `tags` has the tagged ones' classes
    isolated                     for each class, its isolated events
    events                       for each class, those and the events cut from the strong labels
    background                   the stretches between events, of the strong part if there is no other
    """

    def __init__(self, corpus: Corpus, sample_rate: int, unlabelled: bool) -> None:
        self.classes, self.sample_rate = corpus.classes, sample_rate
        self.recordings: list[Recording] = []
        sources = []
        parts = (
            corpus.strong,
            corpus.weak,
            corpus.unlabelled * unlabelled,
            corpus.isolated,
            corpus.background,
        )
        for part in parts:
            sources.append(range(len(self.recordings), len(self.recordings) + len(part)))
            self.recordings += part
        self.store = Store(self.recordings, sample_rate)
        self.strong, self.weak, self.unlabelled, isolated, background = (
            [Excerpt(i, 0, self.store.lengths[i]) for i in part if self.store.lengths[i]] for part in sources
        )

        self._numbers = {name: label for label, name in enumerate(self.classes)}
        self._marks = [self._merged(*pair) for pair in zip(self.recordings, self.store.lengths, strict=True)]
        self._latest = [list(accumulate((mark.stop for mark in marks), max)) for marks in self._marks]
        self._levels: dict[Excerpt, float] = {}

        self.tags = {e: {self._numbers[tag] for tag in self.recordings[e.source].tags} for e in self.weak}
        self.isolated = self._by_class(isolated)
        self.events = self._by_class(isolated + self.strong)
        gaps = [gap for whole in background or self.strong for gap in self._gaps(whole)]
        shortest = min(SHORTEST_BACKGROUND * sample_rate, max((gap.length for gap in gaps), default=0) / 2)
        self.background = Pool(gap for gap in gaps if gap.length >= shortest)

    def require_background(self) -> None:
        if any(self.isolated) and not self.background:
            raise InputError(
                "Isolated events need background, but events fill every recording. Add background/."
            )

    def marks(self, excerpt: Excerpt) -> list[Mark]:
        """The events that sound in an excerpt, cut to it and counted from its start."""
        source, start, stop = excerpt
        marks = self._marks[source]
        near = marks[
            bisect_right(self._latest[source], start) : bisect_left(marks, stop, key=lambda m: m.start)
        ]
        return [
            Mark(m.label, max(m.start - start, 0), min(m.stop, stop) - start) for m in near if m.stop > start
        ]

    def place(self, mixture: Mixture, excerpt: Excerpt, at: int = 0, gain: float = 1.0) -> None:
        """Add an excerpt to a mixture, with the labels of all that sounds in it."""
        mixture.add(excerpt, at, gain, self.marks(excerpt))

    def level(self, excerpt: Excerpt) -> float:
        """Root mean square, never 0. It is remembered, so ask for whole events and stretches, not crops."""
        if excerpt not in self._levels:
            samples = self.store[excerpt.source][excerpt.start : excerpt.stop]
            self._levels[excerpt] = max(float(samples.norm()) / excerpt.length**0.5, 1e-6)
        return self._levels[excerpt]

    def mixture_level(self, mixture: Mixture) -> float:
        """The level of the recording that a mixture was cropped from, or of its first background."""
        (source, _, _), _, gain = mixture.pieces[0]
        return gain * self.level(Excerpt(source, 0, self.store.lengths[source]))

    def fill(
        self, mixture: Mixture, stretch: Excerpt, length: int, level: float, rng: np.random.Generator
    ) -> None:
        """Add background at a level to a mixture's first `length` samples, repeating a stretch that is too short."""
        gain, at = level / self.level(stretch), 0
        while at < length:
            crop = stretch.crop(length - at, rng)
            mixture.add(crop, at, gain, [])
            at += crop.length

    def draw_event(self, by_class: list[list[Excerpt]], rng: np.random.Generator) -> Excerpt:
        """One of `events` or `isolated`, with every class that has any equally likely."""
        stocked = [events for events in by_class if events]
        events = stocked[int(rng.random() * len(stocked))]
        return events[int(rng.random() * len(events))]

    def _merged(self, recording: Recording, length: int) -> list[Mark]:
        """Events in order of start, cut to the audio, and joined where one class overlaps itself."""
        marks: list[Mark] = []
        for onset, offset, name in sorted(recording.events, key=lambda event: (event.label, event.onset)):
            start = max(round(onset * self.sample_rate), 0)
            stop = min(max(round(offset * self.sample_rate), start + 1), length)
            label = self._numbers.get(name, -1)  # a background recording may hold classes that training lacks
            if marks and marks[-1].label == label and start < marks[-1].stop:
                marks[-1] = marks[-1]._replace(stop=max(stop, marks[-1].stop))
            elif start < stop:
                marks.append(Mark(label, start, stop))
        return sorted(marks, key=lambda mark: mark.start)

    def _by_class(self, wholes: list[Excerpt]) -> list[list[Excerpt]]:
        by_class: list[list[Excerpt]] = [[] for _ in self.classes]
        for whole in wholes:
            for label, start, stop in self._marks[whole.source]:
                by_class[label].append(Excerpt(whole.source, start, stop))
        return by_class

    def _gaps(self, whole: Excerpt) -> list[Excerpt]:
        busy = zip(
            (mark.start for mark in self._marks[whole.source]), self._latest[whole.source], strict=True
        )
        edges = pairwise([(0, 0), *busy, (whole.stop, whole.stop)])
        return [Excerpt(whole.source, stop, start) for (_, stop), (start, _) in edges if stop < start]
