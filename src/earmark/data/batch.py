"""A batch of clips with all that is known of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from earmark.data.mixture import Mixture
from earmark.data.targets import frame_values


class Batch(NamedTuple):
    """Waveforms and their labels. `targets` turns the labels into frames of any length.

    Stretches are (batch, stretches, 3): class, start and stop in samples. Unused rows are all 0.
    """

    waveforms: Tensor  # (batch, samples)
    filled: Tensor  # (batch,) samples before the padding
    events: Tensor  # stretches in which a class sounds; a point label is one sample long
    tags: Tensor  # (batch, classes) 1 for every class that occurs
    tag_weights: Tensor  # (batch, classes) 1 where the tag is known and the times are not
    strong: Tensor  # (batch,) whether the clip is labelled with times
    unknown: Tensor  # stretches in which a class is not known; the class after the last stands for all
    soft: Tensor  # stretches with soft labels
    soft_targets: Tensor  # (batch, stretches)

    @classmethod
    def of(cls, waveforms: Tensor, mixtures: Sequence[Mixture], classes: int) -> Self:
        tags, weights = np.zeros((2, len(mixtures), classes), np.float32)
        for row, mixture in enumerate(mixtures):
            for label, _, _, target in mixture.soft:
                tags[row, label] = max(tags[row, label], target)
            present = [*mixture.tags, *(event.label for event in mixture.events)]
            tags[row, present] = 1
            if mixture.weak:
                unknown = [stretch.label for stretch in mixture.unknown]
                weights[row] = classes not in unknown
                weights[row, [label for label in unknown if label < classes]] = 0
            weights[row, present if mixture.weak else [*mixture.tags]] = 1
        soft = _padded([mixture.soft for mixture in mixtures], 4, np.float64)
        return cls(
            waveforms,
            torch.tensor([mixture.filled for mixture in mixtures]),
            _padded([mixture.events for mixture in mixtures], 3, np.int64, least=1),
            torch.from_numpy(tags),
            torch.from_numpy(weights),
            torch.tensor([mixture.strong for mixture in mixtures]),
            _padded([mixture.unknown for mixture in mixtures], 3, np.int64),
            soft[..., :3].long(),
            soft[..., 3].float(),
        )

    def targets(self, frames: int, hop: int | None = None) -> tuple[Tensor, Tensor]:
        """A target in [0, 1] and a weight for each frame and class: both (batch, frames, classes).

        The frames are `hop` samples long, or share out the waveforms evenly. The weight is 0 on padding, and
        wherever the labels do not say whether the class sounds.
        """
        classes, device = self.tags.shape[1], self.events.device
        # In units of 1 / frames of a sample, an even share is a whole number.
        unit, hop = (1, hop) if hop else (frames, self.waveforms.shape[1])

        def framed(stretches: Tensor, columns: int, values: Tensor | None = None) -> Tensor:
            scaled = torch.cat([stretches[..., :1], stretches[..., 1:] * unit], -1)
            return frame_values(scaled, frames, columns, hop, values)

        targets = events = framed(self.events, classes)
        valid = torch.arange(frames, device=device) * hop < self.filled[:, None] * unit
        weights = (valid & self.strong[:, None])[..., None].float().expand_as(targets)
        if self.soft.shape[1]:
            targets = torch.maximum(events, framed(self.soft, classes, self.soft_targets))
        if self.unknown.shape[1]:
            unknown = framed(self.unknown, classes + 1)
            weights = weights * torch.maximum(events, 1 - torch.maximum(unknown[..., :-1], unknown[..., -1:]))
        return targets, weights

    def to(self, device: torch.device | str, **_: Any) -> Self:
        return type(self)(*(send(tensor, torch.device(device)) for tensor in self))


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy without making the host wait for the device."""
    if tensor.is_cpu and device.type == "cuda" and tensor.numel():
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _padded(rows: list[Any], width: int, dtype: type, least: int = 0) -> Tensor:
    padded: np.ndarray = np.zeros((len(rows), max(least, *map(len, rows)), width), dtype)
    for own, row in zip(padded, rows, strict=True):
        if row:
            own[: len(row)] = row
    return torch.from_numpy(padded)
