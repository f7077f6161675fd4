"""Growing trees (section 2.1): all of them together, one level at a time.

A tree is a heap: node 1 is the root, and the children of node n are 2n and 2n + 1. A node that is not split
has a test that nothing passes, so every path has the same length and ends in the bottom row.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from typing import NamedTuple

import torch
from torch import Tensor

from earmark.forest import split_cpu
from earmark.forest.candidates import STARTS, Candidates, Nodes, Splits, wrap
from earmark.forest.forest import NEVER, Trees
from earmark.forest.recipe import Growth
from earmark.forest.voting import find_leaves

SEGMENTS_AT_ONCE = {"cpu": 2**21, "cuda": 2**25}  # summed over the trees that grow together
Kernel = Callable[[Tensor, Nodes, Candidates, Tensor], Splits]


class Examples(NamedTuple):
    """Segments of one class's training set, as rows of the features. Positives come first."""

    rows: Tensor  # (segments,), int32
    distances: Tensor  # (positives, 2), int32: d+ and d-, in frames from the event's first and last segment

    def subset(self, share: float, generator: torch.Generator) -> "Examples":
        """A random share of the segments, without replacement."""
        count, device = len(self.rows), self.rows.device
        chosen = torch.randperm(count, generator=generator, device=device) < math.ceil(share * count)
        return Examples(self.rows[chosen], self.distances[chosen[: len(self.distances)]])


class Sapling(NamedTuple):
    """All that is random about one tree."""

    examples: Examples
    starts: Tensor  # (2 ** depth,): where each node reads its tests

    @classmethod
    def draw(cls, examples: Examples, share: float, depth: int, generator: torch.Generator) -> "Sapling":
        starts = torch.randint(STARTS, (2**depth,), generator=generator, device=generator.device)
        return cls(examples.subset(share, generator), starts)


def kernel_for(device: torch.device) -> tuple[Kernel, torch.device]:
    """The split search for this device and where it runs. Devices without one fall back to the CPU."""
    if device.type == "cuda" and find_spec("triton"):
        from earmark.forest import split_gpu

        return split_gpu.best_splits, device
    return split_cpu.best_splits, torch.device("cpu")


