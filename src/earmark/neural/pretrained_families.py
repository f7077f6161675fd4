"""AST, Whisper and wav2vec2 up to their transformer, fitted to a window of `frames` frames of 10 ms."""

import math
from abc import ABC, abstractmethod
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import gelu, interpolate, layer_norm, pad
from torchaudio.compliance import kaldi

from earmark.errors import InputError
from earmark.features.log_mel import LogMel, LogMelSettings
from earmark.neural.transformer import Linear, Transformer, TransformerShape
from earmark.settings import Settings

RATE, HOP = 16_000, 160
NEPERS = math.log(10) / 10  # in a dB

Count = Annotated[int, Field(ge=1, le=4096)]


class OwnFeatures(Settings):
    """In a config, for an encoder that brings its front end."""

    kind: Literal["own"]
    sample_rate: Literal[16_000]


class AstShape(TransformerShape):
    kind: Literal["ast"]
    bands: Count
    patch: Count
    strides: tuple[Count, Count]  # bands, frames
    # Of the log-mel bands that it was trained on. These are AudioSet's.
    mean: float = -4.2677393
    deviation: float = Field(4.5689974, gt=0)


class WhisperShape(TransformerShape):
    kind: Literal["whisper"]
    bands: Count
    most_steps: Count


class Wav2Vec2Shape(TransformerShape):
    kind: Literal["wav2vec2"]
    # Each one's size, kernel and stride.
    convolutions: tuple[tuple[Count, Count, Count], ...] = Field(min_length=1, max_length=16)
    bias: bool
    norm: Literal["group", "layer"]
    position_kernel: Count
    position_groups: Count


class Convolution(nn.Conv1d):
    def reset_parameters(self) -> None:
        """Its weights are always loaded."""


class Family(nn.Module, ABC):
    steps: int  # in its output for the whole window

    def __init__(self, shape: TransformerShape, frames: int) -> None:
        super().__init__()
        self.frames, self.transformer = frames, Transformer(shape)
        # Callers take a model's device and number type from its first buffer, and a family may have no other.
        self.register_buffer("placeholder", torch.zeros(()), persistent=False)

    @abstractmethod
    def frontend(self, waveforms: Tensor) -> Tensor:
        """(batch, samples) -> (batch, samples / HOP, bands)"""

    @abstractmethod
    def forward(self, bands: Tensor) -> list[Tensor]:
        """Each layer's features (batch, steps, size) over the whole window."""

    def adopt(self, weights: dict[str, Tensor]) -> None:
        """Take weights whose positions were made for another window."""
        self.load_state_dict(weights)


def mixed_layers(layers: list[Tensor], weights: Tensor) -> Tensor:
    """A weighted mean of a family's layers: those of a speech model's middle serve best."""
    shares = zip(weights.softmax(0), layers, strict=True)
    return sum(share * layer_norm(layer, layer.shape[-1:]) for share, layer in shares)  # type: ignore[return-value]


