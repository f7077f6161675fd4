"""From spectrograms to features: (batch, frames, bands, views) -> (batch, frames / time_pooling, size)."""

from itertools import pairwise

import torch
from torch import Tensor, nn


def _convolution(inputs: int, outputs: int, stride: tuple[int, int] = (1, 1)) -> list[nn.Module]:
    # A kernel of stride + 2 keeps each output centred on the frames that it stands for.
    convolution = nn.Conv2d(inputs, outputs, (stride[0] + 2, stride[1] + 2), stride, padding=1, bias=False)
    nn.init.xavier_uniform_(convolution.weight)
    convolution.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def _scaled(counts: tuple[int, ...], width: float) -> list[int]:
    return [2 * max(1, round(count * width / 2)) for count in counts]


class Cnn9(nn.Module):
    """Kong et al.'s four blocks of two convolutions, then the maximum over frequency."""

    def __init__(self, bands: int, views: int, width: float, time_pooling: int, pooling: str) -> None:
        super().__init__()
        channels, pool = (
            _scaled((64, 128, 256, 512), width),
            nn.MaxPool2d if pooling == "max" else nn.AvgPool2d,
        )
        self.size, self.layers = channels[-1], nn.Sequential()
        for block, (before, after) in enumerate(pairwise([views, *channels])):
            self.layers.extend(_convolution(before, after) + _convolution(after, after))
            if block < 3:
                self.layers.append(pool((2 if 2**block < time_pooling else 1, 2)))

    def forward(self, views: Tensor) -> Tensor:
        return self.layers(views.permute(0, 3, 1, 2)).amax(3).transpose(1, 2)


class Slim(nn.Module):
    """Shrinks the spectrogram in its first layer, where CNN9 spends most of a CPU's time for little."""

    def __init__(self, bands: int, views: int, width: float, time_pooling: int, pooling: str) -> None:
        super().__init__()
        channels, pool = (
            _scaled((32, 32, 64, 96, 128), width),
            nn.MaxPool2d if pooling == "max" else nn.AvgPool2d,
        )
        self.layers = nn.Sequential(*_convolution(views, channels[0], (min(time_pooling, 2), 2)))
        for block, (before, after) in enumerate(pairwise(channels), 1):
            self.layers.extend(_convolution(before, after))
            if block < 4:
                self.layers.append(pool((2 if 2**block < time_pooling else 1, 2), ceil_mode=True))
        self.size = channels[-1]

    def forward(self, views: Tensor) -> Tensor:
        return self.layers(views.permute(0, 3, 1, 2)).amax(3).transpose(1, 2)


class Bands(nn.Module):
    """No convolutions: the spectrogram itself, pooled in time."""

    def __init__(self, bands: int, views: int, width: float, time_pooling: int, pooling: str) -> None:
        super().__init__()
        self.size, self.pool = (
            bands * views,
            (nn.MaxPool2d if pooling == "max" else nn.AvgPool2d)((time_pooling, 1)),
        )

    def forward(self, views: Tensor) -> Tensor:
        return self.pool(views.flatten(2))


ENCODERS = {"cnn9": Cnn9, "slim": Slim, "none": Bands}
