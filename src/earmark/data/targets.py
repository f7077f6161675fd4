"""From labels in samples to a value for each frame and class. Events are (batch, events, 3): class, start, stop."""

import torch
from torch import Tensor


def widened(events: Tensor, length: int, filled: Tensor) -> Tensor:
    """Point labels, which are one sample long, become events of `length` samples that start at the point."""
    label, start, stop = events.unbind(-1)
    stop = torch.where(stop - start == 1, torch.minimum(start + length, filled[:, None]), stop)
    return torch.stack([label, start, stop], -1)


def parted(events: Tensor, gap: int) -> Tensor:
    """Shorten events that their class follows closely, so that `gap` samples lie between."""
    label, start, stop = events.unbind(-1)
    follows = (label[:, None] == label[..., None]) & (start[:, None] >= stop[..., None])
    following = torch.where(follows, start[:, None], stop[..., None] + gap).amin(2)
    return torch.stack(
        [label, start, torch.minimum(stop, following - gap).maximum((start + stop + 1) // 2)], -1
    )


def frame_values(events: Tensor, frames: int, classes: int, hop: int, values: Tensor | None = None) -> Tensor:
    """Each event's value, or 1, where a frame's centre lies in it: (batch, frames, classes), at most 1.

    An event that holds no centre gets the nearest frame.
    """
    label, start, stop = events.unbind(-1)
    first, end = ((2 * sample + hop - 1) // (2 * hop) for sample in (start, stop))
    brief = first == end
    first = torch.where(brief, (start + stop - 1).clamp(min=0) // (2 * hop), first)
    end = torch.where(brief, first + (stop > start), end)
    values = torch.ones(label.shape, device=events.device) if values is None else values
    steps = values.new_zeros(len(events), (frames + 1) * classes)
    steps.scatter_add_(1, first.clamp(max=frames) * classes + label, values)
    steps.scatter_add_(1, end.clamp(max=frames) * classes + label, -values)
    return steps.view(len(events), frames + 1, classes)[:, :-1].cumsum(1).clamp(0, 1)
