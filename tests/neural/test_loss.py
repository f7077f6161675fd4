import math

import pytest
import torch

from earmark.neural.loss import F1Bce


@pytest.mark.parametrize("beta", [0, 0.3, 1])
def test_loss_equals_equation_2_on_what_has_weight(beta):
    torch.manual_seed(0)
    scores, targets = torch.rand(9, 5), (torch.rand(9, 5) < 0.4).float()
    targets[:, 3] = 0  # a class that the batch lacks
    weights = (torch.rand(9, 5) < 0.8).float()
    weights[:, 4] = 0  # a class that nobody labelled
    columns = [
        [(p, y) for p, y, w in rows if w]
        for rows in torch.stack([scores, targets, weights]).permute(2, 1, 0).tolist()[:4]
    ]
    bce = -sum(math.log(p if y else 1 - p) for column in columns for p, y in column) / sum(map(len, columns))
    f1 = sum(2 * sum(p * y for p, y in column) / sum(p + y for p, y in column) for column in columns) / 4
    assert F1Bce(beta)(scores.logit(), targets, weights).item() == pytest.approx(
        beta * (1 - f1) + (1 - beta) * bce
    )


def test_no_weight_costs_nothing():
    logits = torch.randn(4, 2, requires_grad=True)
    loss = F1Bce(0.9)(logits, torch.ones(4, 2), torch.zeros(4, 1))
    loss.backward()
    assert loss == 0
    assert (logits.grad == 0).all()
