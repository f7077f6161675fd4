"""The quick forest: CaR-Forest's trees on a network's frames, with a network's outputs.

A leaf votes for its own frame only: that the class sounds, that it starts there, and that it ends there. The frame's
features hold its context already, and repeated events keep their own onsets and offsets.
"""

from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from earmark.decoding.threshold import half_width
from earmark.forest.candidates import WIDTH
from earmark.forest.forest import NEVER, Shape, Smoothing, quantise
from earmark.formats import limits
from earmark.neural.context import moving_mean
from earmark.neural.head import Inputs, Network
from earmark.neural.network import MelNetwork, NetworkSettings
from earmark.neural.pretrained import PretrainedNetwork, PretrainedSettings

STEPS = 256  # to the usual standard deviation of a feature
VOTES = 3  # in a leaf: for the frame, an onset and an offset
FRAMES_AT_ONCE = 512  # whose features stay in the cache while all trees look at them


class QuickForestSettings(Shape):
    kind: Literal["quick_forest"]
    smoothing: Smoothing
    network: NetworkSettings | PretrainedSettings = Field(discriminator="kind")
    network_classes: int = Field(ge=0, le=limits.CLASSES)  # that it was trained for; 0 if it was not trained

    @property
    def features(self) -> Any:
        return getattr(self.network, "features", None)


class QuickForest(nn.Module):
    """(batch, samples) -> (batch, frames, 4, classes): scores of each frame, its clip, an onset and an offset."""

    tests: Tensor  # (classes, trees, leaves, 3), as in `Trees`
    votes: Tensor  # (classes, trees, leaves, VOTES)
    steps: Tensor  # (channels,): to a unit of each feature

    def __init__(self, settings: QuickForestSettings, classes: int, network: Network | None = None) -> None:
        super().__init__()
        leaves, own = settings.leaves(classes), settings.network
        kind: Any = MelNetwork if own.kind == "network" else PretrainedNetwork
        network = network or kind(own, max(settings.network_classes, 1))
        self.settings, self.network = settings, network.requires_grad_(False).eval()
        self.sample_rate, self.hop, self.removes_silence = (
            network.sample_rate,
            network.hop,
            network.removes_silence,
        )
        self.window, self.overlap, self.margin = network.window, network.overlap, network.margin
        self.half_width = half_width(settings.smoothing, self.hop / self.sample_rate)
        silence = next(network.buffers()).new_zeros(1, self.window * self.hop)
        channels = sum(group.shape[2] for group in self._groups(network.inputs(silence)[0]))
        self.register_buffer("tests", torch.tensor([0, 0, NEVER], dtype=torch.int32).repeat(*leaves, 1))
        self.register_buffer("votes", torch.zeros(*leaves, VOTES))
        self.register_buffer("steps", torch.ones(channels))
        self.register_load_state_dict_post_hook(QuickForest._check)

    def train(self, mode: bool = True) -> "QuickForest":
        """Its network learns nothing, and so uses no dropout."""
        return super().train(False)

    def scale_on(self, inputs: Inputs) -> None:
        """Give each group of features a like spread, since a test subtracts one feature from another."""
        spreads = [group.std((0, 1)).mean().expand(group.shape[2]) for group in self._groups(inputs)]
        self.steps.copy_(STEPS / torch.cat(spreads).nan_to_num().clamp(min=1e-3))

    def features(self, inputs: Inputs) -> Tensor:
        """(batch, frames, channels) in int16, on the CPU."""
        return quantise(torch.cat(self._groups(inputs), 2), self.steps).cpu()

    def forward(self, waveforms: Tensor) -> Tensor:
        inputs, audible = self.network.inputs(waveforms)
        features, (classes, trees, leaves) = self.features(inputs), self.tests.shape[:3]
        tests, table = self.tests.cpu().flatten(0, 1), self.votes.cpu().view(-1, VOTES)
        firsts, means = leaves * torch.arange(classes * trees, dtype=torch.int32), []
        for some in features.flatten(0, 1).split(FRAMES_AT_ONCE):
            reached = leaves_of(some, tests).T + firsts
            means.append(embedding_bag(reached.reshape(-1, trees), table, mode="mean"))
        votes = torch.cat(means).view(*features.shape[:2], -1)
        if self.half_width:
            votes = moving_mean(votes, self.half_width).clamp(0, 1)
        frames, onsets, offsets = (votes * audible.cpu()[..., None]).unflatten(2, (classes, VOTES)).unbind(3)
        return torch.stack([frames, frames.amax(1, keepdim=True).expand_as(frames), onsets, offsets], 2)

    def _groups(self, inputs: Inputs) -> list[Tensor]:
        """The features, (batch, frames, channels) from each source. A test against a zero looks at one alone."""
        network, (bands, valid, embedded) = self.network, inputs
        if self.settings.network_classes:
            features = network.features(bands, valid, embedded)
            groups = [features, network.head(features)]
            groups += [network.boundaries(features).flatten(2)] if network.boundaries else []
        else:
            groups = [network.encode(bands, valid), *([] if embedded is None else [embedded])]
        return [*groups, bands.new_zeros(*valid.shape, WIDTH)]

    def _check(self, *_: Any) -> None:
        """The loop that finds the leaves trusts these tensors."""
        channels = self.tests[..., :2]
        if not 0 <= channels.min() <= channels.max() < len(self.steps):
            raise ValueError("its forest tests features that do not exist")
        if not 0 <= self.votes.min() <= self.votes.max() <= 1:
            raise ValueError("its forest's votes do not lie between 0 and 1")


def leaves_of(features: Tensor, tests: Tensor) -> Tensor:
    """(frames, channels), (trees, leaves, 3) -> (trees, frames), int32"""
    from earmark.forest.voting import find_leaves  # numba, which a network's detector should not wait for

    each = [find_leaves(some.numpy(), tests.numpy()) for some in features.split(FRAMES_AT_ONCE)]
    return torch.from_numpy(np.concatenate(each, 1).view(np.int32))
