"""The networks' optimiser: AdamW, with orthogonalised updates for weight matrices (Muon; Jordan et al. 2024).

torch's own Muon takes no convolutions, and would need a second optimiser beside it.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from earmark.neural.cuda_graphs import Replayed
from earmark.neural.head import Network
from earmark.runs.config import Learning, PretrainedRecipe

MOMENTUM = 0.95
WARM_UP = 0.1  # of the steps, in the one-cycle schedule


def rate_factor(recipe: Learning, step: int, steps: int) -> float:
    if recipe.schedule == "steps":
        return 0.9 ** (step // 200)
    falling = max(step / steps - WARM_UP, 0) / (1 - WARM_UP)
    return min((step + 1) / max(WARM_UP * steps, 1), 0.5 + 0.5 * math.cos(math.pi * falling))


def optimiser_for(network: Network, recipe: Learning) -> "Optimiser":
    """Muon takes only hidden matrices that learn from scratch."""
    groups: dict[tuple[float, bool], list[Tensor]] = {}
    for name, weight in network.named_parameters():
        if isinstance(recipe, PretrainedRecipe) and name.startswith("encoder."):
            group = recipe.encoder_learning_rate, False
        else:
            hidden = weight.ndim > 1 and min(weight.shape[:2]) > 2 and not name.startswith("head.")
            group = recipe.learning_rate, hidden and recipe.optimiser == "muon"
        groups.setdefault(group, []).append(weight)
    return Optimiser(
        [{"params": weights, "lr": rate, "orthogonal": muon} for (rate, muon), weights in groups.items()],
        weight_decay=recipe.weight_decay,
        amsgrad=recipe.optimiser == "amsgrad",
        fused=True,
    )


def orthogonalised(update: Tensor) -> Tensor:
    """The update with all its singular values near 1, by five Newton-Schulz steps, at the size of Adam's."""
    matrix = update.flatten(1)
    x = matrix.T if matrix.shape[0] > matrix.shape[1] else matrix
    x = x / x.norm().clamp(min=1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    x = (x if x.shape == matrix.shape else x.T).reshape(update.shape)
    return torch.mul(x, 0.2 * max(matrix.shape) ** 0.5, out=torch.empty_like(update))


class Optimiser(torch.optim.AdamW):
    """Groups marked `orthogonal` follow Muon, the others AdamW."""

    @cached_property
    def _directions(self) -> list[Replayed[list[Tensor]]]:
        return [Replayed(lambda *updates: [orthogonalised(u) for u in updates]) for _ in self.param_groups]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss, groups = closure() if closure else None, self.param_groups
        with torch.no_grad():
            for group, directions in zip(groups, self._directions, strict=True):
                if group["orthogonal"]:
                    self._muon(group, directions)
        self.param_groups = [group for group in groups if not group["orthogonal"]]
        try:
            super().step()
        finally:
            self.param_groups = groups
        return loss

    def _muon(self, group: dict[str, Any], directions: Replayed[list[Tensor]]) -> None:
        weights = group["params"]
        for weight in weights:
            if not self.state[weight]:
                self.state[weight] = {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
        gradients, momenta = [w.grad for w in weights], [self.state[w]["momentum"] for w in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        ahead = torch._foreach_lerp(gradients, momenta, MOMENTUM)
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_sub_(weights, directions(*ahead), alpha=group["lr"])
