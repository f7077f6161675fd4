"""The trained model: one forest a class, in flat tensors, from waveforms to onset and offset votes."""

import math
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import pad

from earmark.decoding.threshold import half_width
from earmark.features.gammatone import FLOOR, GammatoneCepstra, GammatoneSettings
from earmark.features.silence import Handling, find_silence
from earmark.settings import Settings

STEPS = 128  # to a unit of the cepstra: as int16, four times as many fit a register as in float64
LARGEST = 2**14 - 1  # so that differences fit int16 too
NEVER = 2**15 - 1  # a threshold that no difference exceeds
FARTHEST = 2**14  # frames from a segment to the onset or offset that it votes for
MOST_LEAVES = 2**25
MOST_VOTES = 2**28  # frames in a window, times classes or trees

Smoothing = Annotated[float, Field(ge=0, le=2)]  # seconds


class Shape(Settings):
    trees: int = Field(ge=1, le=1000)
    depth: int = Field(ge=1, le=16)

    def leaves(self, classes: int) -> tuple[int, int, int]:
        """The shape of a tensor with a value for each leaf."""
        shape = classes, self.trees, 2**self.depth
        if math.prod(shape) > MOST_LEAVES:
            raise ValueError(f"classes × trees × 2^depth is {math.prod(shape):,}, over {MOST_LEAVES:,}")
        return shape


class ForestSettings(Shape):
    kind: Literal["forest"]
    smoothing: Smoothing
    features: GammatoneSettings
    silence: Handling = "kept"


class Trees(NamedTuple):
    """One class's forest."""

    tests: Tensor  # (trees, leaves, 3): r, q and τ of eq. 1 for the nodes of a heap, from 1
    share: Tensor  # (trees, leaves): P(positive)
    mean: Tensor  # (trees, leaves, 2): of d+ and d-
    variance: Tensor  # (trees, leaves, 2)

    def votes(self, x: np.ndarray, alphas: np.ndarray, half: int) -> np.ndarray:
        """Smoothed votes (gates, 2, segments) for features (segments, channels), under each rising gate α."""
        from earmark.forest import voting  # numba, which a network's detector should not wait for

        tests, *leaf_models = (tensor.cpu().numpy() for tensor in self)
        audible = x[:, 1:].any(1)  # digital silence is like no training segment, and may reach any leaf
        votes = voting.vote(voting.find_leaves(x, tests), audible, *leaf_models, alphas.astype(np.float32))
        return voting.smooth(votes, half)


class Forest(nn.Module):
    """(batch, samples) -> (batch, frames, 2, classes): votes for onsets and offsets, 1 at the stored maximum."""

    tests: Tensor
    share: Tensor
    mean: Tensor
    variance: Tensor
    alpha: Tensor  # (classes,)
    scale: Tensor  # (2, classes): the highest votes on the development data

    def __init__(self, settings: ForestSettings, classes: int) -> None:
        super().__init__()
        leaves = settings.leaves(classes)
        self.settings, self.cepstra = settings, GammatoneCepstra(settings.features)
        self.sample_rate, self.hop = settings.features.sample_rate, self.cepstra.hop
        self.removes_silence = settings.silence == "removed"
        self.half_width = half_width(settings.smoothing, self.hop / self.sample_rate)
        self.register_buffer("tests", torch.tensor([0, 0, NEVER], dtype=torch.int32).repeat(*leaves, 1))
        self.register_buffer("share", torch.zeros(leaves))
        self.register_buffer("mean", torch.zeros(*leaves, 2))
        self.register_buffer("variance", torch.ones(*leaves, 2))
        self.register_buffer("alpha", torch.zeros(classes))
        self.register_buffer("scale", torch.ones(2, classes))
        self.register_load_state_dict_post_hook(Forest.ready)
        self.margin, self.overlap, self.window = windows(self.cepstra, 0)

    @property
    def shortest_window(self) -> int:
        """For a stream that runs its last window again and again. The margins make any length give the same votes."""
        return min(self.window, 3 * self.margin)

    def trees(self, label: int) -> Trees:
        """Views of one class's tensors."""
        return Trees(self.tests[label], self.share[label], self.mean[label], self.variance[label])

    def ready(self, *_: Any) -> None:
        """Check new tensors, which the voting loops trust, and fit the windows to how far the votes reach."""
        from earmark.forest.voting import TAILS

        ranges = {
            "channels": (self.tests[..., :2], 0, self.settings.features.bands - 1),
            "floors": (self.cepstra.floor, FLOOR / 2, 1e6),
            "filters": (torch.cat([buffer.flatten() for buffer in self.cepstra.buffers()]), -1e6, 1e6),
            "shares": (self.share, 0, 1),
            "distances": (self.mean, 0, FARTHEST),
            "variances": (self.variance, 1, FARTHEST**2 / 4),
            "gates": (self.alpha, 0, 1),
            "maxima": (self.scale, 1e-30, 1e30),
        }
        for name, (values, low, high) in ranges.items():
            if not low <= values.min() <= values.max() <= high:
                raise ValueError(f"its forest's {name} do not lie between {low} and {high}")
        reach = math.ceil((self.mean + TAILS * self.variance.sqrt()).max()) + self.half_width
        self.margin, self.overlap, self.window = windows(self.cepstra, reach)
        if self.window * max(len(self.alpha), self.settings.trees) > MOST_VOTES:
            raise ValueError("its forest's votes reach too far for so many classes or trees")

    def forward(self, waveforms: Tensor) -> Tensor:
        cepstra, samples = self.cepstra(waveforms), waveforms.shape[1]
        if self.removes_silence:  # a segment of zeros casts no vote
            padded = pad(waveforms, (0, -samples % self.hop))
            cepstra[
                find_silence(padded, self.sample_rate, self.hop, len(self.cepstra.window), samples).touched
            ] = 0
        features, alpha = quantise(cepstra).cpu().numpy(), self.alpha.cpu().numpy()
        votes = np.empty((*features.shape[:2], 2, len(alpha)), np.float32)
        for label in range(len(alpha)):
            trees = Trees(*(tensor.cpu() for tensor in self.trees(label)))
            for row, x in enumerate(features):
                votes[row, :, :, label] = trees.votes(x, alpha[label, None], self.half_width)[0].T
        return torch.from_numpy(votes).div_(self.scale.cpu())


def quantise(features: Tensor, steps: Tensor | float = STEPS) -> Tensor:
    return (features * steps).round_().clamp_(-LARGEST, LARGEST).short()


def windows(cepstra: GammatoneCepstra, reach: int, shortest: int = 2**11) -> tuple[int, int, int]:
    """Margin, overlap and window in frames, for outputs that depend on features `reach` frames away.

    A longer window wastes less on its margins, and makes a live stream wait longer.
    """
    period = cepstra.period
    margin = math.ceil((cepstra.margin + reach) / period) * period
    return margin, 2 * margin, max(6 * margin, shortest // period * period)
