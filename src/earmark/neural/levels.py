"""The views of a spectrogram that an encoder gets as its channels."""

from typing import Literal

import torch
from torch import Tensor

Levels = Literal["absolute", "relative", "both"]
CHANNELS = {"absolute": 1, "relative": 2, "both": 3}
DYNAMIC_RANGE = 90  # dB under a window's loudest band that relative levels tell apart


def views_of(bands: Tensor, valid: Tensor, levels: Levels) -> Tensor:
    """(batch, frames, bands) in dB -> (batch, frames, bands, channels). `valid` (batch, frames) is False on padding.

    Relative levels give two views that no gain changes: each band against the window's mean level, which keeps the
    timbre, and against its own mean, which removes the microphone and most of the background. They also remove an
    event that fills the window, so `both` adds the absolute levels.
    """
    if levels == "absolute":
        return bands[..., None]
    bands = torch.maximum(bands, bands.amax((1, 2), keepdim=True) - DYNAMIC_RANGE)
    weight = valid[..., None].float()
    own = (bands * weight).sum(1, keepdim=True) / weight.sum(1, keepdim=True).clamp(min=1)
    views = [(bands - own.mean(2, keepdim=True)) * weight, (bands - own) * weight]
    return torch.stack([*views, bands] if levels == "both" else views, -1)
