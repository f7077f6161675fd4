"""Onset and offset outputs. They answer only for frames at which their class sounds, or nearly does."""

from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad

NEAR = 2  # frames to each side
BLUR = 0.6  # of a boundary's target that its neighbouring frames get, since labels are never exact


class Boundaries(nn.Module):
    """(batch, frames, features) -> (batch, frames, 2, classes): logits of an onset at a frame's start, and of an
    offset at its end. A part of them is common to all classes, so that a rare one learns from the others."""

    def __init__(self, size: int, classes: int) -> None:
        super().__init__()
        self.own, self.common = nn.Linear(size, 2 * classes), nn.Linear(size, 2)
        nn.init.constant_(self.common.bias, -1)

    def forward(self, features: Tensor) -> Tensor:
        return self.own(features).unflatten(2, (2, -1)) + self.common(features)[..., None]


def nearby(frames: Tensor) -> Tensor:
    """The highest of the values (batch, frames, classes), none below 0, within NEAR frames."""
    padded = pad(frames, (0, 0, NEAR, NEAR))
    return reduce(torch.maximum, (padded.narrow(1, shift, frames.shape[1]) for shift in range(2 * NEAR + 1)))


def boundary_targets(targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rises and falls of targets (batch, frames, classes), and where both of their sides are known.

    Each is (batch, frames + 1, classes): before every frame, and after the last.
    """
    known = pad(torch.minimum(weights[:, 1:], weights[:, :-1]), (0, 0, 1, 1))
    change = pad(pad(targets.diff(dim=1), (0, 0, 1, 1)) * known, (0, 0, 1, 1))
    rises, falls = (
        (own[:, 1:-1] + BLUR * (own[:, :-2] + own[:, 2:])).clamp(max=1)
        for own in (change.relu(), (-change).relu())
    )
    return rises, falls, known


def boundary_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Cross-entropy against the rises and falls of the frames' targets, where both sides of them are known.

    logits: (batch, frames, 2, classes). targets, weights: (batch, frames, classes).
    """
    rises, falls, known = boundary_targets(targets, weights)
    near = nearby(targets)
    onsets = binary_cross_entropy_with_logits(
        logits[:, :, 0], rises[:, :-1], near * known[:, :-1], reduction="sum"
    )
    offsets = binary_cross_entropy_with_logits(
        logits[:, :, 1], falls[:, 1:], near * known[:, 1:], reduction="sum"
    )
    return (onsets + offsets) / weights.sum().clamp(min=1)
