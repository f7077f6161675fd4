"""`band_power` in matrix products, for ONNX Runtime, whose own DFT takes longer than a network's convolutions.

Cooley and Tukey's algorithm splits a transform of N = A B samples into small ones. With the sample n = B a + b and
the bin k = p + A q,

    X[k] = Σ_b exp(-2πi b k / N) Σ_a exp(-2πi B a p / N) x[B a + b].

The sum over b can be split again in the same way. The samples are real, so p = 0 .. A / 2 is enough: the other bins
are the mirror images of these.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from earmark.features.spectrum import nonzero_blocks

MOST_WEIGHTS = 2**21  # in a stage's matrices. A length with a large prime factor needs more.
PASS = 24  # a further stage's pass through the memory takes as long as so many products for each sample


def radices_of(length: int) -> list[int] | None:
    """The two or three factors with which a transform is quickest, if its matrices are small enough."""
    divisors = [size for size in range(2, length) if length % size == 0]
    splits = [[a, length // a] for a in divisors]
    splits += [[a, b, length // (a * b)] for a in divisors for b in divisors if a * b in divisors]
    small = [split for split in splits if max(split[0] ** 2, 2 * length * max(split[1:])) <= MOST_WEIGHTS]
    return min(small, key=_products, default=None)


def _products(radices: list[int]) -> float:
    """For each sample. The later stages have A / 2 + 1 complex values for every A samples."""
    first, *later = radices
    return first + 4 * sum(later) * (first // 2 + 1) / first + PASS * len(radices)


def _stages(radices: list[int]) -> tuple[list[Tensor], Tensor]:
    """Each stage's matrices (groups, sums × 2, 2 × terms), on real and imaginary parts, and the last sums' bins."""
    matrices: list[Tensor] = []
    bins, done = torch.zeros(1, dtype=torch.float64), 1
    for radix in radices:
        is_first = not matrices
        bins = bins[:, None] + done * torch.arange(radix // 2 + 1 if is_first else radix)
        done *= radix
        angles = -2 * math.pi * bins[..., None] * torch.arange(radix) / done
        rows = [torch.cat([angles.cos(), -angles.sin()], 2), torch.cat([angles.sin(), angles.cos()], 2)]
        matrix = torch.stack(rows, 2).flatten(1, 2).float()
        matrices.append(matrix[..., :radix].contiguous() if is_first else matrix)
        bins = bins.flatten()
    return matrices, torch.minimum(bins, done - bins).long()


class MatrixBandPower(nn.Module):
    """(batch, samples) -> (batch, frames, bands). Frames stay on the last axis, so no stage needs a transposition."""

    def __init__(self, window: Tensor, hop: int, bank: Tensor, radices: list[int]) -> None:
        super().__init__()
        self.window, self.hop = window[:, None], hop
        self.stages, bins = _stages(radices)
        places = torch.empty(len(bank), dtype=torch.long).scatter_(0, bins, torch.arange(len(bins)))
        rows = torch.stack([2 * places, 2 * places + 1], 1)  # of each bin's real and imaginary part
        self.blocks = [
            (rows[some].flatten(), bank[some, bands].T.repeat_interleave(2, 1))
            for some, bands in nonzero_blocks(bank)
        ]

    def forward(self, waveforms: Tensor) -> Tensor:
        (batch, samples), length, hop = waveforms.shape, len(self.window), self.hop
        frames, spans = (samples + hop - 1) // hop, -(-length // hop)
        before = (length - hop) // 2  # as in `frames`
        hops = (
            pad(waveforms, (before, (frames + spans - 1) * hop - samples - before)).unflatten(1, (-1, hop)).mT
        )
        sums = torch.cat([hops[:, : length - span * hop].narrow(2, span, frames) for span in range(spans)], 1)
        sums = sums * self.window
        for matrices in self.stages:
            sums = matrices @ sums.reshape(batch, len(matrices), matrices.shape[2], -1)
        parts = sums.reshape(batch, -1, frames)
        blocks = [(parts.index_select(1, rows), weights) for rows, weights in self.blocks]
        return torch.cat([weights @ (own * own) for own, weights in blocks], 1).mT
