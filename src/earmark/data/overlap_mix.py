"""CaR-Forest's training set from isolated events (section 3.1.1): levels, overlapping pairs, negative pairs."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from earmark.data.augmentation import Augmentation
from earmark.data.material import Material
from earmark.data.scene import Excerpt, Mark, Scene


class Lesson(NamedTuple):
    """A scene, and the classes whose training sets hold it. Those that sound in it have it as a positive."""

    scene: Scene
    classes: frozenset[int]


class OverlapMix(Augmentation):
    kind: Literal["overlap_mix"]
    ratios: tuple[Annotated[float, Field(ge=-60, le=60)], ...] = Field(min_length=1, max_length=20)  # in dB
    offset: float = Field(ge=-60, le=60)  # dB, added to each ratio
    partners: int = Field(ge=0, le=100)  # other classes that each event is mixed with

    def lessons(self, material: Material, context: int | None, rng: np.random.Generator) -> list[Lesson]:
        """Every isolated event at every ratio to the background: alone, and with each partner.

        With `context`, events lie on the background itself, which goes on for so many samples on each side.
        """
        everyone, lessons = frozenset(range(len(material.classes))), []
        for label, events in enumerate(material.isolated):
            others = [other for other, own in enumerate(material.isolated) if own and other != label]
            for event, ratio in (
                (event, ratio) for event in events for ratio in np.add(self.ratios, self.offset)
            ):
                lessons.append(Lesson(_scene(material, event, None, ratio, context, rng), everyone))
                partners = rng.permutation(others)[: self.partners].tolist()
                taught = [{label} for _ in partners]
                # A mixture doubles as a negative pair for classes that it lacks, which saves computing more.
                for learner in sorted(everyone - {label}):
                    if free := [
                        own for own, partner in zip(taught, partners, strict=True) if partner != learner
                    ]:
                        free[rng.integers(len(free))].add(learner)
                for partner, classes in zip(partners, taught, strict=True):
                    second = material.draw_event([material.isolated[partner]], rng)
                    lessons.append(
                        Lesson(_scene(material, event, second, ratio, context, rng), frozenset(classes))
                    )
        return lessons

    def apply(self, scene: Scene, material: Material, rng: np.random.Generator) -> None:
        """For networks: one event of the crop gets a partner, as often as the paper's events have one."""
        if not scene.events or not material.background or rng.integers(self.partners + 1) == 0:
            return
        mark = scene.events[rng.integers(len(scene.events))]
        others = [own for label, own in enumerate(material.events) if own and label != mark.label]
        if others:
            level = material.level(material.background.draw(rng)) * 10 ** (
                (rng.choice(self.ratios) + self.offset) / 20
            )
            _overlap(material, scene, mark, material.draw_event(others, rng), level, rng)


def _scene(
    material: Material,
    event: Excerpt,
    partner: Excerpt | None,
    ratio: float,
    context: int | None,
    rng: np.random.Generator,
) -> Scene:
    """An event, and perhaps a partner, each `ratio` dB over a stretch of the background."""
    scene, stretch = Scene(event.length + 2 * (context or 0)), material.background.draw(rng)
    level = material.level(stretch) * 10 ** (ratio / 20)
    while context is not None and scene.filled < scene.length:
        more = material.background.draw(rng) if scene.filled else stretch
        gain = material.level(stretch) / material.level(more)
        material.place(scene, more.crop(scene.length - scene.filled, rng), scene.filled, gain)
    material.place(scene, event, context or 0, level / material.level(event))
    if partner:
        _overlap(material, scene, scene.events[0], partner, level, rng)
    return scene


def _overlap(
    material: Material, scene: Scene, mark: Mark, partner: Excerpt, level: float, rng: np.random.Generator
) -> None:
    """Add the partner where it covers at least half of the marked event; inside it, if it is too short."""
    shared = min((mark.stop - mark.start + 1) // 2, partner.length)
    at = int(rng.integers(mark.start + shared - partner.length, mark.stop - shared + 1))
    heard = partner._replace(start=partner.start - min(at, 0))
    material.place(scene, heard, max(at, 0), level / material.level(partner))
