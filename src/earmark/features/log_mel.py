"""Log-mel spectrograms."""

import warnings
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks

from earmark.features.spectrum import Framing, band_power, nonzero_blocks

LONGEST_PADDING = 4096


class LogMelSettings(Framing):
    kind: Literal["log_mel"]
    bands: int = Field(ge=8, le=512)
    floor: float = Field(ge=-300, le=0)  # dB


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
