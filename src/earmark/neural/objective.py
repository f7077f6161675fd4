"""From a batch to a network's loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from earmark.data.augmentation import Augmentation, View
from earmark.data.mixer import Batch
from earmark.neural import teacher
from earmark.neural.head import Network
from earmark.neural.loss import f1_bce, frame_targets, parted


class TrainingBatch(NamedTuple):
    """A `Batch` whose tensors have the same shapes at every step."""

    waveforms: Tensor
    filled: Tensor
    targets: Tensor  # (batch, feature frames, classes), in place of the events
    tags: Tensor
    strong: Tensor
    weak: Tensor
    trust: Tensor  # (): the weight of the teacher's labels


@dataclass
class Objective:
    network: Network
    teacher: Network | None  # if its labels count
    augmentations: Sequence[Augmentation]
    beta: float
    gap: float  # output frames

    def exercise(self, batch: Batch, trust: float) -> TrainingBatch:
        network, waveforms = self.network, self.network.whole_frames(batch.waveforms)
        events = parted(batch.events, round(self.gap * network.hop)) if self.gap else batch.events
        frames = waveforms.shape[1] // network.feature_hop
        targets = frame_targets(events, frames, batch.tags.shape[1], network.feature_hop)
        weight = waveforms.new_full((), trust)
        return TrainingBatch(waveforms, batch.filled, targets, batch.tags, batch.strong, batch.weak, weight)

    def loss(self, given: TrainingBatch) -> Tensor:
        """Eq. 2 on the frames of strongly labelled clips and on the clip scores of tagged ones; then the teacher."""
        network, pooling = self.network, self.network.shape.time_pooling
        bands = network.frontend(given.waveforms)
        view = View(bands, torch.arange(bands.shape[1], device=bands.device).expand(bands.shape[:2]))
        for augmentation in self.augmentations:
            view = augmentation.warp(view, given.strong)
        targets = given.targets.take_along_dim(view.source[..., None], 1).unflatten(1, (-1, pooling)).mean(2)
        heard = view.source[:, ::pooling] * network.feature_hop < given.filled[:, None]

        bands = view.bands
        for augmentation in self.augmentations:
            bands = augmentation.corrupt(bands)
        frames, clips = network.predict(bands, heard)
        frames, timed = frames.flatten(0, 1), given.strong[:, None]
        loss = f1_bce(frames, targets.flatten(0, 1), (heard & timed).flatten(), self.beta)
        loss = loss + f1_bce(clips, given.tags, given.weak, self.beta)
        if self.teacher:
            possible = torch.where(given.weak[:, None], given.tags, 1)
            taught = teacher.labels(self.teacher, view.bands, heard, possible, targets)
            loss = loss + given.trust * f1_bce(frames, taught.flatten(0, 1), (heard & ~timed).flatten(), 0)
        return loss
