"""The framed Fourier transform under every front end."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

# On a CPU, framing, transforming and reducing this many samples at a time stays in the cache.
CPU_SAMPLES = 2**19
BLOCK_BANDS = 16

Block = tuple[slice, slice]  # bins, bands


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
