"""Scenes to batches of waveforms: the one mixer behind every augmentation."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from earmark.data.scene import Scene
from earmark.data.store import Store


class Batch(NamedTuple):
    waveforms: Tensor  # (batch, samples)
    filled: Tensor  # (batch,) samples before the padding
    events: Tensor  # (batch, most events, 3) class, start and stop in samples; unused rows are all 0
    tags: Tensor  # (batch, classes) 1 for every class that occurs
    strong: Tensor  # (batch,) whether `events` is complete
    tagged: Tensor  # (batch,) whether only `tags` is

    def to(self, device: torch.device) -> Self:
        return type(self)(*(_send(tensor, device) for tensor in self))


def _send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy without making the host wait for the device."""
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class Mixer:
    """Sums pieces straight from the mapped store: for the CPU, and for corpora that no GPU holds."""

    def __init__(self, store: Store, classes: int) -> None:
        self.store, self.classes = store, classes

    def __call__(self, scenes: Sequence[Scene]) -> Batch:
        events = np.zeros((len(scenes), max(1, *(len(scene.events) for scene in scenes)), 3), np.int64)
        tags = np.zeros((len(scenes), self.classes), np.float32)
        for row, scene in enumerate(scenes):
            if scene.events:
                events[row, : len(scene.events)] = scene.events
            tags[row, [*scene.tags, *(event.label for event in scene.events)]] = 1
        return Batch(
            self.waveforms(scenes, max(scene.length for scene in scenes)),
            torch.tensor([scene.filled for scene in scenes]),
            torch.from_numpy(events),
            torch.from_numpy(tags),
            torch.tensor([scene.strong for scene in scenes]),
            torch.tensor([scene.tagged for scene in scenes]),
        )

    def waveforms(self, scenes: Sequence[Scene], length: int) -> Tensor:
        mixed = torch.empty(len(scenes), length)
        for row, scene in zip(mixed, scenes, strict=True):
            pieces = iter(scene.pieces)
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

    def waveforms(self, scenes: Sequence[Scene], length: int) -> Tensor:
        device = self.audio.device
        pieces = [(row, *piece) for row, scene in enumerate(scenes) for piece in scene.pieces]
        plan = [(row, self.starts[e.source] + e.start - at, at, at + e.length) for row, e, at, _ in pieces]
        row, origin, start, stop = _send(torch.tensor(plan), device).T[..., None]
        gain = _send(torch.tensor([gain for *_, gain in pieces], dtype=torch.float32), device)[:, None]
        time = torch.arange(length, device=device)
        samples = self.audio[(origin + time).clamp_(0, len(self.audio) - 1)]
        samples *= torch.where((time >= start) & (time < stop), gain, 0)
        return samples.new_zeros(len(scenes), length).index_add_(0, row[:, 0], samples)
