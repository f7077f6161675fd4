"""From spectrograms to features: (batch, frames, bands, views) -> (batch, frames / time_pooling, size)."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise, zip_longest
from typing import Any

import torch
from torch import Tensor, nn

Pair = tuple[int, int]
POOLS = {"max": nn.MaxPool2d, "average": nn.AvgPool2d}


def _convolution(inputs: int, outputs: int, kernel: Pair = (3, 3), stride: Pair = (1, 1)) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False)
    nn.init.xavier_uniform_(convolution.weight)
    convolution.to(memory_format=torch.channels_last)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def _scaled(counts: tuple[int, ...], width: float) -> list[int]:
    return [2 * max(1, round(count * width / 2)) for count in counts]


class Layers(nn.Sequential):
    """Outside training, computes the same features in fewer passes over the memory."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return super().forward(x)
        on_cpu = x.is_cpu and not torch.compiler.is_compiling()
        layers: list[Any] = list(self)
        steps: list[Callable[[Tensor], Tensor]] = []
        for layer, following in zip_longest(layers, layers[1:]):
            if isinstance(layer, nn.Conv2d):
                steps.append(_folded(layer, following))
            elif isinstance(layer, nn.MaxPool2d) and on_cpu:
                steps.append(partial(_maxima, layer.kernel_size))
            elif not isinstance(layer, nn.BatchNorm2d):
                steps.append(layer)
        # One clip for each core stays in the cache from layer to layer.
        clips = x.split(torch.get_num_threads()) if on_cpu else [x]
        return torch.cat([reduce(lambda y, step: step(y), steps, some) for some in clips])


def _folded(convolution: nn.Conv2d, norm: Any) -> Callable[[Tensor], Tensor]:
    """A convolution and its batch normalisation in one pass."""
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    weight, bias = convolution.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
    return lambda x: nn.functional.conv2d(x, weight, bias, convolution.stride, convolution.padding)


def _maxima(kernel: Any, x: Tensor) -> Tensor:
    """Max pooling by 1 or 2. On a CPU, torch's own also stores where each maximum was, which triples its time."""
    for axis, size in enumerate(kernel, 2):
        x = reduce(torch.maximum, x.unfold(axis, size, size).unbind(-1))
    return x


class Cnn9(nn.Module):
    """Kong et al.'s four blocks of two convolutions, then the maximum over frequency."""

    def __init__(self, bands: int, views: int, width: float, time_pooling: int, pooling: str) -> None:
        super().__init__()
        channels = _scaled((64, 128, 256, 512), width)
        self.size, self.layers = channels[-1], Layers()
        for block, (before, after) in enumerate(pairwise([views, *channels])):
            self.layers.extend(_convolution(before, after) + _convolution(after, after))
            if block < 3:
                # A maximum is the same before the ReLU, which then has less to do.
                place = len(self.layers) - (pooling == "max")
                self.layers.insert(place, POOLS[pooling]((2 if 2**block < time_pooling else 1, 2)))

    def forward(self, views: Tensor) -> Tensor:
        return self.layers(views.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).amax(2)


class Slim(nn.Module):
    """Five strided convolutions, for a quarter of the work of a quarter-width CNN9."""

    def __init__(self, bands: int, views: int, width: float, time_pooling: int, pooling: str) -> None:
        super().__init__()
        channels, self.layers = _scaled((32, 32, 64, 96, 128), width), Layers()
        for layer, (before, after) in enumerate(pairwise([views, *channels])):
            step = 2 if 2**layer < time_pooling else 1
            # A kernel of stride + 2 keeps each output centred on the frames that it stands for.
            self.layers.extend(_convolution(before, after, (step + 2, 3), (step, 2 if layer < 4 else 1)))
        self.size = channels[-1]

    def forward(self, views: Tensor) -> Tensor:
        return self.layers(views.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).amax(2)


class Bands(nn.Module):
    """No convolutions: the spectrogram itself, pooled in time."""

    def __init__(self, bands: int, views: int, width: float, time_pooling: int, pooling: str) -> None:
        super().__init__()
        self.size, self.pool = bands * views, POOLS[pooling]((time_pooling, 1))

    def forward(self, views: Tensor) -> Tensor:
        return self.pool(views.flatten(2))


ENCODERS: dict[str, type[Cnn9 | Slim | Bands]] = {"cnn9": Cnn9, "slim": Slim, "none": Bands}
