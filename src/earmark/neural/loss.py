"""Targets, and the weighted F1/BCE loss."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy


def parted(events: Tensor, gap: int) -> Tensor:
    """Shorten events (batch, events, 3) that their class follows closely, so that `gap` samples lie between."""
    label, start, stop = events.unbind(-1)
    follows = (label[:, None] == label[..., None]) & (start[:, None] >= stop[..., None])
    following = torch.where(follows, start[:, None], stop[..., None] + gap).amin(2)
    return torch.stack(
        [label, start, torch.minimum(stop, following - gap).maximum((start + stop + 1) // 2)], -1
    )


def frame_targets(events: Tensor, frames: int, classes: int, hop: int) -> Tensor:
    """1 where a frame's centre lies in an event: (batch, events, 3) -> (batch, frames, classes).

    An event that holds no centre gets the nearest frame.
    """
    label, start, stop = events.unbind(-1)
    first, end = ((2 * sample + hop - 1) // (2 * hop) for sample in (start, stop))
    brief = first == end
    first = torch.where(brief, (start + stop - 1).clamp(min=0) // (2 * hop), first)
    end = torch.where(brief, first + (stop > start), end)
    steps = torch.zeros(len(events), (frames + 1) * classes, device=events.device)
    steps.scatter_add_(1, first * classes + label, torch.ones_like(first, dtype=steps.dtype))
    steps.scatter_add_(1, end * classes + label, -torch.ones_like(end, dtype=steps.dtype))
    return steps.view(len(events), frames + 1, classes)[:, :-1].cumsum(1).clamp(max=1)


def f1_bce(scores: Tensor, targets: Tensor, counted: Tensor, beta: float) -> Tensor:
    """Eq. 2: β(1 - soft F1) + (1 - β)BCE, over the rows that are `counted`; 0 if there are none.

    scores, targets: (rows, classes). counted: (rows,). Soft F1 is taken per class, then averaged.
    """
    weight = counted[:, None].to(scores.dtype)
    rows = weight.sum()
    with torch.autocast(scores.device.type, enabled=False):
        bce = binary_cross_entropy(scores, targets, reduction="none")
    bce = (bce * weight).mean(1).sum() / rows.clamp(min=1)
    if beta == 0:
        return bce
    soft_f1 = 2 * (scores * targets * weight).sum(0) / ((scores + targets) * weight).sum(0).clamp(min=1e-7)
    return beta * (1 - soft_f1.mean()) * rows.clamp(max=1) + (1 - beta) * bce
