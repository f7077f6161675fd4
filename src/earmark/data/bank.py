"""A corpus's training audio, sorted into what mixtures are made from."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import TypeVar

import numpy as np

from earmark.corpus.corpus import Corpus, Recording
from earmark.data.mixture import Excerpt, Labels, Mixture
from earmark.data.store import Store
from earmark.data.timeline import Stretch, Timeline
from earmark.errors import InputError

SHORTEST_BACKGROUND = 1.0  # seconds; shorter gaps hold mostly their neighbours' echoes

T = TypeVar("T")


class Pool(list[Excerpt]):
    """Excerpts to draw from, each in proportion to its length, or to `shortest` if that is more."""

    def __init__(self, excerpts: Iterable[Excerpt], shortest: int = 0) -> None:
        super().__init__(excerpts)
        self.ends = list(accumulate(max(excerpt.length, shortest) for excerpt in self))

    def draw(self, rng: np.random.Generator) -> Excerpt:
        return self[bisect_right(self.ends, rng.random() * self.ends[-1])]


class SourceBank:
    """Excerpts of one store.

    strong                       the labelled stretches of the strongly labelled recordings
    weak                         whole recordings, whose classes are in `tags`
    unlabelled                   whole recordings, and the stretches of the strong ones that nobody labelled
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
        strong, self.weak, self.unlabelled, isolated, background = (
            [Excerpt(i, 0, self.store.lengths[i]) for i in part if self.store.lengths[i]] for part in sources
        )
        numbers = {name: label for label, name in enumerate(self.classes)}
        pairs = zip(self.recordings, self.store.lengths, strict=True)
        self.timelines = [Timeline(recording, length, sample_rate, numbers) for recording, length in pairs]
        self._levels: dict[Excerpt, float] = {}
        self._fitted: dict[frozenset[int], tuple[Pool, list[list[Excerpt]]]] = {}

        self.strong = self._stretches(strong, Timeline.labelled)
        if unlabelled:
            self.unlabelled += [
                e for e in self._stretches(strong, Timeline.unlabelled) if e.length >= sample_rate
            ]
        self.tags = {
            whole: {numbers[tag] for tag in self.recordings[whole.source].tags if tag in numbers}
            for whole in self.weak + strong
        }
        self.isolated = self._by_class(isolated)
        self.events = self._by_class(isolated + strong)
        gaps = self._stretches(background or strong, Timeline.gaps)
        shortest = min(SHORTEST_BACKGROUND * sample_rate, max((gap.length for gap in gaps), default=0) / 2)
        self.background = Pool(gap for gap in gaps if gap.length >= shortest)

    def require_background(self) -> None:
        if any(self.isolated) and not self.background:
            raise InputError(
                "Isolated events need background, but events fill every recording. Add background/."
            )

    def background_for(self, mixture: Mixture) -> Pool:
        """Background that is known to lack every class that the mixture's first recording was labelled for."""
        return self._fitting(mixture)[0]

    def events_for(self, mixture: Mixture) -> list[list[Excerpt]]:
        """Events that leave those classes known, if there are any. Others would only cost the mixture its labels."""
        events = self._fitting(mixture)[1]
        return events if any(events) else self.events

    def labels(self, excerpt: Excerpt) -> Labels:
        """What is known of an excerpt, cut to it and counted from its start."""
        return self.timelines[excerpt.source].labels(excerpt.start, excerpt.stop)

    def place(self, mixture: Mixture, excerpt: Excerpt, at: int = 0, gain: float = 1.0) -> None:
        """Add an excerpt to a mixture, with the labels of all that sounds in it."""
        mixture.add(excerpt, at, gain, self.labels(excerpt))

    def alone(self, excerpt: Excerpt, length: int) -> Mixture:
        """An excerpt of a held-out recording as it is. Where the recording has only tags, no time is known."""
        recording = self.recordings[excerpt.source]
        whole = excerpt.length == self.store.lengths[excerpt.source]
        untimed = recording.has_only_tags
        mixture = Mixture(
            length, not untimed, untimed and whole, set(self.tags.get(excerpt, ())) if whole else set()
        )
        self.place(mixture, excerpt)
        return mixture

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
            self.place(mixture, crop, at, gain)
            at += crop.length

    def located(self, stretches: Iterable[Excerpt]) -> list[list[tuple[Excerpt, int]]]:
        """For each class, its events in these stretches: the stretch, and the onset counted from its start."""
        by_class: list[list[tuple[Excerpt, int]]] = [[] for _ in self.classes]
        for stretch in stretches:
            for event in self.labels(stretch).events:
                by_class[event.label].append((stretch, event.start))
        return by_class

    def draw_event(self, by_class: list[list[T]], rng: np.random.Generator) -> T:
        """One of `events`, `isolated` or `located`, with every class that has any equally likely."""
        stocked = [events for events in by_class if events]
        events = stocked[int(rng.random() * len(stocked))]
        return events[int(rng.random() * len(events))]

    def _fitting(self, mixture: Mixture) -> tuple[Pool, list[list[Excerpt]]]:
        unlabelled = self.timelines[mixture.pieces[0].excerpt.source].unlabelled_classes

        def fits(excerpt: Excerpt) -> bool:
            return self.timelines[excerpt.source].unlabelled_classes <= unlabelled

        if unlabelled not in self._fitted:
            events = [list(filter(fits, own)) for own in self.events]
            self._fitted[unlabelled] = Pool(filter(fits, self.background)), events
        return self._fitted[unlabelled]

    def _by_class(self, wholes: list[Excerpt]) -> list[list[Excerpt]]:
        by_class: list[list[Excerpt]] = [[] for _ in self.classes]
        for whole in wholes:
            for label, start, stop in self.timelines[whole.source].pastable():
                by_class[label].append(Excerpt(whole.source, start, stop))
        return by_class

    def _stretches(self, wholes: list[Excerpt], choose: Callable[[Timeline], list[Stretch]]) -> list[Excerpt]:
        return [
            Excerpt(whole.source, *own) for whole in wholes for own in choose(self.timelines[whole.source])
        ]