class Ast(Family):
    def __init__(self, shape: AstShape, frames: int) -> None:
        super().__init__(shape, frames)
        self.shape, self.steps = shape, -(-frames // shape.strides[1])
        self.rows = (shape.bands - shape.patch) // shape.strides[0] + 1
        self.patches = Linear(shape.patch**2, shape.size)
        self.tokens = nn.Parameter(torch.empty(2, shape.size))
        self.positions = nn.Parameter(torch.empty(self.rows * self.steps, shape.size))

    def adopt(self, weights: dict[str, Tensor]) -> None:
        grid = weights["positions"].unflatten(0, (self.rows, -1))[:, : self.steps].mT
        # Stretched, where the window is longer than the encoder's own.
        super().adopt(weights | {"positions": interpolate(grid, self.steps, mode="linear").mT.flatten(0, 1)})

    def frontend(self, waveforms: Tensor) -> Tensor:
        clips = pad(waveforms, (120, 120))[:, None]
        bands = [kaldi.fbank(clip, window_type="hanning", num_mel_bins=self.shape.bands) for clip in clips]
        return torch.stack(bands) / NEPERS

    def forward(self, bands: Tensor) -> list[Tensor]:
        patch, strides = self.shape.patch, self.shape.strides
        margin = patch - strides[1]  # centres each patch on the frames that it stands for
        after = self.steps * strides[1] - bands.shape[1] + margin - margin // 2
        image = pad((bands.mT * NEPERS - self.shape.mean) / (2 * self.shape.deviation), (margin // 2, after))
        patches = image.unfold(1, patch, strides[0]).unfold(2, patch, strides[1]).flatten(3).flatten(1, 2)
        x = torch.cat([self.tokens.expand(len(bands), -1, -1), self.patches(patches) + self.positions], 1)
        return [layer[:, 2:].unflatten(1, (self.rows, -1)).mean(1) for layer in self.transformer(x)]


class Whisper(Family):
    def __init__(self, shape: WhisperShape, frames: int) -> None:
        if frames > 2 * shape.most_steps:
            raise InputError(f"This encoder takes {shape.most_steps / 50:g} s at most. Lower batch.seconds.")
        super().__init__(shape, frames)
        bands: dict[str, Any] = {"bands": shape.bands, "low": 0, "high": RATE / 2, "floor": -100}
        self.log_mel = LogMel(
            LogMelSettings(kind="log_mel", sample_rate=RATE, window=0.025, hop=0.01, **bands)
        )
        self.first = Convolution(shape.bands, shape.size, 3, padding=1)
        self.second = Convolution(shape.size, shape.size, 3, stride=2, padding=1)
        self.steps = -(-frames // 2)
        self.positions = nn.Parameter(torch.empty(self.steps, shape.size))

    def adopt(self, weights: dict[str, Tensor]) -> None:
        front_end = self.log_mel.state_dict(prefix="log_mel.")
        super().adopt(weights | front_end | {"positions": weights["positions"][: len(self.positions)]})

    def frontend(self, waveforms: Tensor) -> Tensor:
        return self.log_mel(waveforms)

    def forward(self, bands: Tensor) -> list[Tensor]:
        bands = pad(bands, (0, 0, 0, 2 * len(self.positions) - bands.shape[1]), value=-100)
        bands = torch.maximum(bands, bands.amax((1, 2), keepdim=True) - 80)
        x = gelu(self.second(gelu(self.first(bands.mT / 40 + 1))))
        return self.transformer(self.positions + x.mT)


class ChannelNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.mT).mT


class Wav2Vec2(Family):
    """It takes the samples themselves, so its "bands" are each frame's samples."""

    def __init__(self, shape: Wav2Vec2Shape, frames: int) -> None:
        super().__init__(shape, frames)
        self.convolutions, self.norms, channels = nn.ModuleList(), nn.ModuleList(), 1
        for size, kernel, stride in shape.convolutions:
            self.convolutions.append(Convolution(channels, size, kernel, stride, bias=shape.bias))
            if shape.norm == "layer":
                self.norms.append(ChannelNorm(size))
            else:
                self.norms.append(nn.Identity() if self.norms else nn.GroupNorm(size, size))
            channels = size
        self.steps = frames * HOP // math.prod(stride for _, _, stride in shape.convolutions)
        self.norm, self.projection = nn.LayerNorm(channels, shape.eps), Linear(channels, shape.size)
        kernel, groups = shape.position_kernel, shape.position_groups
        self.positions = Convolution(shape.size, shape.size, kernel, padding=kernel // 2, groups=groups)

    def frontend(self, waveforms: Tensor) -> Tensor:
        return waveforms.unflatten(1, (-1, HOP))

    def forward(self, bands: Tensor) -> list[Tensor]:
        samples = bands.flatten(1)
        samples = layer_norm(samples, samples.shape[1:], eps=1e-12)
        x = pad(samples, (40, 40 + self.frames * HOP - samples.shape[1]))[:, None]
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = gelu(norm(convolution(x)))
        x = self.projection(self.norm(x.mT))
        return self.transformer(x + gelu(self.positions(x.mT)).mT[:, : x.shape[1]])


AnyShape = Annotated[AstShape | WhisperShape | Wav2Vec2Shape, Field(discriminator="kind")]
FAMILIES: dict[str, Any] = {"ast": Ast, "whisper": Whisper, "wav2vec2": Wav2Vec2}
