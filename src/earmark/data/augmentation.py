"""Augmentations, and those that change which audio a scene holds. Labels follow the audio to the sample."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field
from torch import Tensor

from earmark.data.material import Material
from earmark.data.scene import Scene
from earmark.settings import Settings


class View(NamedTuple):
    bands: Tensor  # (batch, frames, bands) in dB
    source: Tensor  # (batch, frames) the frame of the mixed audio that each one shows


class Augmentation(Settings):
    """Acts at any of three stages: on a scene before mixing, then twice on the batch's spectrograms."""

    def apply(self, scene: Scene, material: Material, rng: np.random.Generator) -> None:
        """Change one random crop."""

    def warp(self, view: View, strong: Tensor) -> View:
        """Move the frames, and so the labels."""
        return view

    def corrupt(self, bands: Tensor) -> Tensor:
        """Change the sound but not the labels. A teacher does not hear this."""
        return bands


class EventAddition(Augmentation):
    """Eq. 1 of the 2019 paper: y = αx + (1 - α)e, with α uniform in [0, 1]."""

    kind: Literal["event_addition"]
    probability: float = Field(ge=0, le=1)
    seconds: float | None = Field(gt=0)  # events are cut or padded to this; None keeps their length

    def apply(self, scene: Scene, material: Material, rng: np.random.Generator) -> None:
        if not any(material.events) or rng.random() >= self.probability:
            return
        event = material.draw_event(material.events, rng)
        start, stop = 0, scene.filled
        if scene.strong and scene.events:
            _, start, stop = scene.events[int(rng.random() * len(scene.events))]
        room = min(round(self.seconds * material.sample_rate) if self.seconds else event.length, stop - start)
        at = start + int(rng.random() * (stop - start - room + 1))
        alpha = rng.random()
        scene.scale(alpha)
        material.place(scene, event.crop(room, rng), at, 1 - alpha)


class EventMix(Augmentation):
    """Adds events anywhere, at bounded levels, so that neither they nor the clip's own are drowned."""

    kind: Literal["event_mix"]
    events: float = Field(ge=0, le=100)  # in a clip, on average
    levels: tuple[float, float]  # dB against the clip

    def apply(self, scene: Scene, material: Material, rng: np.random.Generator) -> None:
        level = material.scene_level(scene)
        for _ in range(rng.poisson(self.events) if any(material.events) else 0):
            event = material.draw_event(material.events, rng)
            crop = event.crop(scene.filled, rng)
            gain = level / material.level(event) * 10 ** (rng.uniform(*self.levels) / 20)
            material.place(scene, crop, int(rng.random() * (scene.filled - crop.length + 1)), gain)


class BackgroundMix(Augmentation):
    """Adds audio that is known to hold no event."""

    kind: Literal["background_mix"]
    probability: float = Field(ge=0, le=1)
    levels: tuple[float, float]  # dB against the clip

    def apply(self, scene: Scene, material: Material, rng: np.random.Generator) -> None:
        if material.background and rng.random() < self.probability:
            level = material.scene_level(scene) * 10 ** (rng.uniform(*self.levels) / 20)
            material.fill(scene, material.background.draw(rng), scene.filled, level, rng)


class UnlabelledBackground(Augmentation):
    """The paper's "unlabel augmentation": an unlabelled clip is mixed in, and the labels stay."""

    kind: Literal["unlabelled_background"]
    probability: float = Field(ge=0, le=1)
    share: float = Field(gt=0, lt=1)  # the background's weight in the mixture is uniform up to this

    def apply(self, scene: Scene, material: Material, rng: np.random.Generator) -> None:
        if rng.random() < self.probability:
            background = material.unlabelled[int(rng.random() * len(material.unlabelled))]
            weight = self.share * rng.random()
            scene.scale(1 - weight)
            material.place(scene, background.crop(scene.filled, rng), gain=weight)


class SyntheticTags(Augmentation):
    """The paper's "synthetic augmentation": strongly labelled clips join the tagged ones, without their times."""

    kind: Literal["synthetic_tags"]
