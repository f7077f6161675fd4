"""The networks that learn from scratch, on log-mel bands: CNN9, the CRNNs and the RNN."""

from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from earmark.features.log_mel import LogMel, LogMelSettings
from earmark.neural.encoders import ENCODERS
from earmark.neural.head import Head, Network
from earmark.settings import Settings

DYNAMIC_RANGE = 90  # dB under a window's loudest band that relative levels tell apart


class Architecture(Head):
    kind: Literal["network"]
    levels: Literal["absolute", "relative"]
    encoder: Literal["cnn9", "slim", "none"]
    width: float = Field(gt=0, le=4)
    pooling: Literal["max", "average", "stride"]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.encoder == "none" and not self.recurrent_layers:
            raise ValueError("a network needs an encoder or recurrent_layers")
        if (self.encoder == "slim") != (self.pooling == "stride"):
            raise ValueError("pooling=stride goes with encoder=slim, and only it does")
        return self


class NetworkSettings(Settings):
    kind: Literal["network"]
    features: LogMelSettings
    architecture: Architecture
    window: float = Field(ge=0.1, le=600)  # seconds heard at once, as in training


class MelNetwork(Network):
    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: NetworkSettings, classes: int) -> None:
        super().__init__()
        self.settings, shape, bands = settings, settings.architecture, settings.features.bands
        views = 2 if shape.levels == "relative" else 1
        self.log_mel = LogMel(settings.features)
        self.register_buffer("mean", torch.zeros(bands, views))
        self.register_buffer("deviation", torch.ones(bands, views))
        self.encoder = encoder = ENCODERS[shape.encoder](
            bands, views, shape.width, shape.time_pooling, shape.pooling
        )
        size = 2 * max(1, round(256 * shape.width)) if shape.encoder == "none" else encoder.size
        self.add_head(shape, encoder.size, size, classes)
        self.set_frames(settings.features.sample_rate, self.log_mel.hop, shape.time_pooling, settings.window)

    def frontend(self, waveforms: Tensor) -> Tensor:
        return self.log_mel(waveforms)

    def views(self, bands: Tensor, heard: Tensor) -> Tensor:
        """(batch, frames, bands) -> (batch, frames, bands, views).

        Relative levels give two views that no gain changes: each band against the window's mean level, which keeps
        the timbre, and against its own mean, which removes the microphone and most of the background.
        """
        if self.settings.architecture.levels == "absolute":
            return bands[..., None]
        bands = torch.maximum(bands, bands.amax((1, 2), keepdim=True) - DYNAMIC_RANGE)
        weight = heard[..., None].expand(-1, -1, self.shape.time_pooling).flatten(1)[..., None].float()
        own = (bands * weight).sum(1, keepdim=True) / weight.sum(1, keepdim=True).clamp(min=1)
        return torch.stack([(bands - own.mean(2, keepdim=True)) * weight, (bands - own) * weight], -1)

    def standardise_on(self, views: Tensor) -> None:
        """Take each band's mean and deviation from training frames, (frames, bands, views)."""
        self.mean.copy_(views.mean(0))
        # A band that the audio lacks is constant.
        self.deviation.copy_(views.std(0, correction=0).clamp(min=1))

    def encode(self, bands: Tensor, heard: Tensor) -> Tensor:
        return self.encoder((self.views(bands, heard) - self.mean) / self.deviation)
