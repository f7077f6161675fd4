"""Log-mel spectrograms."""

import warnings
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks

from earmark.features.spectrum import band_power, nonzero_blocks
from earmark.settings import Settings

LONGEST_PADDING = 4096


class LogMelSettings(Settings):
    kind: Literal["log_mel"]
    sample_rate: int = Field(ge=1000, le=384_000)
    window: float = Field(gt=0, le=1)
    hop: float = Field(gt=0, le=1)
    bands: int = Field(ge=8, le=512)
    low: float = Field(ge=0)
    high: float
    floor: float = Field(ge=-300, le=0)  # dB

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.low < self.high <= self.sample_rate / 2:
            raise ValueError(
                f"high must lie between low and half the sample rate, {self.sample_rate / 2:g} Hz"
            )
        if not 8 / self.sample_rate <= self.hop <= self.window <= 64 * self.hop:
            raise ValueError("hop (in seconds) must be 8 samples or more, and window 1 to 64 times the hop")
        return self


class LogMel(nn.Module):
    """Slaney mel power in dB: (batch, samples) -> (batch, frames, bands)."""

    window: Tensor
    bank: Tensor

    def __init__(self, settings: LogMelSettings) -> None:
        super().__init__()
        rate = settings.sample_rate
        self.hop, self.floor = round(settings.hop * rate), 10 ** (settings.floor / 10)
        length = size = round(settings.window * rate / 2) * 2
        # A short window is padded with zeros until every band holds a bin; an empty one would be dead input.
        with warnings.catch_warnings(action="ignore"):
            while True:
                bank = melscale_fbanks(
                    size // 2 + 1, settings.low, settings.high, settings.bands, rate, "slaney", "slaney"
                )
                if bank.any(0).all() or size >= LONGEST_PADDING:
                    break
                size *= 2
        self.register_buffer(
            "window", nn.functional.pad(torch.hann_window(length), [(size - length) // 2] * 2)
        )
        self.register_buffer("bank", bank)
        self.blocks = nonzero_blocks(bank)

    def forward(self, waveforms: Tensor) -> Tensor:
        power = band_power(waveforms, self.window, self.hop, self.bank, self.blocks)
        return power.clamp_(min=self.floor).log10_().mul_(10)
