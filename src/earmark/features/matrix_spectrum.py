"""`band_power` in matrix products, for ONNX Runtime, whose own DFT takes longer than a network's convolutions.

One step of Cooley and Tukey's algorithm splits a transform of N = A B samples into two small ones. With the sample
n = B a + b and the bin k = p + A q,

    X[k] = Σ_b exp(-2πi b k / N) Σ_a exp(-2πi a p / A) x[B a + b].

The samples are real, so p = 0 .. A / 2 is enough: the other bins are the mirror images of these.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from earmark.features.spectrum import padded

MOST_WEIGHTS = 2**21  # in the two matrices. A length with a large prime factor needs more.


def outer_size(length: int) -> int | None:
    """The A for which a transform takes the fewest products, N (A + 2 B), if its matrices are small enough."""
    divisors = [size for size in range(1, length + 1) if length % size == 0]
    outer = min(divisors, key=lambda size: size + 2 * length // size)
    return outer if outer**2 + 2 * length**2 // outer <= MOST_WEIGHTS else None


class MatrixBandPower(nn.Module):
    """(batch, samples) -> (batch, frames, bands). Frames stay on the last axis, so no step needs a transposition."""

    window: Tensor  # (N, 1)
    first: Tensor  # (P 2, A): real and imaginary parts for each p
    second: Tensor  # (P, 2 B, 2 B)
    bank: Tensor  # (bands, P B)

    def __init__(self, window: Tensor, hop: int, bank: Tensor, outer: int) -> None:
        super().__init__()
        length, inner = len(window), len(window) // outer
        self.hop, self.outer = hop, outer
        p, a, b = (torch.arange(size, dtype=torch.float64) for size in (outer // 2 + 1, outer, inner))
        bins = p[:, None] + outer * b  # (P, B)
        first, second = -2 * math.pi * p[:, None] * a / outer, -2 * math.pi * bins[..., None] * b / length
        real, imaginary = (
            torch.cat([second.cos(), -second.sin()], 2),
            torch.cat([second.sin(), second.cos()], 2),
        )
        mirrored = torch.minimum(bins, length - bins).long().flatten()
        shares = 1 / mirrored.bincount()[mirrored]  # some bins are computed along with their images
        self.register_buffer("window", window[:, None])
        self.register_buffer("first", torch.stack([first.cos(), first.sin()], 1).flatten(0, 1).float())
        self.register_buffer("second", torch.cat([real, imaginary], 1).float())
        self.register_buffer("bank", (bank[mirrored].T * shares).contiguous())

    def forward(self, waveforms: Tensor) -> Tensor:
        length, hop = len(self.window), self.hop
        frames, spans = (waveforms.shape[1] + hop - 1) // hop, -(-length // hop)
        hops = pad(padded(waveforms, length, hop), (0, spans * hop - length)).unflatten(1, (-1, hop)).mT
        shifted = [hops[:, : length - span * hop].narrow(2, span, frames) for span in range(spans)]
        framed = (torch.cat(shifted, 1) * self.window).reshape(waveforms.shape[0], self.outer, -1)
        spectra = self.second @ (self.first @ framed).reshape(
            waveforms.shape[0], *self.second.shape[:2], frames
        )
        real, imaginary = (spectra * spectra).chunk(2, 2)
        return (self.bank @ (real + imaginary).flatten(1, 2)).mT
