"""Several output frames from each step of the encoder and the recurrent layers, which saves most of their work."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad


class Upsampling(nn.Module):
    """A step's features hold where in it things happen, and a layer for each of its frames reads that out."""

    def __init__(self, size: int, factor: int) -> None:
        super().__init__()
        self.factor = factor
        self.layer = nn.Linear(size, factor * size) if factor > 1 else None

    def padded(self, values: Tensor, per_frame: int = 1) -> Tensor:
        """(batch, frames * per_frame, ...), with zeros after it so that rounding down to whole steps loses no frame."""
        # 1 or 0, in a form that the exporter can follow. Whole steps get no zeros, which the convolutions would see.
        lacking: Any = torch.sym_min(values.shape[1] % (self.factor * per_frame), 1)
        if self.factor == 1 or not (torch.compiler.is_exporting() or lacking):
            return values
        return pad(values, (0, 0) * (values.ndim - 2) + (0, lacking * (self.factor - 1) * per_frame))

    def steps(self, frames: Tensor) -> Tensor:
        """(batch, frames, features) -> (batch, steps, features)"""
        return (
            frames if self.factor == 1 else nn.functional.avg_pool1d(self.padded(frames).mT, self.factor).mT
        )

    def forward(self, steps: Tensor, frames: int) -> Tensor:
        """(batch, steps, features) -> (batch, frames, features)"""
        if self.layer is None:
            return steps
        residuals = self.layer(steps).relu().unflatten(2, (self.factor, -1))
        features = (steps[:, :, None] + residuals).flatten(1, 2)
        if torch.compiler.is_exporting():  # which cannot prove that there are enough
            return features.index_select(1, torch.arange(frames))
        return features[:, :frames]
