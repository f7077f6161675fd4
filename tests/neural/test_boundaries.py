import pytest
import torch
from builders import RATE, bursts, network

from earmark.neural.boundaries import BLUR, boundary_loss


def taught(targets, weights=None):
    """What the loss pulls each output towards, (frames, 2), and NaN where it is left alone."""
    targets = torch.tensor(targets, dtype=torch.float32)[None, :, None]
    weights = torch.ones_like(targets) if weights is None else torch.tensor(weights)[None, :, None].float()
    logits = torch.zeros(1, targets.shape[1], 2, 1, requires_grad=True)
    boundary_loss(logits, targets, weights).backward()
    pull = logits.grad[0, :, :, 0] * weights.sum()
    return torch.where(pull == 0, torch.nan, 0.5 - pull)


def test_an_events_first_frame_is_its_onset_and_its_last_its_offset():
    pulled = taught([0] * 5 + [1] * 5 + [0] * 5)
    assert pulled[3:12, 0].tolist() == pytest.approx([0, BLUR, 1, BLUR, 0, 0, 0, 0, 0])
    assert pulled[3:12, 1].tolist() == pytest.approx([0, 0, 0, 0, 0, BLUR, 1, BLUR, 0])
    assert pulled[:3].isnan().all()
    assert pulled[12:].isnan().all()


def test_neither_a_crops_edge_nor_an_unknown_stretch_is_a_boundary():
    pulled = taught([1] * 6 + [0] * 4, [1] * 6 + [0] * 4)
    assert pulled.nan_to_num().max() == 0
    assert pulled[0, 0].isnan()
    assert pulled[5, 1].isnan()


@pytest.mark.parametrize("upsampling", [1, 2, 4])
@pytest.mark.parametrize("frames", [1, 2, 3, 4, 5, 63])
def test_every_frame_has_four_scores_however_many_share_a_step(upsampling, frames):
    made = network(encoder="compact", upsampling=upsampling, boundaries=True)
    scores = made(torch.from_numpy(bursts(frames * made.hop / RATE))[None])
    assert scores.shape == (1, frames, 4, 3)
    assert 0 < scores.min() <= scores.max() <= 1
    assert len(scores[0, :, 0, 0].unique()) == frames
