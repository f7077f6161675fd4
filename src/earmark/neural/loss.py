"""The weighted F1/BCE loss."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

CALL = "(logits, targets, weights) -> scalar"


class F1Bce(nn.Module):
    """Eq. 2: β(1 - soft F1) + (1 - β)BCE, over what has weight; 0 if nothing has.

    logits, targets: (..., classes). weights broadcasts to them. Soft F1 is taken per class, then averaged.
    """

    def __init__(self, beta: float) -> None:
        super().__init__()
        self.beta = beta

    def forward(self, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        weights = weights.expand_as(logits)
        bce = binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")
        bce = bce / weights.sum().clamp(min=1)
        if self.beta == 0:
            return bce
        scores, targets, weights = (t.flatten(0, -2) for t in (logits.sigmoid(), targets, weights))
        soft_f1 = (
            2 * (scores * targets * weights).sum(0) / ((scores + targets) * weights).sum(0).clamp(min=1e-7)
        )
        known = torch.count_nonzero(weights, 0) > 0
        return self.beta * ((1 - soft_f1) * known).sum() / known.sum().clamp(min=1) + (1 - self.beta) * bce
