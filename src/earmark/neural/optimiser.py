"""The networks' optimiser: AdamW, with orthogonalised updates for weight matrices (Muon; Jordan et al. 2024).

torch's own Muon takes no convolutions, and would need a second optimiser beside it.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from earmark.errors import InputError, described
from earmark.machine import has_bfloat16
from earmark.neural.cuda_graphs import Replayed
from earmark.neural.head import Network
from earmark.neural.recipe import Learning, NetworkRecipe, PretrainedRecipe
from earmark.parts import Part

MOMENTUM = 0.95
WARM_UP = 0.1  # of the steps, in the one-cycle schedule


def rate_factor(recipe: Learning, step: float, steps: int) -> float:
    if recipe.schedule == "steps":
        return 0.9 ** (step // 200)
    falling = max(step / steps - WARM_UP, 0) / (1 - WARM_UP)
    return min((step + 1) / max(WARM_UP * steps, 1), 0.5 + 0.5 * math.cos(math.pi * falling))


def optimiser_for(network: Network, loss: nn.Module, recipe: Learning) -> torch.optim.Optimizer:
    """Muon takes only hidden matrices that learn from scratch."""
    groups: dict[tuple[float | None, bool], list[Tensor]] = {}
    for name, weight in (*network.named_parameters(), *loss.named_parameters("loss")):
        rate = _own_rate(name, weight, recipe)
        hidden = (
            weight.ndim > 1
            and min(weight.shape[:2]) > 2
            and not name.startswith(("head.", "boundaries.", "loss."))
        )
        muon = recipe.optimiser == "muon" and rate is None and hidden and weight.requires_grad
        groups.setdefault((rate, muon), []).append(weight)
    part = recipe.optimiser
    if not isinstance(part, Part):
        part = Part.named(Optimiser, weight_decay=recipe.weight_decay, amsgrad=part == "amsgrad", fused=True)
    if "lr" in part.parameters and "lr" not in part.arguments:
        part = part.changed(lr=recipe.learning_rate)
    parameters = [
        {"params": weights, "orthogonal": muon} | ({"lr": rate} if rate else {})
        for (rate, muon), weights in groups.items()
    ]
    return _made(part, parameters)


def _made(part: Part, parameters: list[dict[str, Any]]) -> torch.optim.Optimizer:
    make = part.bound()
    try:
        optimiser = make(parameters)
    except Exception as error:  # other people's code refuses an argument in any way
        raise InputError(f"model.optimiser: {part.target} cannot be made: {described(error)}") from error
    if isinstance(optimiser, torch.optim.LBFGS):
        raise InputError(
            "model.optimiser: L-BFGS needs the same loss at every step, and no two of Earmark's batches are alike. "
            "Choose a stochastic optimiser, such as torch.optim.AdamW."
        )
    if not isinstance(optimiser, torch.optim.Optimizer):
        raise InputError(
            f"model.optimiser: {part.target} must take the parameters and return a torch Optimizer."
        )
    return optimiser


def _own_rate(name: str, weight: Tensor, recipe: Learning) -> float | None:
    """The learning rate of a weight that does not start from scratch."""
    if isinstance(recipe, PretrainedRecipe) and name.startswith("encoder."):
        return recipe.encoder_learning_rate
    if isinstance(recipe, NetworkRecipe) and name.startswith("embedding.") and "layer_weights" not in name:
        return recipe.embedding_learning_rate
    if name.startswith("front_end."):
        # A bank of filters is tiny, and steps of the usual size would wipe it out.
        return recipe.learning_rate * min(weight.detach().abs().mean().item() or 1, 1)
    return None


def orthogonalised(update: Tensor) -> Tensor:
    """The update with all its singular values near 1, by five Newton-Schulz steps, at the size of Adam's."""
    matrix = update.flatten(1)
    x = matrix.T if matrix.shape[0] > matrix.shape[1] else matrix
    x = x / x.norm().clamp(min=1e-12)
    x = x.bfloat16() if has_bfloat16(x.device) else x  # the iteration is rough anyway
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    x = (x if x.shape == matrix.shape else x.T).reshape(update.shape)
    return torch.mul(x, 0.2 * max(matrix.shape) ** 0.5, out=torch.empty_like(update))


class Optimiser(torch.optim.AdamW):
    """Groups marked `orthogonal` follow Muon, the others AdamW."""

    def __init__(self, params: Any, lr: float, weight_decay: float, amsgrad: bool, fused: bool) -> None:
        super().__init__(params, lr, weight_decay=weight_decay, amsgrad=amsgrad, fused=fused)
        # Muon needs gradients that are unscaled already, as does clipping.
        self._step_supports_amp_scaling = False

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
        gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
        momenta = [self.state[w]["momentum"] for w in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        ahead = torch._foreach_lerp(gradients, momenta, MOMENTUM)
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_sub_(weights, directions(*ahead), alpha=group["lr"])
