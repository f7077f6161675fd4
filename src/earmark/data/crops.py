"""Endless random crops of a corpus: what networks train on."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from earmark.corpus.composed import EVENT_LEVELS
from earmark.data.augmentation import Augmentation, SyntheticTags, UnlabelledBackground
from earmark.data.bank import Pool, SourceBank
from earmark.data.mixture import Excerpt, Labels, Mark, Mixture
from earmark.data.tag_windows import is_long, most_salient
from earmark.errors import InputError
from earmark.settings import Settings

SECONDS_PER_COMPOSED_EVENT = 3
AROUND_TAGS = 0.75  # the share of a long tagged recording's crops


class BatchSettings(Settings):
    size: int = Field(ge=1, le=4096)
    seconds: float = Field(ge=0.1, le=600)
    labels: Literal["both", "strong", "tags"]
    balance: float = Field(0, ge=0, le=1)


class Crops:
    """Shares each batch equally among strong, tagged and (for a teacher) unlabelled clips, and composed mixtures."""

    def __init__(
        self,
        bank: SourceBank,
        settings: BatchSettings,
        augmentations: Sequence[Augmentation],
        unlabelled: bool,
    ) -> None:
        self.bank, self.size, self.augmentations = bank, settings.size, augmentations
        self.length = round(settings.seconds * bank.sample_rate)
        self.labels = settings.labels
        demoted = any(isinstance(a, SyntheticTags) for a in augmentations)
        self.strong = Pool(bank.strong if self.labels != "tags" and not demoted else [], self.length)
        self.balance, self.located = settings.balance, bank.located(self.strong)
        self._given = bank.weak * (self.labels != "strong") + bank.strong * demoted
        self.unlabelled = Pool(bank.unlabelled * unlabelled, self.length)
        self.set_pseudo_tags({})
        # For each long tagged recording and tag, the samples around which the tag is taught.
        self.tag_windows: dict[Excerpt, dict[int, list[int]]] = {}
        for whole in self.weak:
            if (tags := bank.tags.get(whole)) and is_long(whole, self.length):
                guesses = most_salient(bank.store[whole.source], bank.sample_rate, self.length, len(tags))
                self.tag_windows[whole] = dict.fromkeys(sorted(tags), guesses)
        if set(self._kinds()) <= {self._unlabelled}:
            raise InputError(
                f"batch.labels={self.labels}: the corpus has no training clips with such labels."
            )
        if self.labels != "tags":
            bank.require_background()
        if any(isinstance(a, UnlabelledBackground) for a in augmentations) and not bank.unlabelled:
            raise InputError(
                "augmentation=unlabelled_background needs unlabelled audio, and the corpus has none."
            )

    def set_pseudo_tags(self, tags: Mapping[Excerpt, set[int]]) -> None:
        """From now on, draw these excerpts as tagged clips too."""
        self.tags = {**self.bank.tags, **tags}
        self.weak = Pool([*self._given, *tags], self.length)

    @property
    def has_untimed(self) -> bool:
        """Whether some frames have no label, so that a teacher can give them one."""
        unknown = any(self.bank.timelines[stretch.source].unknown.marks for stretch in self.strong)
        return bool(self.weak or self.unlabelled or unknown)

    def draw(self, rng: np.random.Generator, augment: bool = True) -> list[Mixture]:
        kinds = self._kinds()
        first = int(rng.random() * len(kinds))  # so that no kind always gets the rows left over
        mixtures = [kinds[(first + row) % len(kinds)](rng) for row in range(self.size)]
        for augmentation in self.augmentations if augment else ():
            for mixture in mixtures:
                augmentation.apply(mixture, self.bank, rng)
        return mixtures

    def _kinds(self) -> list[Callable[[np.random.Generator], Mixture]]:
        composable = self.labels != "tags" and any(self.bank.isolated)
        stock = (
            (self._strong, self.strong),
            (self._tagged, self.weak),
            (self._composed, composable),
            (self._unlabelled, self.unlabelled),
        )
        return [kind for kind, available in stock if available]

    def _strong(self, rng: np.random.Generator) -> Mixture:
        mixture, whole = Mixture(self.length), self.strong.draw(rng)
        # A start drawn past either end and moved back shows a recording's ends as often as its middle.
        start = int(rng.random() * (whole.length + self.length)) - self.length
        if self.balance and any(self.located) and rng.random() < self.balance:
            whole, onset = self.bank.draw_event(self.located, rng)
            start = onset - int(0.8 * self.length * rng.random())
        self.bank.place(mixture, whole.window(start, self.length))
        if not is_long(whole, self.length):
            mixture.tags = set(self.tags.get(whole, ()))
        return mixture

    def _tagged(self, rng: np.random.Generator) -> Mixture:
        whole = self.weak.draw(rng)
        tags, crop = set(self.tags.get(whole, ())), whole.crop(self.length, rng)
        mixture = Mixture(self.length, strong=False, weak=True, tags=tags)
        if windows := self.tag_windows.get(whole):
            # Any crop lacks the other classes, but only one around a tag's window is taken to hold that tag.
            mixture.tags = set()
            if rng.random() < AROUND_TAGS:
                label = int(rng.choice(list(windows)))
                start = rng.choice(windows[label]) - round(self.length * rng.uniform(0.1, 0.9))
                mixture.tags, crop = {label}, whole.window(int(start), self.length)
            mixture.unknown = [Mark(label, 0, crop.length) for label in sorted(tags - mixture.tags)]
        mixture.add(crop, 0, 1.0, self._known(crop))
        return mixture

    def _known(self, crop: Excerpt) -> Labels:
        """A crop's labels. A stretch that nobody labelled has only those that a tagger gave it."""
        labels = self.bank.labels(crop)
        everything = [Mark(len(self.bank.classes), 0, crop.length)]
        return Labels() if labels.unknown == everything else labels

    def _unlabelled(self, rng: np.random.Generator) -> Mixture:
        mixture = Mixture(self.length, strong=False)
        self.bank.place(mixture, self.unlabelled.draw(rng).crop(self.length, rng))
        return mixture

    def _composed(self, rng: np.random.Generator) -> Mixture:
        bank, mixture = self.bank, Mixture(self.length)
        stretch = bank.background.draw(rng)
        level = bank.level(stretch)
        bank.fill(mixture, stretch, self.length, level, rng)
        for _ in range(rng.poisson(self.length / bank.sample_rate / SECONDS_PER_COMPOSED_EVENT)):
            event = bank.draw_event(bank.isolated, rng)
            gain = level / bank.level(event) * 10 ** (rng.uniform(*EVENT_LEVELS) / 20)
            # Events cross the mixture's edges as they cross those of a window in detection.
            at = int(rng.uniform(-event.length / 2, self.length - min(event.length, self.length) / 2))
            bank.place(mixture, event._replace(start=event.start - min(at, 0)), max(at, 0), gain)
        return mixture
