"""What all networks share: recurrent layers and a linear layer, from an encoder's features to scores."""

from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import max_pool1d, pad

from earmark.features.silence import Handling, find_silence, mirrored
from earmark.neural.boundaries import Boundaries, nearby
from earmark.neural.upsampling import Upsampling
from earmark.settings import Settings

SILENCE = 1.0  # seconds of digital silence in which nothing is detected, even where it is kept
USUAL_WINDOW = 6  # hops that a front end's analysis window spans at most, where it does not say

Inputs = tuple[Tensor, Tensor, Tensor | None]  # bands, the valid frames, and the embedding's frames


class Head(Settings):
    time_pooling: int = Field(ge=1, le=96)
    recurrent: Literal["gru", "lstm"]
    recurrent_layers: int = Field(ge=0, le=8)
    residual: bool
    dropout: float = Field(ge=0, lt=1)
    clip_pooling: Literal["features", "max", "linear_softmax"]
    silence: Handling = "kept"
    boundaries: bool = False  # whether it also scores onsets and offsets


class Prediction(NamedTuple):
    frames: Tensor  # (batch, frames, classes)
    clips: Tensor  # (batch, classes)
    logits: Tensor  # of the frames
    # (batch, frames, 2, classes): logits of an onset and an offset, given the class
    boundaries: Tensor | None = None


class Recurrence(nn.Module):
    """One bidirectional layer: (batch, frames, inputs) -> (batch, frames, size)."""

    def __init__(self, inputs: int, size: int, architecture: Head) -> None:
        super().__init__()
        kind = nn.GRU if architecture.recurrent == "gru" else nn.LSTM
        self.layer = kind(inputs, size // 2, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(architecture.dropout)
        self.residual = architecture.residual and inputs == size

    def forward(self, features: Tensor) -> Tensor:
        output = self.layer(self.dropout(features))[0]
        return features + output if self.residual else output


class Network(nn.Module, ABC):
    """A front end makes `time_pooling` feature frames for each output frame. Training augments between the two."""

    settings: Any
    encoder: nn.Module
    embedding: nn.Module | None

    def __init__(self) -> None:
        super().__init__()
        self.embedding = None

    def add_head(self, architecture: Head, inputs: int, size: int, classes: int, upsampling: int = 1) -> None:
        self.architecture, self.removes_silence = architecture, architecture.silence == "removed"
        layers = [
            Recurrence(size if layer else inputs, size, architecture)
            for layer in range(architecture.recurrent_layers)
        ]
        self.context, self.dropout = nn.Sequential(*layers), nn.Dropout(architecture.dropout)
        self.upsampling = Upsampling(size, upsampling)
        self.head = nn.Linear(size, classes)
        self.boundaries = Boundaries(size, classes) if architecture.boundaries else None

    def set_frames(self, sample_rate: int, feature_hop: int, pooling: int, seconds: float) -> None:
        self.sample_rate, self.feature_hop, self.hop = sample_rate, feature_hop, feature_hop * pooling
        self.feature_window = USUAL_WINDOW * feature_hop
        self.window = -(-round(seconds * sample_rate) // self.hop)
        self.overlap, self.margin = self.window // 4, self.window // 16

    @abstractmethod
    def frontend(self, waveforms: Tensor) -> Tensor:
        """(batch, samples) -> (batch, samples / feature_hop, bands), in float32."""

    @abstractmethod
    def encode(self, bands: Tensor, valid: Tensor) -> Tensor:
        """(batch, frames * time_pooling, bands) -> (batch, frames, features). `valid` is False on padding."""

    def whole_frames(self, waveforms: Tensor) -> Tensor:
        # As hop × frames, the length keeps every later shape simple. The exporter's algebra is slow on remainders.
        samples = waveforms.shape[1]
        spare = (samples + self.hop - 1) // self.hop * self.hop - samples
        return pad(waveforms, (0, spare)) if torch.compiler.is_exporting() or spare else waveforms

    def embedded(self, waveforms: Tensor) -> Tensor | None:
        """The pretrained embedding's frames (batch, frames, features), if the network has one."""
        return self.embedding(waveforms) if self.embedding else None

    def features(self, bands: Tensor, valid: Tensor, embedded: Tensor | None) -> Tensor:
        """What the last layer gets: (batch, frames, features)."""
        features = self.encode(bands, valid)
        # Recurrent state drifts in bfloat16, and scores near 1 need float32's resolution.
        with torch.autocast(bands.device.type, enabled=False):
            features = features.float()
            if embedded is not None:
                features = self.join(torch.cat([features, self.upsampling.steps(embedded)], 2))  # type: ignore[operator]
            return self.dropout(self.upsampling(self.context(features), valid.shape[1]))

    def predict(self, bands: Tensor, valid: Tensor, embedded: Tensor | None = None) -> Prediction:
        features = self.features(bands, valid, embedded)
        with torch.autocast(bands.device.type, enabled=False):
            logits = self.head(features)
            frames = logits.sigmoid() * valid[..., None]
            match self.architecture.clip_pooling:
                case "features":
                    clips = self.head(features.masked_fill(~valid[..., None], -1e4).amax(1)).sigmoid()
                case "max":
                    clips = frames.amax(1)
                case "linear_softmax":
                    clips = frames.square().sum(1) / frames.sum(1).clamp(min=1e-7)
            return Prediction(frames, clips, logits, self.boundaries(features) if self.boundaries else None)

    def inputs(self, waveforms: Tensor) -> tuple[Inputs, Tensor]:
        """What `predict` takes in detection, and the frames (batch, frames) that are no digital silence."""
        samples, waveforms = waveforms.shape[1], self.whole_frames(waveforms)
        bands, embedded = self.frontend(waveforms), self.embedded(waveforms)
        if not self.removes_silence:
            framed = waveforms.unflatten(1, (-1, self.hop))
            swing, reach = framed.amax(2) - framed.amin(2), round(SILENCE / 2 * self.sample_rate / self.hop)
            valid = max_pool1d(swing[:, None], 2 * reach + 1, 1, reach)[:, 0] > 0
            return (bands, valid, embedded), valid
        silence = find_silence(waveforms, self.sample_rate, self.feature_hop, self.feature_window, samples)
        inside, touched = (mask.unflatten(1, (-1, self.hop // self.feature_hop)) for mask in silence)
        if torch.compiler.is_exporting() or touched.any():
            bands = mirrored(bands, silence.touched)
            embedded = None if embedded is None else mirrored(embedded, touched.any(2))
        audible = ~inside.all(2) & ~silence.touched.all(1, keepdim=True)
        return (bands, torch.ones_like(audible), embedded), audible

    def embed(self, waveforms: Tensor) -> Tensor:
        """(batch, samples) -> (batch, frames, features)"""
        return self.features(*self.inputs(waveforms)[0])

    def forward(self, waveforms: Tensor) -> Tensor:
        """(batch, samples) -> (batch, frames, outputs, classes).

        The outputs are each frame's score, its clip's and, with `boundaries`, those of an onset and an offset.
        """
        inputs, audible = self.inputs(waveforms)
        frames, clips, _, boundaries = self.predict(*inputs)
        frames = frames * audible[..., None]
        outputs = torch.stack([frames, clips[:, None] * audible[..., None]], 2)
        if boundaries is None:
            return outputs
        return torch.cat([outputs, boundaries.sigmoid() * nearby(frames)[:, :, None]], 2)
