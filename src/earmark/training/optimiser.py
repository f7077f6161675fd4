"""AdamW, with orthogonalised updates for weight matrices (Muon; Jordan et al. 2024).

torch's own Muon takes no convolutions, and would need a second optimiser beside it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95


def orthogonalised(update: Tensor) -> Tensor:
    """The update with all its singular values near 1, by five Newton-Schulz steps, at the size of Adam's."""
    matrix = update.flatten(1)
    x = matrix.T if matrix.shape[0] > matrix.shape[1] else matrix
    x = x / x.norm().clamp(min=1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x if x.shape == matrix.shape else x.T).reshape(update.shape) * (0.2 * max(matrix.shape) ** 0.5)


class Optimiser(torch.optim.AdamW):
    """Groups marked `orthogonal` follow Muon, the others AdamW."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in (group for group in self.param_groups if group.get("orthogonal")):
                for weight in group["params"]:
                    state, gradient, weight.grad = self.state[weight], weight.grad, None  # hidden from AdamW
                    if not state:
                        state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
                    ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
                    weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(
                        orthogonalised(ahead), alpha=group["lr"]
                    )
        super().step()
        return loss
