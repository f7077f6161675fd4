import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from earmark.neural.loss import f1_bce, frame_targets, parted

events = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 99), st.integers(1, 60)), max_size=6)


@given(events)
def test_targets_equal_a_loop_over_frames(drawn):
    marks = [(label, start, min(start + length, 100)) for label, start, length in drawn]
    expected = torch.zeros(10, 3)
    for label, start, stop in marks:
        centres = [frame for frame in range(10) if start <= 10 * frame + 5 < stop]
        expected[centres or [(start + stop - 1) // 20], label] = 1
    assert torch.equal(frame_targets(torch.tensor([[*marks, (0, 0, 0)]]), 10, 3, 10)[0], expected)


def test_only_close_events_of_one_class_are_parted():
    marks = torch.tensor([[(0, 0, 100), (0, 102, 200), (1, 200, 300), (0, 260, 300), (0, 0, 0)]])
    assert parted(marks, 20)[0, :, 2].tolist() == [82, 200, 300, 300, 0]


@pytest.mark.parametrize("beta", [0, 0.3, 1])
def test_loss_equals_equation_2_on_the_counted_rows(beta):
    torch.manual_seed(0)
    scores, targets = torch.rand(9, 4), (torch.rand(9, 4) < 0.4).float()
    targets[:, 3] = 0  # a class that the batch lacks
    columns = [list(zip(scores[:7, c].tolist(), targets[:7, c].tolist(), strict=True)) for c in range(4)]
    bce = -sum(math.log(p if y else 1 - p) for column in columns for p, y in column) / 28
    f1 = sum(2 * sum(p * y for p, y in column) / sum(p + y for p, y in column) for column in columns) / 4
    assert f1_bce(scores, targets, torch.arange(9) < 7, beta).item() == pytest.approx(
        beta * (1 - f1) + (1 - beta) * bce
    )


def test_no_counted_rows_cost_nothing():
    scores = torch.rand(4, 2, requires_grad=True)
    loss = f1_bce(scores, torch.ones(4, 2), torch.zeros(4, dtype=torch.bool), 0.9)
    loss.backward()
    assert loss == 0
    assert (scores.grad == 0).all()
