import pytest
import torch

from earmark.neural.optimiser import Optimiser, orthogonalised


@pytest.mark.parametrize("shape", [(16, 40), (40, 16), (12, 5, 3, 3)])
@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-4), (True, 0.04)])
def test_an_update_points_to_the_nearest_orthogonal_matrix(shape, bfloat16, tolerance, monkeypatch):
    monkeypatch.setattr("earmark.neural.optimiser.has_bfloat16", lambda _: bfloat16)
    torch.manual_seed(0)
    update = torch.randn(shape)
    left, _, right = torch.linalg.svd(update.flatten(1), full_matrices=False)
    ours = orthogonalised(update).flatten(1) / (0.2 * max(update.flatten(1).shape) ** 0.5)
    inner = left.T @ ours @ right.T
    torch.testing.assert_close(inner, inner.diag().diag(), atol=tolerance, rtol=0)
    assert inner.diag().min() > 0.65 and inner.diag().max() < 1.25


def test_steps_equal_those_of_torchs_muon_and_adamw():
    torch.manual_seed(0)
    start = torch.randn(12, 30), torch.randn(7)
    ours, theirs = ([torch.nn.Parameter(weight.clone()) for weight in start] for _ in range(2))
    groups = [{"params": [ours[0]], "orthogonal": True}, {"params": [ours[1]], "orthogonal": False}]
    optimisers = (
        Optimiser(groups, lr=0.02, weight_decay=0.1, amsgrad=False, fused=True),
        torch.optim.Muon(theirs[:1], 0.02, 0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(theirs[1:], 0.02, weight_decay=0.1),
    )
    for _ in range(6):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(ours[1], theirs[1])
    # torch orthogonalises in bfloat16.
    assert (ours[0] - theirs[0]).norm() < 0.02 * (theirs[0] - start[0]).norm()
