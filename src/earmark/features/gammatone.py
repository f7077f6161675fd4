"""Gammatone cepstra: Ellis's FFT-weighted gammatone spectrogram, its logarithm, and a DCT."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from earmark.features.spectrum import CPU_SAMPLES, Framing, frames
from earmark.settings import Settings

FLOOR = 1e-6
SETTLING_SECONDS = 4  # after which the noise estimate no longer depends on where it started
GPU_SAMPLES = 2**26


class NoiseSubtraction(Settings):
    factor: float = Field(gt=0, le=100)  # times the noise's power is subtracted
    floor: float = Field(ge=0, le=100)  # of the logarithm, in times the training background's magnitude


class GammatoneSettings(Framing):
    kind: Literal["gammatone"]
    hop: float = Field(ge=0.0005, le=1)
    bands: int = Field(ge=2, le=256)
    noise: NoiseSubtraction | None


class GammatoneCepstra(nn.Module):
    """(batch, samples) -> (batch, frames, bands). Digital silence gives 0 in all but the first coefficient."""

    window: Tensor
    bank: Tensor
    dct: Tensor
    floor: Tensor  # (bands,)

    def __init__(self, settings: GammatoneSettings) -> None:
        from nnAudio.librosa_functions import get_gammatone

        super().__init__()
        self.settings, rate, bands = settings, settings.sample_rate, settings.bands
        self.hop, length = round(settings.hop * rate), math.ceil(round(settings.window * rate) / 2) * 2
        bank = get_gammatone(rate, length, bands, settings.low, settings.high)
        dct = torch.cos(
            torch.outer(torch.arange(bands).double() + 0.5, torch.arange(bands)) * math.pi / bands
        )
        self.register_buffer("window", torch.hann_window(length))
        self.register_buffer("bank", torch.from_numpy(bank.T.copy()).float())
        self.register_buffer("floor", torch.full((bands,), FLOOR))
        self.register_buffer("dct", (dct / dct.norm(dim=0)).float())
        # Audio cut at a multiple of `period` frames gives the same features from `margin` frames on.
        self.period, self.margin = 1, math.ceil(length / self.hop)
        if settings.noise:
            from earmark.features.noise import subwindow

            self.period = subwindow(self.hop / rate)
            self.margin += math.ceil(SETTLING_SECONDS * rate / self.hop)

    def forward(self, waveforms: Tensor, clean: bool = False) -> Tensor:
        """`clean` audio has no background, and skips the noise subtraction."""
        with torch.autocast(waveforms.device.type, enabled=False):
            bands = self.bands(waveforms, clean)
            # Evening out the floor shifts each coefficient by a constant, which no difference test notices.
            return (
                bands.div_(self.floor).square_().add_(1).log_().div_(2).add_(self.floor.log().mean())
                @ self.dct
            )

    def bands(self, waveforms: Tensor, clean: bool) -> Tensor:
        """The gammatone spectrogram, on magnitudes: (batch, samples) -> (batch, frames, bands)."""
        framed = frames(waveforms.float(), len(self.window), self.hop)
        size = max(1, (CPU_SAMPLES if waveforms.is_cpu else GPU_SAMPLES) // len(self.window))
        if self.settings.noise and not clean:
            return torch.stack([self._denoised_bands(row, size) for row in framed])
        chunks = [
            chunk for rows in framed.split(max(1, size // framed.shape[1])) for chunk in rows.split(size, 1)
        ]
        bands = torch.cat([self._power(chunk).flatten(0, 1).sqrt_() @ self.bank for chunk in chunks])
        return bands.view(*framed.shape[:2], -1)

    def floor_under(self, background: Sequence[Tensor]) -> None:
        """Tie the logarithm's floor to the training background, given as stretches of samples.

        Far under the noise, a clean event has detail that no subtraction recovers from a scene. With both on
        this floor, the trees cannot come to rely on it.
        """
        if self.settings.noise and background:
            bands = torch.cat([self.bands(samples[None], clean=True)[0] for samples in background])
            self.floor = (bands.median(0).values * self.settings.noise.floor).clamp_(min=FLOOR)

    def _power(self, framed: Tensor) -> Tensor:
        squares = torch.view_as_real(torch.fft.rfft(framed * self.window)).square_()
        return squares[..., 0] + squares[..., 1]

    def _denoised_bands(self, framed: Tensor, size: int) -> Tensor:
        """Power subtraction with Martin's estimate, then the bank: (frames, samples) -> (frames, bands)."""
        from earmark.features.noise import NoiseTracker

        subtraction, hop = self.settings.noise, self.hop / self.settings.sample_rate
        assert subtraction is not None
        # A bin's power in noise is exponentially distributed, and its median is little moved by an event.
        first = self._power(framed[: self.margin : self.period // 2]).median(0).values / math.log(2)
        tracker, bands = NoiseTracker(first.cpu().numpy(), hop), []
        for power in map(self._power, framed.split(size)):
            noise = torch.from_numpy(tracker(power.cpu().numpy())).to(power.device)
            bands.append(power.sub_(noise, alpha=subtraction.factor).clamp_(min=0).sqrt_() @ self.bank)
        return torch.cat(bands)
