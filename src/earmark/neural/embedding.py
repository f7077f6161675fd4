"""A pretrained model whose frames are joined to the encoder's."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, conv1d, layer_norm, pad
from torchaudio.transforms import Resample

from earmark.errors import InputError
from earmark.neural.pretrained_families import FAMILIES, HOP, RATE, AnyShape, Family, mixed_layers
from earmark.parts import Part
from earmark.probing import module_of, noise, probe

CALL = "(batch, samples) -> (batch, frames, features)"


class HuggingFaceFrames(nn.Module):
    """AST, Whisper or wav2vec2 as an embedding. Even when frozen, it learns which of its layers to use."""

    sample_rate = RATE

    def __init__(self, shape: AnyShape, seconds: float) -> None:
        super().__init__()
        self.encoder: Family = FAMILIES[shape.kind](shape, -(-round(seconds * RATE + 1) // HOP))
        self.layer_weights = nn.Parameter(torch.zeros(shape.layers + 1))

    def forward(self, waveforms: Tensor) -> Tensor:
        frames = (waveforms.shape[1] + HOP - 1) // HOP
        with torch.autocast(waveforms.device.type, enabled=False):
            bands = self.encoder.frontend(pad(waveforms, (0, frames * HOP - waveforms.shape[1])))
        features = mixed_layers(self.encoder(bands), self.layer_weights)  # over the whole window
        return features.narrow(1, 0, (frames * features.shape[1] - 1) // self.encoder.frames + 1)


class Resampling(Resample):
    """With a filter that does not alias, and in whole numbers, which the ONNX exporter can follow."""

    def __init__(self, rate: int, new_rate: int) -> None:
        super().__init__(rate, new_rate, "sinc_interp_kaiser", lowpass_filter_width=32, rolloff=0.95)

    def forward(self, waveforms: Tensor) -> Tensor:
        if self.orig_freq == self.new_freq:
            return waveforms
        down, up = self.orig_freq // self.gcd, self.new_freq // self.gcd
        phases = conv1d(pad(waveforms, (self.width, self.width + down))[:, None], self.kernel, stride=down)
        return phases.mT.flatten(1).narrow(1, 0, (waveforms.shape[1] * up + down - 1) // down)


class Embedding(nn.Module):
    """(batch, samples) at the network's rate -> (batch, samples / hop, size)."""

    def __init__(self, source: Part | AnyShape, frozen: bool, rate: int, hop: int, window: int) -> None:
        super().__init__()
        self.hop, self.frozen = hop, frozen
        if isinstance(source, Part):
            self.model = pretrained = module_of(source.without_unused("sample_rate").build(), "embedding")
        else:
            self.model = HuggingFaceFrames(source, window * hop / rate)
            pretrained = self.model.encoder
        given = source.arguments.get("sample_rate") if isinstance(source, Part) else None
        own_rate = getattr(self.model, "sample_rate", given)
        if not isinstance(own_rate, int):
            raise InputError(
                "The embedding does not say which sample rate it takes. Give it an attribute sample_rate, or add "
                "sample_rate to its arguments."
            )
        if frozen:
            pretrained.requires_grad_(False)
        self.resample = Resampling(rate, own_rate)
        if isinstance(source, Part):
            whole = probe(
                self.model, "embedding", CALL, [self.resample(noise(1, window * hop))], (1, None, None)
            )
            frames, self.size = whole.shape[1:]
        else:
            frames, self.size = self.model.encoder.steps, source.size  # type: ignore[union-attr, assignment]
        self.pooling = max(1, frames // window)
        self.train()

    def train(self, mode: bool = True) -> Self:
        """A frozen model keeps its statistics and uses no dropout."""
        return super().train(mode and not self.frozen)

    def forward(self, waveforms: Tensor) -> Tensor:
        frames = waveforms.shape[1] // self.hop
        with torch.autocast(waveforms.device.type, enabled=False):
            resampled = self.resample(waveforms)
        features = self.model(resampled).float()
        if self.pooling > 1:
            features = avg_pool1d(
                features.mT, self.pooling | 1, 1, self.pooling // 2, count_include_pad=False
            ).mT
        nearest = (2 * torch.arange(frames, device=features.device) + 1) * features.shape[1] // (2 * frames)
        return layer_norm(features[:, nearest], (self.size,))
