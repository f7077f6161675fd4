"""The quick forest's training set: the frames of augmented clips, and each tree's choice among them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import max_pool1d

from earmark.data.augmentation import Augmentation
from earmark.data.batch import Batch
from earmark.forest.candidates import STARTS
from earmark.forest.growing import Examples, Sapling
from earmark.forest.quick import QuickForest, leaves_of
from earmark.forest.recipe import QuickForestRecipe
from earmark.neural.boundaries import boundary_targets
from earmark.neural.objective import Augmented, augmented, training_batch

GAP = 1.5  # frames left free between close events of one class
HORIZON = 3  # frames; regression splits tell distances apart up to here, since only near ones get a vote
NEGATIVES = 3  # for each positive frame of a tree
MOST_COUNTED = 2**22  # frames times classes that pass down the finished trees
# Negative frames are drawn from all, from those beside the class's events, and from other classes' events.
ANYWHERE, BESIDE, OTHERS = 1.0, 0.6, 0.5


def augmented_clips(batch: Batch, forest: QuickForest, augmentations: Sequence[Augmentation]) -> Augmented:
    given = training_batch(batch.to(forest.steps.device), forest.network, GAP)
    return augmented(given, forest.network, augmentations)


class Frames(NamedTuple):
    features: Tensor  # (clips * frames, channels), int16
    targets: Tensor  # (classes, clips, frames)
    known: Tensor  # (classes, clips, frames), bool
    busy: Tensor  # (clips, frames): whether any class sounds

    @classmethod
    def of(cls, batches: Iterable[Augmented], forest: QuickForest) -> Self:
        features, targets, known = [], [], []
        for inputs, _, own, weights in batches:
            features.append(forest.features(inputs).flatten(0, 1))
            targets.append(own.permute(2, 0, 1).half().cpu())
            known.append((weights * inputs[1][..., None] > 0.5).permute(2, 0, 1).cpu())
        by_class = torch.cat(targets, 1).contiguous()
        return cls(torch.cat(features), by_class, torch.cat(known, 1).contiguous(), by_class.amax(0) > 0.5)

    def saplings(
        self, label: int, recipe: QuickForestRecipe, generator: torch.Generator
    ) -> Iterator[Sapling]:
        """Each tree's frames. A long event gets more of them than a short one, but not in proportion."""
        sounding, known = self.targets[label] > 0.5, self.known[label]
        since, until = _frames_before(sounding), _frames_before(sounding.flip(1)).flip(1)
        lengths = (since + until + 1).clamp(1, sounding.shape[1])
        distances = torch.stack([since, until], 2).clamp(max=HORIZON).flatten(0, 1).int()
        silent = known & ~sounding
        beside = max_pool1d(sounding.float(), 2 * HORIZON + 1, 1, HORIZON) > 0
        shares = (ANYWHERE, silent), (BESIDE, silent & beside), (OTHERS, silent & self.busy)
        chances = torch.stack([share * own / own.sum().clamp(min=1) for share, own in shares]).sum(0)
        count = min(recipe.positives, int((known & sounding).sum()))
        positives = _drawn((known & sounding) / lengths.sqrt(), recipe.trees, count, generator)
        negatives = _drawn(chances, recipe.trees, NEGATIVES * count * bool(silent.any()), generator)
        for positive, negative in zip(positives, negatives, strict=True):
            examples = Examples(torch.cat([positive, negative]).int(), distances[positive])
            yield Sapling(examples, torch.randint(STARTS, (2**recipe.depth,), generator=generator))

    def votes(self, label: int, tests: Tensor, alpha: float) -> Tensor:
        """Each leaf's mean targets over all frames, (trees, leaves, VOTES); 0 if its share of positives is under α."""
        targets, weights = self.targets[label, ..., None].float(), self.known[label, ..., None].float()
        rises, falls, _ = boundary_targets(targets, weights)
        values = (torch.cat([targets, rises[:, :-1], falls[:, 1:]], 2) * weights).flatten(0, 1)
        # Most frames only add to a leaf's count. With many classes, a sample of those stands for them all.
        stride, telling = math.ceil(self.targets.numel() / MOST_COUNTED), values.any(1)
        rows = (telling | (torch.arange(len(values)) % stride == label % stride)).nonzero()[:, 0]
        values, weights = values[rows], (weights.flatten() * torch.where(telling, 1, stride))[rows]
        features = self.features if stride == 1 else self.features.index_select(0, rows)
        some, votes = telling[rows].nonzero()[:, 0], torch.zeros(*tests.shape[:2], values.shape[1])
        for own, leaves in zip(votes, leaves_of(features, tests), strict=True):
            counts = leaves.bincount(weights, len(own))
            own.index_add_(0, leaves[some], values[some]).div_(counts.clamp(min=1)[:, None])
        return votes * (votes[..., :1] >= alpha)


def _frames_before(sounding: Tensor) -> Tensor:
    """For each frame, how many of its event come before it. An event that the clip's start cuts has many."""
    places = torch.arange(sounding.shape[1])
    return places - 1 - torch.where(sounding, -1 - HORIZON, places).cummax(1).values


def _drawn(chances: Tensor, trees: int, count: int, generator: torch.Generator) -> Tensor:
    """(trees, count) frames, with replacement and in order."""
    ends = chances.flatten().double().cumsum(0)
    places = torch.rand(trees, count, dtype=torch.float64, generator=generator).sort().values
    return torch.searchsorted(ends, places * ends[-1], right=True)
