"""The networks: waveforms to frame and clip scores."""

from typing import Literal, NamedTuple, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.functional import max_pool1d, pad

from earmark.features.log_mel import LogMel, LogMelSettings
from earmark.neural.encoders import ENCODERS
from earmark.settings import Settings

SILENCE = 1.0  # seconds of digital silence in which nothing is detected
DYNAMIC_RANGE = 90  # dB under a window's loudest band that relative levels tell apart


class Architecture(Settings):
    kind: Literal["network"]
    levels: Literal["absolute", "relative"]
    encoder: Literal["cnn9", "slim", "none"]
    width: float = Field(gt=0, le=4)
    time_pooling: Literal[1, 2, 4, 8]
    pooling: Literal["max", "average"]
    recurrent: Literal["gru", "lstm"]
    recurrent_layers: int = Field(ge=0, le=8)
    residual: bool
    dropout: float = Field(ge=0, lt=1)
    clip_pooling: Literal["features", "max", "linear_softmax"]

    @model_validator(mode="after")
    def _has_layers(self) -> Self:
        if self.encoder == "none" and not self.recurrent_layers:
            raise ValueError("a network needs an encoder or recurrent_layers")
        return self


class NetworkSettings(Settings):
    kind: Literal["network"]
    features: LogMelSettings
    architecture: Architecture
    window: float = Field(ge=0.1, le=600)  # seconds heard at once, as in training


class Prediction(NamedTuple):
    frames: Tensor  # (batch, frames, classes)
    clips: Tensor  # (batch, classes)


class Recurrence(nn.Module):
    """One bidirectional layer: (batch, frames, inputs) -> (batch, frames, size)."""

    def __init__(self, inputs: int, size: int, shape: Architecture) -> None:
        super().__init__()
        kind = nn.GRU if shape.recurrent == "gru" else nn.LSTM
        self.layer = kind(inputs, size // 2, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(shape.dropout)
        self.residual = shape.residual and inputs == size

    def forward(self, features: Tensor) -> Tensor:
        output = self.layer(self.dropout(features))[0]
        return features + output if self.residual else output


class Network(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: NetworkSettings, classes: int) -> None:
        super().__init__()
        self.settings, shape, bands = settings, settings.architecture, settings.features.bands
        views = 2 if shape.levels == "relative" else 1
        self.log_mel = LogMel(settings.features)
        self.register_buffer("mean", torch.zeros(bands, views))
        self.register_buffer("deviation", torch.ones(bands, views))

        encoder = ENCODERS[shape.encoder](bands, views, shape.width, shape.time_pooling, shape.pooling)
        size = 2 * max(1, round(256 * shape.width)) if shape.encoder == "none" else encoder.size
        inputs = [size if layer else encoder.size for layer in range(shape.recurrent_layers)]
        self.encoder = encoder
        self.context = nn.Sequential(*(Recurrence(n, size, shape) for n in inputs), nn.Dropout(shape.dropout))
        self.head = nn.Linear(size, classes)

        self.sample_rate = settings.features.sample_rate
        self.hop = self.log_mel.hop * shape.time_pooling
        self.window = -(-round(settings.window * self.sample_rate) // self.hop)
        self.overlap, self.margin = self.window // 4, self.window // 16

    def spectrogram(self, waveforms: Tensor) -> Tensor:
        """(batch, samples) -> (batch, a whole number of output frames * time_pooling, bands), in dB."""
        spare = -waveforms.shape[1] % self.hop
        return self.log_mel(pad(waveforms, (0, spare)) if spare else waveforms)

    def views(self, bands: Tensor, heard: Tensor) -> Tensor:
        """(batch, frames, bands) -> (batch, frames, bands, views).

        Relative levels give two views that no gain changes: each band against the window's mean level, which keeps
        the timbre, and against its own mean, which removes the microphone and most of the background.
        """
        if self.settings.architecture.levels == "absolute":
            return bands[..., None]
        bands = torch.maximum(bands, bands.amax((1, 2), keepdim=True) - DYNAMIC_RANGE)
        weight = heard.repeat_interleave(self.settings.architecture.time_pooling, 1)[..., None]
        own = (bands * weight).sum(1, keepdim=True) / weight.sum(1, keepdim=True).clamp(min=1)
        return torch.stack([bands - own.mean(2, keepdim=True), bands - own], -1) * weight[..., None]

    def standardise_on(self, views: Tensor) -> None:
        """Take each band's mean and deviation from training frames, (frames, bands, views)."""
        self.mean.copy_(views.mean(0))
        self.deviation.copy_(
            views.std(0, correction=0).clamp(min=1)
        )  # a band that the audio lacks is constant

    def features(self, bands: Tensor, heard: Tensor) -> Tensor:
        """(batch, frames, size). `heard` (batch, frames) is False on padding."""
        features = self.encoder((self.views(bands, heard) - self.mean) / self.deviation)
        with torch.autocast(bands.device.type, enabled=False):  # recurrent state drifts in bfloat16
            return self.context(features.float())

    def predict(self, bands: Tensor, heard: Tensor) -> Prediction:
        features = self.features(bands, heard)
        with torch.autocast(bands.device.type, enabled=False):  # scores near 1 need float32's resolution
            frames = self.head(features).sigmoid() * heard[..., None]
            match self.settings.architecture.clip_pooling:
                case "features":
                    clips = self.head(features.masked_fill(~heard[..., None], -1e4).amax(1)).sigmoid()
                case "max":
                    clips = frames.amax(1)
                case "linear_softmax":
                    clips = frames.square().sum(1) / frames.sum(1).clamp(min=1e-7)
        return Prediction(frames, clips)

    def forward(self, waveforms: Tensor) -> Tensor:
        """(batch, samples) -> (batch, frames, 2, classes): each frame's score and its clip's."""
        bands = self.spectrogram(waveforms)
        pooling, reach = (
            self.settings.architecture.time_pooling,
            round(SILENCE / 2 * self.sample_rate / self.hop),
        )
        loudest = max_pool1d(max_pool1d(bands.amax(2)[:, None], pooling), 2 * reach + 1, 1, reach)[:, 0]
        heard = loudest > self.settings.features.floor + 0.01
        frames, clips = self.predict(bands, heard)
        return torch.stack([frames, clips[:, None] * heard[..., None]], 2)
