import numpy as np
import pytest
import torch
from builders import bursts, network

from earmark.neural.context import BANDS, moving_mean


@pytest.mark.parametrize(("frames", "half"), [(1, 3), (5, 0), (9, 2), (9, 20)])
def test_the_moving_mean_is_that_of_the_frames_that_exist(frames, half):
    values = torch.randn(2, frames, 3, generator=torch.Generator().manual_seed(frames))
    slow = [values[:, max(at - half, 0) : at + half + 1].mean(1) for at in range(frames)]
    torch.testing.assert_close(moving_mean(values, half), torch.stack(slow, 1))


def features(sound, levels):
    made = network(encoder="context", levels=levels, recurrent_layers=0)
    return made.embed(torch.from_numpy(sound)[None])[0].detach()


def test_only_absolute_levels_tell_a_gain():
    sound = bursts(2)
    torch.testing.assert_close(
        features(sound, "relative"), features(sound / 10, "relative"), atol=0.05, rtol=0
    )
    change = features(sound, "both") - features(sound / 10, "both")
    np.testing.assert_allclose(change[:, -BANDS:], 20, atol=0.01)
