"""Mixtures to batches of waveforms: the one mixer behind every augmentation."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from earmark.data.batch import Batch, send
from earmark.data.mixture import Mixture
from earmark.data.store import Store

TILE = 2**12  # samples
PASS_SAMPLES = 2**23  # in one batch of a finite pass


class Mixer:
    """Sums pieces straight from the mapped store: for the CPU, and for corpora that no GPU holds."""

    def __init__(self, store: Store, classes: int) -> None:
        self.store, self.classes = store, classes

    def __call__(self, mixtures: Sequence[Mixture]) -> Batch:
        waveforms = self.waveforms(mixtures, max(mixture.length for mixture in mixtures))
        return Batch.of(waveforms, mixtures, self.classes)

    def batches(self, mixtures: Iterable[Mixture]) -> Iterator[Batch]:
        """Mix the mixtures in order, padding each batch to its longest. Sorting by length saves padding."""
        group: list[Mixture] = []
        longest = 0
        for mixture in mixtures:
            if group and max(longest, mixture.length) * (len(group) + 1) > PASS_SAMPLES:
                yield self(group)
                group, longest = [], 0
            group.append(mixture)
            longest = max(longest, mixture.length)
        if group:
            yield self(group)

    def waveforms(self, mixtures: Sequence[Mixture], length: int) -> Tensor:
        mixed = torch.empty(len(mixtures), length)
        for row, mixture in zip(mixed, mixtures, strict=True):
            pieces = iter(mixture.pieces)
            # Memory is the limit, so the first piece is written, not added to zeros.
            (source, start, stop), at, gain = next(pieces)
            torch.mul(self.store[source][start:stop], gain, out=row[at : at + stop - start])
            if stop - start < length:
                row[:at], row[at + stop - start :] = 0, 0
            for (source, start, stop), at, gain in pieces:
                row[at : at + stop - start].add_(self.store[source][start:stop], alpha=gain)
        return mixed


class ResidentMixer(Mixer):
    """Holds the whole store on a device, and sums all pieces of a batch at once."""

    def __init__(self, store: Store, classes: int, device: torch.device) -> None:
        super().__init__(store, classes)
        self.starts = [0, *accumulate(store.lengths)]
        self.audio = torch.empty(self.starts[-1], device=device)
        for source, stretch in enumerate(self.audio.split(store.lengths)):
            stretch.copy_(store[source])

    def waveforms(self, mixtures: Sequence[Mixture], length: int) -> Tensor:
        """Pieces are cut along tiles of the batch, so the work follows their lengths and not their number."""
        device, tiles = self.audio.device, -(-length // TILE)
        pieces = [
            (row * tiles * TILE + at, self.starts[excerpt.source] + excerpt.start, excerpt.length, gain)
            for row, mixture in enumerate(mixtures)
            for excerpt, at, gain in mixture.pieces
        ]
        at, origin, size, gain = map(np.array, zip(*pieces, strict=True))
        counts = (at + size - 1) // TILE + 1 - at // TILE
        piece = np.arange(len(pieces)).repeat(counts)
        tile = np.arange(len(piece)) + (at // TILE - counts.cumsum() + counts)[piece]
        first = at[piece] - tile * TILE  # where the piece starts, from the tile's start
        plan = np.stack([tile, origin[piece] - first, first, first + size[piece]])
        target, source, start, stop = send(torch.from_numpy(plan), device)[..., None]
        time = torch.arange(TILE, device=device)
        samples = self.audio[(source + time).clamp_(0, len(self.audio) - 1)]
        samples *= send(torch.from_numpy(gain[piece, None]).float(), device)
        samples.masked_fill_((time < start) | (time >= stop), 0)
        mixed = samples.new_zeros(len(mixtures) * tiles, TILE).index_add_(0, target[:, 0], samples)
        return mixed.view(len(mixtures), -1)[:, :length]
