"""Endless random crops of a corpus: what networks train on."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from earmark.corpus.composed import EVENT_LEVELS
from earmark.data.augmentation import Augmentation, SyntheticTags, UnlabelledBackground
from earmark.data.material import Material, Pool
from earmark.data.scene import Excerpt, Scene
from earmark.errors import InputError
from earmark.settings import Settings

SECONDS_PER_COMPOSED_EVENT = 3


class BatchSettings(Settings):
    size: int = Field(ge=1, le=4096)
    seconds: float = Field(ge=0.1, le=600)
    labels: Literal["both", "strong", "tags"]


class Crops:
    """Shares each batch equally among strong, tagged and (for a teacher) unlabelled clips, and composed scenes."""

    def __init__(
        self,
        material: Material,
        settings: BatchSettings,
        augmentations: Sequence[Augmentation],
        unlabelled: bool,
    ) -> None:
        self.material, self.size, self.augmentations = material, settings.size, augmentations
        self.length = round(settings.seconds * material.sample_rate)
        self.labels = settings.labels
        demoted = any(isinstance(a, SyntheticTags) for a in augmentations)
        self.strong = Pool(material.strong if self.labels != "tags" and not demoted else [], self.length)
        self._given = material.tagged * (self.labels != "strong") + material.strong * demoted
        self.unlabelled = Pool(material.unlabelled * unlabelled, self.length)
        self.set_pseudo_tags({})
        if set(self._kinds()) <= {self._unlabelled}:
            raise InputError(
                f"batch.labels={self.labels}: the corpus has no training clips with such labels."
            )
        if self.labels != "tags":
            material.require_background()
        if any(isinstance(a, UnlabelledBackground) for a in augmentations) and not material.unlabelled:
            raise InputError(
                "augmentation=unlabelled_background needs unlabelled audio, and the corpus has none."
            )

    def set_pseudo_tags(self, tags: Mapping[Excerpt, set[int]]) -> None:
        """From now on, draw these excerpts as tagged clips too."""
        self.tags = {**self.material.tags, **tags}
        self.tagged = Pool([*self._given, *tags], self.length)

    @property
    def has_untimed(self) -> bool:
        return bool(self.tagged or self.unlabelled)

    def draw(self, rng: np.random.Generator, augment: bool = True) -> list[Scene]:
        kinds = self._kinds()
        first = int(rng.random() * len(kinds))  # so that no kind always gets the rows left over
        scenes = [kinds[(first + row) % len(kinds)](rng) for row in range(self.size)]
        for augmentation in self.augmentations if augment else ():
            for scene in scenes:
                augmentation.apply(scene, self.material, rng)
        return scenes

    def _kinds(self) -> list[Callable[[np.random.Generator], Scene]]:
        composable = self.labels != "tags" and any(self.material.isolated)
        stock = (
            (self._strong, self.strong),
            (self._tagged, self.tagged),
            (self._composed, composable),
            (self._unlabelled, self.unlabelled),
        )
        return [kind for kind, available in stock if available]

    def _strong(self, rng: np.random.Generator) -> Scene:
        scene, whole = Scene(self.length), self.strong.draw(rng)
        # A start drawn past either end and moved back shows a recording's ends as often as its middle.
        start = int(rng.random() * (whole.length + self.length)) - self.length
        start = max(0, min(start, whole.length - self.length))
        self.material.place(scene, Excerpt(whole.source, start, min(start + self.length, whole.stop)))
        return scene

    def _tagged(self, rng: np.random.Generator) -> Scene:
        whole = self.tagged.draw(rng)
        scene = Scene(self.length, strong=False, tagged=True, tags=set(self.tags.get(whole, ())))
        self.material.place(scene, whole.crop(self.length, rng))
        return scene

    def _unlabelled(self, rng: np.random.Generator) -> Scene:
        scene = Scene(self.length, strong=False)
        self.material.place(scene, self.unlabelled.draw(rng).crop(self.length, rng))
        return scene

    def _composed(self, rng: np.random.Generator) -> Scene:
        material, scene = self.material, Scene(self.length)
        stretch = material.background.draw(rng)
        level = material.level(stretch)
        material.fill(scene, stretch, self.length, level, rng)
        for _ in range(rng.poisson(self.length / material.sample_rate / SECONDS_PER_COMPOSED_EVENT)):
            event = material.draw_event(material.isolated, rng)
            gain = level / material.level(event) * 10 ** (rng.uniform(*EVENT_LEVELS) / 20)
            # Events cross the scene's edges as they cross those of a window in detection.
            at = int(rng.uniform(-event.length / 2, self.length - min(event.length, self.length) / 2))
            material.place(scene, event._replace(start=event.start - min(at, 0)), max(at, 0), gain)
        return scene
