"""Log-mel spectrograms."""

import math
import warnings
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks

from earmark.features.spectrum import Framing, band_power, nonzero_blocks

LONGEST_PADDING = 4096


class LogMelSettings(Framing):
    kind: Literal["log_mel"]
    bands: int = Field(ge=8, le=512)
    floor: float = Field(ge=-300, le=0)  # dB
    spacing: Literal["mel", "log"] = "mel"

    @model_validator(mode="after")
    def _has_octaves(self) -> Self:
        if self.spacing == "log" and self.low < 1:
            raise ValueError("spacing=log needs a low of 1 Hz or more")
        return self


def band_edges(settings: LogMelSettings) -> Tensor:
    """(bands + 2,) in Hz: band i rises from edge i to edge i + 1, and falls to edge i + 2."""
    steps = torch.linspace(0, 1, settings.bands + 2, dtype=torch.float64)
    if settings.spacing == "log":
        return settings.low * (settings.high / settings.low) ** steps
    # Slaney's scale is linear up to 1 kHz, which is 15 mels, and has 27 mels to a factor of 6.4 from there.
    low, high = (
        0.015 * hz if hz < 1000 else 15 + 27 * math.log(hz / 1000, 6.4)
        for hz in (settings.low, settings.high)
    )
    mels = low + (high - low) * steps
    return torch.where(mels < 15, mels / 0.015, 1000 * 6.4 ** ((mels - 15) / 27))


def _mel_bank(settings: LogMelSettings, size: int) -> Tensor:
    """(bins, bands). A short window is padded with zeros until every band holds a bin."""
    with warnings.catch_warnings(action="ignore"):
        bank: Tensor = melscale_fbanks(
            size // 2 + 1,
            settings.low,
            settings.high,
            settings.bands,
            settings.sample_rate,
            "slaney",
            "slaney",
        )
    return bank if bank.any(0).all() or size >= LONGEST_PADDING else _mel_bank(settings, 2 * size)


def _log_bank(settings: LogMelSettings, size: int) -> Tensor:
    """(bins, bands). A band that is narrower than a bin lies between its two nearest bins."""
    edges, step = band_edges(settings), settings.sample_rate / size
    distance, widths = step * torch.arange(size // 2 + 1)[:, None] - edges[1:-1], edges.diff().clamp(min=step)
    bank = (1 - torch.maximum(-distance / widths[:-1], distance / widths[1:])).clamp(min=0)
    return (bank / bank.sum(0) / step).float()


class LogMel(nn.Module):
    """Power in dB, in Slaney's mel bands or logarithmic ones: (batch, samples) -> (batch, frames, bands)."""

    window: Tensor
    bank: Tensor

    def __init__(self, settings: LogMelSettings) -> None:
        super().__init__()
        rate = settings.sample_rate
        self.hop, self.floor = round(settings.hop * rate), 10 ** (settings.floor / 10)
        length = round(settings.window * rate / 2) * 2
        bank = (_mel_bank if settings.spacing == "mel" else _log_bank)(settings, length)
        size = 2 * (len(bank) - 1)
        self.register_buffer(
            "window", nn.functional.pad(torch.hann_window(length), [(size - length) // 2] * 2)
        )
        self.register_buffer("bank", bank)
        self.blocks = nonzero_blocks(bank)

    def forward(self, waveforms: Tensor) -> Tensor:
        return self.decibels(band_power(waveforms, self.window, self.hop, self.bank, self.blocks))

    def decibels(self, power: Tensor) -> Tensor:
        return power.clamp_(min=self.floor).log10_().mul_(10)
