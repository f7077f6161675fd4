"""Augmentations of a batch's spectrograms (batch, frames, bands) in dB, on the training device."""

import math
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import interpolate

from earmark.data.augmentation import Augmentation, View


def _uniform(bands: Tensor, limit: float, *shape: int) -> Tensor:
    """Draws between -limit and limit, (batch, *shape)."""
    return bands.new_empty(len(bands), *shape).uniform_(-limit, limit)


class Distortion(Augmentation):
    """An augmentation that needs a spectrogram."""


class Warp(Distortion):
    """Plays each clip from a random start, round its end, at another speed and pitch. Labels move with it."""

    kind: Literal["warp"]
    shift: bool
    speed: float = Field(ge=0, le=1)  # up to this share faster or slower
    pitch: float = Field(ge=0, le=0.5)  # up to this share of the bands higher or lower

    def warp(self, view: View, strong: Tensor) -> View:
        batch, frames, bands = view.bands.shape
        speed = _uniform(view.bands, math.log1p(self.speed), 1)
        # Slowed down, a clip might lose what its tags name.
        speed = torch.where(strong[:, None], speed, speed.abs()).exp()
        start = torch.rand_like(speed) * frames * self.shift
        source = (start + speed * torch.arange(frames, device=speed.device)).long() % frames
        played = view.bands[torch.arange(batch, device=speed.device)[:, None], source]
        band = torch.arange(bands, device=speed.device)
        place = (band + _uniform(played, self.pitch * bands, 1, 1)).clamp(0, bands - 1)
        return View(
            _mixed_bands(played, (1 - (place - band[:, None]).abs()).clamp(min=0)),
            view.source.gather(1, source),
        )


def _mixed_bands(bands: Tensor, weights: Tensor) -> Tensor:
    with torch.autocast(bands.device.type, enabled=False):
        return bands @ weights


class Channel(Distortion):
    """Another microphone and recorder: a gain, a smooth random filter, and hiss."""

    kind: Literal["channel"]
    gain: float = Field(ge=0)  # dB up or down
    filter: float = Field(ge=0)  # dB up or down, at each of a few frequencies
    hiss: tuple[float, float] | None  # dB against the clip's mean level

    def corrupt(self, bands: Tensor) -> Tensor:
        curve = interpolate(
            _uniform(bands, self.filter, 1, 6), bands.shape[2], mode="linear", align_corners=True
        )
        bands = bands + curve + _uniform(bands, self.gain, 1, 1)
        if self.hiss is None:
            return bands
        level = bands.mean((1, 2), keepdim=True) + bands.new_empty(len(bands), 1, 1).uniform_(*self.hiss)
        hiss = level + 4 * torch.rand_like(bands[:1]) - 2  # a band of noise wavers by a few dB
        nepers = math.log(10) / 10
        return torch.logaddexp(bands * nepers, hiss * nepers) / nepers


class Masks(Distortion):
    """Replaces a stretch of bands by its mean. Frames are never masked: a short event could vanish under one."""

    kind: Literal["masks"]
    share: float = Field(ge=0, le=1)  # of the bands, at most

    def corrupt(self, bands: Tensor) -> Tensor:
        width, place = torch.rand(2, len(bands), 1, 1, device=bands.device)
        position = torch.linspace(0, 1, bands.shape[2], device=bands.device)
        masked = (position - place).abs() < width * self.share / 2
        return torch.where(masked, bands.mean(1, keepdim=True), bands)
