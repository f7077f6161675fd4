"""CNN9, CRNN and RNN: waveforms to frame and clip scores."""

from typing import Literal, NamedTuple, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.functional import max_pool1d, pad

from earmark.features.log_mel import LogMel, LogMelSettings
from earmark.settings import Settings

CHANNELS = (64, 128, 256, 512)
SILENCE = 1.0  # seconds of digital silence in which nothing is detected


class Architecture(Settings):
    kind: Literal["network"]
    convolutions: bool
    width: float = Field(gt=0, le=4)  # times the paper's channels
    time_pooling: Literal[1, 2, 4, 8]
    pooling: Literal["max", "average"]
    recurrent_layers: int = Field(ge=0, le=8)
    residual: bool
    clip_pooling: Literal["features", "max", "linear_softmax"]

    @model_validator(mode="after")
    def _has_layers(self) -> Self:
        if not self.convolutions and not self.recurrent_layers:
            raise ValueError("a network needs convolutions or recurrent_layers")
        return self


class NetworkSettings(Settings):
    kind: Literal["network"]
    features: LogMelSettings
    architecture: Architecture
    window: float = Field(ge=0.1, le=600)  # seconds heard at once, as in training


class Prediction(NamedTuple):
    frames: Tensor  # (batch, frames, classes)
    clips: Tensor  # (batch, classes)


class Convolutions(nn.Module):
    """Kong et al.'s four blocks: (batch, frames, bands) -> (batch, frames / time_pooling, channels)."""

    def __init__(self, channels: list[int], time_pooling: int, pooling: str) -> None:
        super().__init__()
        pool = nn.MaxPool2d if pooling == "max" else nn.AvgPool2d
        self.layers = nn.Sequential()
        for block, (before, after) in enumerate(zip([1, *channels], channels, strict=False)):
            for inputs in before, after:
                convolution = nn.Conv2d(inputs, after, 3, padding=1, bias=False)
                nn.init.xavier_uniform_(convolution.weight)
                self.layers.extend([convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True)])
            if block < 3:
                self.layers.append(pool((2 if 2**block < time_pooling else 1, 2)))
        self.layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, bands: Tensor) -> Tensor:
        return self.layers(bands[..., None].permute(0, 3, 1, 2)).amax(3).transpose(1, 2)


class Recurrence(nn.Module):
    """One bidirectional GRU layer: (batch, frames, inputs) -> (batch, frames, size)."""

    def __init__(self, inputs: int, size: int, residual: bool) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, size // 2, batch_first=True, bidirectional=True)
        self.residual = residual and inputs == size

    def forward(self, features: Tensor) -> Tensor:
        output = self.gru(features)[0]
        return features + output if self.residual else output


class Network(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: NetworkSettings, classes: int) -> None:
        super().__init__()
        self.settings, shape, bands = settings, settings.architecture, settings.features.bands
        self.log_mel = LogMel(settings.features)
        self.register_buffer("mean", torch.zeros(bands))
        self.register_buffer("deviation", torch.ones(bands))

        channels = [2 * max(1, round(count * shape.width / 2)) for count in CHANNELS]
        size = channels[-1]
        self.encoder: nn.Module = nn.AvgPool2d((shape.time_pooling, 1))
        if shape.convolutions:
            self.encoder = Convolutions(channels, shape.time_pooling, shape.pooling)
        inputs = [size if shape.convolutions or layer else bands for layer in range(shape.recurrent_layers)]
        self.context = nn.Sequential(*(Recurrence(n, size, shape.residual) for n in inputs))
        self.head = nn.Linear(size, classes)

        self.sample_rate = settings.features.sample_rate
        self.hop = self.log_mel.hop * shape.time_pooling
        self.window = -(-round(settings.window * self.sample_rate) // self.hop)
        self.overlap, self.margin = self.window // 4, self.window // 16

    def standardise_on(self, bands: Tensor) -> None:
        """Take each band's mean and deviation from training frames, (frames, bands)."""
        self.mean.copy_(bands.mean(0))
        self.deviation.copy_(bands.std(0).clamp(min=1))  # a band that the audio lacks is constant

    def spectrogram(self, waveforms: Tensor) -> Tensor:
        return self.log_mel(
            pad(waveforms, (0, spare)) if (spare := -waveforms.shape[1] % self.hop) else waveforms
        )

    def predict(self, bands: Tensor, heard: Tensor) -> Prediction:
        """Scores from a spectrogram. `heard` (batch, frames) is False on padding, which clip scores ignore."""
        features = self.encoder((bands - self.mean) / self.deviation)
        # Recurrent state drifts in bfloat16, and scores near 1 need float32's resolution.
        with torch.autocast(bands.device.type, enabled=False):
            features = self.context(features.float())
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
        sounding = max_pool1d(waveforms.abs()[:, None], self.hop, ceil_mode=True)
        reach = round(SILENCE / 2 * self.sample_rate / self.hop)
        heard = max_pool1d(sounding, 2 * reach + 1, 1, reach)[:, 0] > 0
        frames, clips = self.predict(self.spectrogram(waveforms), heard)
        return torch.stack([frames, clips[:, None] * heard[..., None]], 2)
