"""The framed Fourier transform under every front end."""

import torch
from torch import Tensor
from torch.nn.functional import pad

# On a CPU, framing, transforming and reducing this many samples at a time stays in the cache.
CPU_SAMPLES = 2**19


def frames(waveforms: Tensor, length: int, hop: int) -> Tensor:
    """(batch, samples) -> (batch, ceil(samples / hop), length). Frame i is centred on (i + 1/2) * hop."""
    before = (length - hop) // 2
    after = -waveforms.shape[-1] % hop + length - hop - before
    return pad(waveforms, (before, after)).unfold(-1, length, hop)


def band_power(waveforms: Tensor, window: Tensor, hop: int, bank: Tensor) -> Tensor:
    """Power through a filter bank (bins, bands): (batch, samples) -> (batch, frames, bands), in float32."""
    rows = len(waveforms)
    if waveforms.is_cpu:
        rows = max(1, CPU_SAMPLES * hop // (waveforms.shape[-1] * len(window)))
    # Weighting each bin's real and imaginary square alike lets the product add them up.
    paired = bank.repeat_interleave(2, 0)
    with torch.autocast(waveforms.device.type, enabled=False):
        spectra = (
            torch.fft.rfft(frames(chunk, len(window), hop) * window) for chunk in waveforms.split(rows)
        )
        return torch.cat([torch.view_as_real(s).flatten(-2).square_() @ paired for s in spectra])