def short_distances(examples: Examples) -> Tensor:
    """Distances (segments, 2) in int16, 0 for negatives; coarser where the kernels' sums would overflow."""
    d = examples.distances
    unit = 1 + max(int(d.max()) // 4096, int(d.sum(0).max()) // 2**31) if len(d) else 1
    return torch.cat([d // unit, d.new_zeros(len(examples.rows) - len(d), 2)]).short()


def grow_all(
    features: Tensor, saplings: Iterable[Sapling], recipe: Growth, seed: int, device: torch.device
) -> Tensor:
    """`grow` for any number of trees, on this device if it can. A tree does not depend on its company."""
    best_splits, device = kernel_for(device)
    features = features.to(device)
    candidates = Candidates.draw(features.shape[1], recipe.tests, torch.Generator().manual_seed(seed), device)
    rules, tests, some = (candidates, recipe.gamma, recipe.min_segments, best_splits), [], []
    for sapling in saplings:
        some.append(sapling)
        if sum(len(own.examples.rows) for own in some) >= SEGMENTS_AT_ONCE[device.type]:
            tests.append(grow(features, some, *rules).cpu())
            some = []
    return torch.cat([*tests, grow(features, some, *rules).cpu()] if some else tests)


def grow(
    features: Tensor,
    saplings: Sequence[Sapling],
    candidates: Candidates,
    gamma: int,
    min_segments: int,
    best_splits: Kernel,
) -> Tensor:
    """The tests (trees, 2 ** depth, 3) as r, q, τ, for features (segments, channels) in int16."""
    device, x = features.device, wrap(features)
    starts = torch.stack([sapling.starts for sapling in saplings]).to(device)
    tests = torch.tensor([0, 0, NEVER], dtype=torch.int32, device=device).repeat(*starts.shape, 1)
    rows = torch.cat([examples.rows for examples, _ in saplings]).to(device)
    distances = torch.cat([short_distances(examples) for examples, _ in saplings]).to(device)
    # The nodes of the present level, and how many positives and negatives each holds.
    tree = torch.arange(len(saplings), device=device)
    node = torch.ones_like(tree)
    counts = torch.tensor([[len(d), len(r) - len(d)] for (r, d), _ in saplings], device=device)
    sizes = torch.arange(int(counts.sum(1).max()) + 1, dtype=torch.float64)
    xlogx = torch.xlogy(sizes, sizes).to(device)

    depth = starts.shape[1].bit_length() - 1
    for level in range(1, depth + 1):
        ends = counts.flatten().cumsum(0).view(-1, 2)
        bounds = torch.cat([ends[:, :1] - counts[:, :1], ends], 1)
        regress = (counts[:, 1] == 0) | (level > gamma)  # no class split can gain in a pure node
        open_ = torch.nonzero((counts[:, 0] > 0) & (counts.sum(1) > min_segments))[:, 0]
        if len(open_) == 0:
            break
        tree, node, bounds, regress = tree[open_], node[open_], bounds[open_], regress[open_]
        nodes = Nodes(rows, distances, bounds.int(), regress, starts[tree, node].int())
        quality, test = best_splits(x, nodes, candidates, xlogx)
        split = quality.isfinite()
        tree, node, bounds, test = tree[split], node[split], bounds[split], test[split]
        test[:, :2] %= features.shape[1]
        tests[tree, node] = test
        if level < depth:
            order, counts = partition(x, rows, bounds, test)
            # As one int32, both distances move in one step.
            both = distances.view(torch.int32).flatten().index_select(0, order)
            rows, distances = rows.index_select(0, order), both.view(torch.int16).view(-1, 2)
            tree, node = tree.repeat(2), torch.cat([2 * node, 2 * node + 1])
    return tests


def partition(x: Tensor, rows: Tensor, bounds: Tensor, test: Tensor) -> tuple[Tensor, Tensor]:
    """Apply each node's test (eq. 1) to its segments.

    Gives the segments' order, and the counts (2 * nodes, 2), for all left children and then all right ones.
    """
    counts = bounds.diff()
    sizes = counts.sum(1)
    owner = torch.repeat_interleave(sizes.int())
    at = torch.arange(len(owner), dtype=torch.int32, device=x.device)
    at += (bounds[:, 2] - sizes.cumsum(0)).int().index_select(0, owner)
    r, q, threshold = test.index_select(0, owner).T
    flat = rows.index_select(0, at).long() * x.shape[1]
    right = x.take(flat + r) - x.take(flat + q) > threshold
    passed = torch.cat([owner.new_zeros(1), right.cumsum(0, dtype=torch.int32)])[counts.flatten().cumsum(0)]
    to_right = passed.diff(prepend=passed.new_zeros(1)).view(-1, 2)
    return torch.cat([at[~right], at[right]]), torch.cat([counts - to_right, to_right])


def calibrate(features: Tensor, examples: Examples, tests: Tensor) -> Trees:
    """Fill the leaves from all of a class's training segments: P(positive) of eq. 7, and the Gaussians of eq. 9-10."""
    rows, d, tests = examples.rows.cpu(), examples.distances.cpu().double(), tests.cpu()
    x, width = features.cpu().index_select(0, rows).numpy(), tests.shape[1]
    sums = []
    for tree in tests.split(1):
        leaves = torch.from_numpy(find_leaves(x, tree.numpy())[0]).long()
        moments = [leaves[: len(d)].bincount(weights, width) for weights in (None, *d.T, *d.T**2)]
        sums.append(torch.stack([leaves.bincount(minlength=width), *moments], -1).double())
    segments, positives, first, second = torch.stack(sums).split([1, 1, 2, 2], -1)
    mean = first / positives.clamp(min=1)
    variance = (second / positives.clamp(min=1) - mean**2).clamp(min=1)  # a vote is never sharper than a hop
    return Trees(tests, (positives / segments.clamp(min=1))[..., 0].float(), mean.float(), variance.float())
