"""From a batch to a network's loss."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from earmark.data.augmentation import Augmentation, View, shaped_as
from earmark.data.batch import Batch
from earmark.data.targets import parted, widened
from earmark.neural.boundaries import boundary_loss
from earmark.neural.head import Inputs, Network
from earmark.neural.loss import CALL, F1Bce
from earmark.neural.teacher import pseudo_labels
from earmark.parts import Part
from earmark.probing import noise, probe

POINT_FRAMES = 2  # output frames that a point label marks, from its time on


class TrainingBatch(NamedTuple):
    """A `Batch` whose tensors have the same shapes at every step."""

    waveforms: Tensor
    filled: Tensor
    labels: Tensor  # (batch, feature frames, 2 * classes): targets, then weights
    tags: Tensor
    tag_weights: Tensor
    strong: Tensor
    consistency: Tensor  # (): the weight of the teacher's labels


class Criterion(nn.Module):
    """Any loss, called as (logits, targets, weights) in float32."""

    def __init__(self, part: Part, classes: int) -> None:
        super().__init__()
        self.loss: Any = part.build(classes=classes)
        for shape in (2, 5, classes), (2, classes):  # frames, and clips
            probe(
                self.loss, "loss", CALL, [noise(*shape), noise(*shape).gt(0).float(), torch.ones(shape)], ()
            )

    def forward(self, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        # Another loss may divide by the sum of the weights. Ours is spared the wait for the device.
        if not isinstance(self.loss, F1Bce) and not weights.any():
            return logits.sum() * 0
        with torch.autocast(logits.device.type, enabled=False):
            return self.loss(logits, targets, weights)


def frame_labels(batch: Batch, network: Network, hop: int, gap: float = 0) -> tuple[Tensor, Tensor]:
    """Targets and weights of frames of `hop` samples. Events of a class are kept `gap` output frames apart."""
    frames = -(-batch.waveforms.shape[1] // network.hop) * network.hop // hop
    events = widened(batch.events, POINT_FRAMES * network.hop, batch.filled)
    if gap:
        events = parted(events, round(gap * network.hop))
    return batch._replace(events=events).targets(frames, hop)


def training_batch(batch: Batch, network: Network, gap: float, consistency: float = 0) -> TrainingBatch:
    waveforms = network.whole_frames(batch.waveforms)
    labels = torch.cat(frame_labels(batch, network, network.feature_hop, gap), 2)
    weight = waveforms.new_full((), consistency)
    return TrainingBatch(waveforms, batch.filled, labels, batch.tags, batch.tag_weights, batch.strong, weight)


class Augmented(NamedTuple):
    inputs: Inputs
    clean: Tensor  # the bands, warped but not corrupted
    targets: Tensor  # (batch, frames, classes)
    weights: Tensor


def augmented(given: TrainingBatch, network: Network, augmentations: Sequence[Augmentation]) -> Augmented:
    """A batch's spectrograms after the augmentations, and the labels of its output frames, which move with them."""
    pooling = network.architecture.time_pooling
    bands, embedded = network.frontend(given.waveforms), network.embedded(given.waveforms)
    view = View(bands, torch.arange(bands.shape[1], device=bands.device).expand(bands.shape[:2]))
    for augmentation in augmentations:
        warped = augmentation.warp(view, given.strong & (given.tag_weights.sum(1) == 0))
        view = View(*(shaped_as(*pair, augmentation, "warp") for pair in zip(view, warped, strict=True)))
    rows = torch.arange(len(bands), device=bands.device)[:, None]
    targets, weights = given.labels[rows, view.source].unflatten(1, (-1, pooling)).chunk(2, 3)
    valid = view.source[:, ::pooling] * network.feature_hop < given.filled[:, None]
    if embedded is not None:
        embedded = embedded[rows, view.source[:, pooling // 2 :: pooling] // pooling]
    bands = view.bands
    for augmentation in augmentations:
        bands = shaped_as(bands, augmentation.corrupt(bands), augmentation, "corrupt")
    return Augmented((bands, valid, embedded), view.bands, targets.mean(2), weights.amin(2))


class Objective(NamedTuple):
    network: Network
    teacher: Network | None  # if its labels count
    criterion: Criterion
    augmentations: Sequence[Augmentation]

    def loss(self, given: TrainingBatch) -> Tensor:
        """The loss of the frames whose labels are known, of the clips' tags, and of the teacher's labels."""
        (bands, valid, embedded), clean, targets, weights = augmented(given, self.network, self.augmentations)
        _, clips, logits, boundaries = self.network.predict(bands, valid, embedded)
        loss = self.criterion(logits, targets, weights * valid[..., None])
        if boundaries is not None:
            loss = loss + boundary_loss(boundaries, targets, weights * valid[..., None])
        loss = loss + self.criterion(clips.logit(1e-7), given.tags, given.tag_weights)
        if self.teacher:
            with torch.no_grad():
                scores = self.teacher.eval().predict(clean, valid, embedded).frames
            taught = pseudo_labels(scores, torch.where(given.tag_weights > 0, given.tags, 1), targets)
            loss = loss + given.consistency * F1Bce(0)(logits, taught, (1 - weights) * valid[..., None])
        return loss
