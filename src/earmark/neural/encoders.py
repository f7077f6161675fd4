"""From spectrograms to features: (batch, channels, frames, bands) -> (batch, frames / time_pooling, features)."""

from bisect import bisect_right
from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from earmark.neural.context import Context
from earmark.parts import Part
from earmark.probing import module_of, noise, probe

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
        steps: list[Callable[[Tensor], Tensor]] = []
        layers: list[Any] = [None, *self]
        for before, layer in pairwise(layers):
            if type(before) is nn.Conv2d and _is_foldable(layer):
                steps[-1] = _folded(before, layer)
            elif on_cpu and _takes_plain_maxima(layer):
                steps.append(partial(_maxima, layer.kernel_size))
            else:
                steps.append(layer)
        # One clip for each core stays in the cache from layer to layer.
        clips = x.split(torch.get_num_threads()) if on_cpu else [x]
        return torch.cat([reduce(lambda y, step: step(y), steps, some) for some in clips])


def _is_foldable(layer: Any) -> bool:
    return type(layer) is nn.BatchNorm2d and layer.affine and layer.track_running_stats


def _takes_plain_maxima(layer: Any) -> bool:
    return (
        type(layer) is nn.MaxPool2d
        and isinstance(layer.kernel_size, tuple)
        and (layer.stride, layer.padding, layer.dilation, layer.ceil_mode) == (layer.kernel_size, 0, 1, False)
    )


def _folded(convolution: nn.Conv2d, norm: Any) -> Callable[[Tensor], Tensor]:
    """A convolution and its batch normalisation in one pass."""
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    mean = norm.running_mean if convolution.bias is None else norm.running_mean - convolution.bias
    weight, bias = convolution.weight * scale[:, None, None, None], norm.bias - mean * scale
    return lambda x: convolution._conv_forward(x, weight, bias)


def _maxima(kernel: Any, x: Tensor) -> Tensor:
    """Max pooling by 1 or 2. On a CPU, torch's own also stores where each maximum was, which triples its time."""
    for axis, size in enumerate(kernel, 2):
        x = reduce(torch.maximum, x.unfold(axis, size, size).unbind(-1))
    return x


class Cnn9(nn.Module):
    """Kong et al.'s four blocks of two convolutions, then the maximum over frequency."""

    def __init__(self, channels: int, width: float, time_pooling: int, pooling: str) -> None:
        super().__init__()
        widths = _scaled((64, 128, 256, 512), width)
        self.layers = Layers()
        for block, (before, after) in enumerate(pairwise([channels, *widths])):
            self.layers.extend(_convolution(before, after) + _convolution(after, after))
            if block < 3:
                # A maximum is the same before the ReLU, which then has less to do.
                place = len(self.layers) - (pooling == "max")
                self.layers.insert(place, POOLS[pooling]((2 if 2**block < time_pooling else 1, 2)))

    def forward(self, views: Tensor) -> Tensor:
        return self.layers(views).permute(0, 2, 3, 1).amax(2)


class Slim(nn.Module):
    """Five strided convolutions, for a quarter of the work of a quarter-width CNN9."""

    def __init__(self, channels: int, width: float, time_pooling: int, pooling: str) -> None:
        super().__init__()
        widths, self.layers = _scaled((32, 32, 64, 96, 128), width), Layers()
        for layer, (before, after) in enumerate(pairwise([channels, *widths])):
            step = 2 if 2**layer < time_pooling else 1
            # A kernel of stride + 2 keeps each output centred on the frames that it stands for.
            self.layers.extend(_convolution(before, after, (step + 2, 3), (step, 2 if layer < 4 else 1)))

    def forward(self, views: Tensor) -> Tensor:
        return self.layers(views).permute(0, 2, 3, 1).amax(2)


class Compact(nn.Module):
    """Slim's convolutions, which also know each band's place: kinds of sound often differ in little but their pitch.

    Time is the inner axis, on which a CPU convolves a quarter faster.
    """

    places: Tensor

    def __init__(self, channels: int, bands: int, width: float, time_pooling: int, pooling: str) -> None:
        super().__init__()
        widths, self.layers = _scaled((16, 32, 64, 96, 128), width), Layers()
        self.register_buffer("places", torch.linspace(-2, 2, bands)[:, None, None])
        for layer, (before, after) in enumerate(pairwise([channels + 1, *widths])):
            step = 2 if 2**layer < time_pooling else 1
            self.layers.extend(_convolution(before, after, (3, step + 2), (2 if layer < 4 else 1, step)))
        self.by_band = nn.Linear(-(-bands // 16) * widths[-1], widths[-1])

    def forward(self, views: Tensor) -> Tensor:
        views = views.permute(0, 3, 2, 1)
        views = torch.cat([views, self.places.expand(*views.shape[:3], 1)], 3).permute(0, 3, 1, 2)
        features = self.layers(views).permute(0, 3, 2, 1)  # (batch, frames, bands, features)
        return features.amax(2) + self.by_band(features.flatten(2))


class Bands(nn.Module):
    """No convolutions: the spectrogram itself, pooled in time."""

    def __init__(self, channels: int, width: float, time_pooling: int, pooling: str) -> None:
        super().__init__()
        self.pool = POOLS[pooling]((time_pooling, 1))

    def forward(self, views: Tensor) -> Tensor:
        return self.pool(views.permute(0, 2, 3, 1).flatten(2))


ENCODERS: dict[str, type[nn.Module]] = {
    "cnn9": Cnn9,
    "slim": Slim,
    "compact": Compact,
    "context": Context,
    "none": Bands,
}
STRIDED = ("compact", "slim")
MOST_POOLING = {"cnn9": 8, "slim": 16, "compact": 16}  # feature frames in a step, with upsampling

CALL = "(batch, channels, frames, bands) -> (batch, frames // k, features)"
PROBED_FRAMES = 96  # which most poolings divide


def most_pooling(encoder: object) -> int:
    """The most feature frames in a step of an encoder whose steps can be upsampled, and 0 for any other."""
    return MOST_POOLING.get(encoder, 0) if isinstance(encoder, str) else 0


def built(part: Part, channels: int, bands: int, time_pooling: int) -> nn.Module:
    return module_of(part.build(channels=channels, bands=bands, time_pooling=time_pooling), "encoder")


def time_pooling_of(encoder: nn.Module, channels: int, bands: int) -> int:
    """The k by which an encoder divides the frames."""

    def left_of(frames: int) -> int:
        return probe(encoder, "encoder", CALL, [noise(2, channels, frames, bands)], (2, None, None)).shape[1]

    left = left_of(PROBED_FRAMES)
    if left > PROBED_FRAMES:
        features_of(encoder, channels, bands, PROBED_FRAMES, 1)  # names the shape that it should have
    roughly = PROBED_FRAMES // left
    # One frame more comes out for every k that go in.
    lengths = range(PROBED_FRAMES, PROBED_FRAMES + 4 * roughly)
    first, second = (bisect_right(lengths, n, key=left_of) for n in (left, left + 1))
    return second - first or roughly


def features_of(encoder: nn.Module, channels: int, bands: int, frames: int, k: int) -> int:
    """The size of each of the `frames` frames that an encoder must return for k times as many."""
    call = f"{CALL}, with k = model.time_pooling = {k}, on as few as k frames and as many as a clip has"
    features = probe(encoder, "encoder", call, [noise(1, channels, frames * k, bands)], (1, frames, None))
    return features.shape[2]
