"""Augmentations, and those that change which audio a mixture holds. Labels follow the audio to the sample."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field
from torch import Tensor

from earmark.data.bank import SourceBank
from earmark.data.mixture import Labels, Mixture, cut
from earmark.errors import InputError
from earmark.settings import Settings


class View(NamedTuple):
    bands: Tensor  # (batch, frames, bands) in dB
    source: Tensor  # (batch, frames) the frame of the mixed audio that each one shows


class Augmentation(Settings):
    """Acts at any of four stages: on a mixture before mixing, on the waveforms, and twice on the spectrograms."""

    def apply(self, mixture: Mixture, bank: SourceBank, rng: np.random.Generator) -> None:
        """Change one random crop."""

    def process(self, waveforms: Tensor, sample_rate: int) -> Tensor:
        """Change the waveforms (batch, samples) but not their timing."""
        return waveforms

    def warp(self, view: View, strong: Tensor) -> View:
        """Move the frames, and so the labels."""
        return view

    def corrupt(self, bands: Tensor) -> Tensor:
        """Change the sound but not the labels. A teacher does not get this."""
        return bands


def shaped_as(given: Tensor, result: object, augmentation: Augmentation, method: str) -> Tensor:
    """What an augmentation has returned. Another shape would part the labels from their sound."""
    if isinstance(result, Tensor) and result.shape == given.shape:
        return result
    found = tuple(result.shape) if isinstance(result, Tensor) else f"a {type(result).__name__}"
    raise InputError(
        f"The augmentation {type(augmentation).__name__}.{method} returned {found}, where it should return "
        f"{tuple(given.shape)}, the shape that it was given."
    )


class EventAddition(Augmentation):
    """Eq. 1 of the 2019 paper: y = αx + (1 - α)e, with α uniform in [0, 1]."""

    kind: Literal["event_addition"]
    probability: float = Field(ge=0, le=1)
    seconds: float | None = Field(gt=0)  # events are cut or padded to this; None keeps their length

    def apply(self, mixture: Mixture, bank: SourceBank, rng: np.random.Generator) -> None:
        if not any(bank.events) or rng.random() >= self.probability:
            return
        event = bank.draw_event(bank.events_for(mixture), rng)
        start, stop = 0, mixture.filled
        if mixture.strong and (hosts := [mark for mark in mixture.events if mark.stop - mark.start > 1]):
            _, start, stop = hosts[int(rng.random() * len(hosts))]
        room = min(round(self.seconds * bank.sample_rate) if self.seconds else event.length, stop - start)
        at = start + int(rng.random() * (stop - start - room + 1))
        alpha = rng.random()
        mixture.scale(alpha)
        bank.place(mixture, event.crop(room, rng), at, 1 - alpha)


class EventMix(Augmentation):
    """Adds events anywhere, at bounded levels, so that neither they nor the clip's own are drowned."""

    kind: Literal["event_mix"]
    events: float = Field(ge=0, le=100)  # in a clip, on average
    levels: tuple[float, float]  # dB against the clip
    apart: bool = False  # leave out an event that would overlap its own class, whose boundaries it would hide

    def apply(self, mixture: Mixture, bank: SourceBank, rng: np.random.Generator) -> None:
        level = bank.mixture_level(mixture)
        for _ in range(rng.poisson(self.events) if any(bank.events) else 0):
            event = bank.draw_event(bank.events_for(mixture), rng)
            crop = event.crop(mixture.filled, rng)
            gain = level / bank.level(event) * 10 ** (rng.uniform(*self.levels) / 20)
            at = int(rng.random() * (mixture.filled - crop.length + 1))
            there = {mark.label for mark in cut(mixture.events, at, at + crop.length)}
            if not self.apart or there.isdisjoint(mark.label for mark in bank.labels(crop).events):
                bank.place(mixture, crop, at, gain)


class BackgroundMix(Augmentation):
    """Adds audio that is known to hold no event."""

    kind: Literal["background_mix"]
    probability: float = Field(ge=0, le=1)
    levels: tuple[float, float]  # dB against the clip

    def apply(self, mixture: Mixture, bank: SourceBank, rng: np.random.Generator) -> None:
        if (background := bank.background_for(mixture)) and rng.random() < self.probability:
            level = bank.mixture_level(mixture) * 10 ** (rng.uniform(*self.levels) / 20)
            bank.fill(mixture, background.draw(rng), mixture.filled, level, rng)


class UnlabelledBackground(Augmentation):
    """The paper's "unlabel augmentation": an unlabelled clip is mixed in, and the labels stay."""

    kind: Literal["unlabelled_background"]
    probability: float = Field(ge=0, le=1)
    share: float = Field(gt=0, lt=1)  # the background's weight in the mixture is uniform up to this

    def apply(self, mixture: Mixture, bank: SourceBank, rng: np.random.Generator) -> None:
        if rng.random() < self.probability:
            background = bank.unlabelled[int(rng.random() * len(bank.unlabelled))]
            weight = self.share * rng.random()
            mixture.scale(1 - weight)
            mixture.add(background.crop(mixture.filled, rng), 0, weight, Labels())


class SyntheticTags(Augmentation):
    """The paper's "synthetic augmentation": strongly labelled clips join the tagged ones, without their times."""

    kind: Literal["synthetic_tags"]
