"""An encoder without weights: cepstra, and what surrounds each frame."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool1d, max_pool1d

BANDS = 32  # in each group of features
LAGS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24)  # frames to each side at which the loudness is given
SPANS = (1, 2, 4, 8, 16, 32, 64)  # frames to each side over which it is averaged


class Context(nn.Module):
    """(batch, channels, frames, bands) -> (batch, frames / time_pooling, features), in the bands' own unit.

    The context is of each band's level over the background, which is the band's mean over its quieter frames.
    """

    dct: Tensor

    def __init__(self, bands: int, width: float, time_pooling: int, pooling: str) -> None:
        super().__init__()
        self.time_pooling = time_pooling
        angles = torch.outer(torch.arange(bands) + 0.5, torch.arange(1, min(bands, BANDS + 1))) * math.pi
        self.register_buffer("dct", torch.cos(angles / bands) / math.sqrt(2 * bands))

    def forward(self, views: Tensor) -> Tensor:
        spectrum = self._pooled(views[:, 0])
        # Relative levels bring each band against its own mean, and 0 on padding.
        centred = views[:, 1] if views.shape[1] > 1 else views[:, 0] - views[:, 0].mean(1, keepdim=True)
        level = _coarse(self._pooled(centred))
        level = level - level.clamp(max=0).sum(1, keepdim=True) / (level < 0).sum(1, keepdim=True).clamp(
            min=1
        )
        beside, near, far = (moving_mean(level, half) for half in (1, 2, 8))
        loudness = level.relu().square().mean(2, keepdim=True).sqrt()
        flux = self._pooled(_coarse((views[:, 0] - _shifted(views[:, 0], -1)).abs()))
        textures = moving_mean(_ripple(spectrum), 1), _ripple(moving_mean(spectrum, 2)), moving_mean(flux, 2)
        timbre = _coarse(spectrum)
        features = [
            spectrum @ self.dct,
            timbre - timbre.mean(2, keepdim=True),
            *(level, near, far),
            *(_spread(level, near, 2), _spread(level, far, 8)),
            *(_shifted(level, -1), _shifted(level, 1), _shifted(beside, -2), _shifted(beside, 2)),
            max_pool1d(level.mT, 9, 1, 4).mT,
            *(3 * moving_mean(texture.mT, 2).mT for texture in textures),  # which vary less than levels do
            loudness,
            *(_shifted(loudness, side * lag) for lag in LAGS for side in (-1, 1)),
            *(moving_mean(loudness, half) for half in SPANS),
            *(_coarse(self._pooled(absolute)) for absolute in views[:, 2:].unbind(1)),
        ]
        return torch.cat(features, 2)

    def _pooled(self, values: Tensor) -> Tensor:
        return values.unfold(1, self.time_pooling, self.time_pooling).mean(3)


def moving_mean(values: Tensor, half: int) -> Tensor:
    """Along the second axis, over those of 2 * half + 1 places that exist."""
    count, sums = values.shape[1], nn.functional.pad(values.cumsum(1), (0, 0, 1, 0))
    places = torch.arange(count, device=values.device)
    first, stop = (places - half).clamp(min=0), (places + half + 1).clamp(max=count)
    return (sums.index_select(1, stop) - sums.index_select(1, first)) / (stop - first)[:, None]


def _shifted(values: Tensor, by: int) -> Tensor:
    places = torch.arange(values.shape[1], device=values.device) + by
    return values.index_select(1, places.clamp(0, values.shape[1] - 1))


def _coarse(bands: Tensor) -> Tensor:
    return adaptive_avg_pool1d(bands, BANDS)


def _spread(values: Tensor, mean: Tensor, half: int) -> Tensor:
    return (moving_mean(values.square(), half) - mean.square()).relu().sqrt()


def _ripple(spectrum: Tensor) -> Tensor:
    """How far each band lies from its neighbours' mean: far for harmonics, and little for noise."""
    return _coarse((spectrum - (_shifted(spectrum.mT, -1) + _shifted(spectrum.mT, 1)).mT / 2).abs())
