"""The tests that a node tries, and what the CPU's and the GPU's split search both take and give.

A test is x[r] - x[q] > τ (eq. 1). Channel pairs come in blocks of neighbours, (r + j, q + j) for j < WIDTH,
so that a block's differences cost two loads and one subtraction.
"""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor

WIDTH = 32  # channel pairs in a block
GROUP = 4  # blocks that are always tried together
THRESHOLDS = 10  # for each pair
BLOCK = THRESHOLDS * WIDTH  # tests in a block
DRAW_BITS = 15
STARTS = 2**20  # places in the draws at which a node can start


class Candidates(NamedTuple):
    """Random numbers for all nodes. A node reads its own stretch of them, from its `start`.

    Test (b, t, j) of a node has the channels `pairs[(start + b) % len(pairs)] + j`, and its threshold lies
    `draws[start + b * BLOCK + t * WIDTH + j] / 2**DRAW_BITS` of the way through the node's range.
    """

    pairs: Tensor  # (blocks that cover all channel pairs, 2), int32
    draws: Tensor  # (STARTS + tests,), int16
    blocks: int  # that each node tries

    @classmethod
    def draw(cls, channels: int, tests: int, generator: torch.Generator, device: torch.device) -> Self:
        """At least `tests` tests for each node. No pair is tried twice before all have been tried."""
        first, shift = torch.cartesian_prod(
            torch.arange(0, channels, WIDTH), torch.arange(1, channels // 2 + 1)
        ).T
        pairs = torch.stack([first, (first + shift) % channels], 1).int()
        pairs = pairs[torch.randperm(len(pairs), generator=generator)]
        blocks = GROUP * math.ceil(tests / (GROUP * BLOCK))
        draws = torch.randint(2**DRAW_BITS, (STARTS + blocks * BLOCK,), generator=generator)
        return cls(pairs.to(device), draws.to(device, torch.int16), blocks)


class Nodes(NamedTuple):
    """The nodes of one level that are to be split, with their segments in order of node, positives first."""

    rows: Tensor  # (segments,), int32: where in the features each segment is
    distances: Tensor  # (segments, 2), int16
    bounds: Tensor  # (nodes, 3): a node's first positive segment, its first negative one, and its end
    regress: Tensor  # (nodes,), bool
    start: Tensor  # (nodes,), below STARTS


class Splits(NamedTuple):
    """Each node's best test; the earliest of equally good ones."""

    quality: Tensor  # (nodes,), float64; -inf if no test divides the node
    test: Tensor  # (nodes, 3), int32: r, q, τ. Channels count in the wrapped features


def wrap(features: Tensor) -> Tensor:
    """(segments, channels) -> (segments, channels + WIDTH), so that a block may run past the last channel."""
    first = torch.arange(WIDTH, device=features.device) % features.shape[1]
    return torch.cat([features, features[:, first]], 1)
