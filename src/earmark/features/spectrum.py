"""The framed Fourier transform under every front end."""

from collections.abc import Sequence
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn.functional import pad

from earmark.settings import Settings

# On a CPU, framing, transforming and reducing this many samples at a time stays in the cache.
CPU_SAMPLES = 2**19
LONGEST_WINDOW = 2**15  # samples
BLOCK_BANDS = 16

Block = tuple[slice, slice]  # bins, bands


class Framing(Settings):
    """What all front ends are told: times in seconds, frequencies in Hz."""

    sample_rate: int = Field(ge=1000, le=384_000)
    window: float = Field(gt=0, le=1)
    hop: float = Field(gt=0, le=1)
    low: float = Field(ge=0)
    high: float

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.low < self.high <= self.sample_rate / 2:
            raise ValueError(
                f"high must lie between low and half the sample rate, {self.sample_rate / 2:g} Hz"
            )
        if not 8 / self.sample_rate <= self.hop <= self.window <= 64 * self.hop:
            raise ValueError("hop (in seconds) must be 8 samples or more, and window 1 to 64 times the hop")
        if self.window * self.sample_rate > LONGEST_WINDOW:
            raise ValueError(f"window must hold at most {LONGEST_WINDOW:,} samples")
        return self


def frames(waveforms: Tensor, length: int, hop: int) -> Tensor:
    """(batch, samples) -> (batch, ceil(samples / hop), length). Frame i is centred on (i + 1/2) * hop."""
    before = (length - hop) // 2
    after = -waveforms.shape[-1] % hop + length - hop - before
    return pad(waveforms, (before, after)).unfold(-1, length, hop)


def band_power(waveforms: Tensor, window: Tensor, hop: int, bank: Tensor, blocks: list[Block]) -> Tensor:
    """Power through a filter bank (bins, bands): (batch, samples) -> (batch, frames, bands), in float32."""
    chunks: Sequence[Tensor] = [waveforms]
    if waveforms.is_cpu and not torch.compiler.is_exporting():
        chunks = waveforms.split(max(1, CPU_SAMPLES * hop // (waveforms.shape[-1] * len(window))))
    # Weighting each bin's real and imaginary square alike lets the product add them up.
    paired = [(bins, bank[bins, bands].repeat_interleave(2, 0)) for bins, bands in blocks]
    powers = []
    with torch.autocast(waveforms.device.type, enabled=False):
        for chunk in chunks:
            squares = torch.view_as_real(torch.fft.rfft(frames(chunk, len(window), hop) * window)).square_()
            powers.append(
                torch.cat([squares[:, :, bins].flatten(2) @ weights for bins, weights in paired], 2)
            )
    return torch.cat(powers)


def nonzero_blocks(bank: Tensor) -> list[Block]:
    """The bins that each group of bands weights. Narrow filters leave most of a bank zero, and that is skipped."""
    blocks = []
    for first in range(0, bank.shape[1], BLOCK_BANDS):
        bands = slice(first, first + BLOCK_BANDS)
        bins = bank[:, bands].any(1).nonzero()[:, 0].tolist() or [0]
        blocks.append((slice(bins[0], bins[-1] + 1), bands))
    return blocks
