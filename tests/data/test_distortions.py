import torch

from earmark.data.augmentation import View
from earmark.data.distortions import Channel, Masks, Warp


def warped(bands, strong, **settings):
    torch.manual_seed(0)
    view = View(bands, torch.arange(bands.shape[1]).expand(bands.shape[:2]))
    return Warp(kind="warp", **settings).warp(view, torch.full((len(bands),), strong))


def test_a_warped_frame_knows_its_source():
    bands = torch.rand(16, 100, 20)
    view = warped(bands, True, shift=True, speed=0.2, pitch=0)
    torch.testing.assert_close(view.bands, bands.take_along_dim(view.source[..., None], 1))
    assert len(view.source[:, 0].unique()) > 8
    assert min(len(row.unique()) for row in view.source) < 95


def test_a_tagged_clip_is_played_to_its_end():
    for row in warped(torch.rand(16, 100, 20), False, shift=True, speed=0.2, pitch=0).source:
        assert torch.cat([torch.tensor([-1]), row.unique(), torch.tensor([100])]).diff().max() <= 2


def test_pitch_moves_all_frames_alike_within_its_limit():
    moved = (
        warped(torch.arange(20.0).expand(16, 5, 20), True, shift=False, speed=0, pitch=0.1).bands[..., 10]
        - 10
    )
    assert 1 < moved.abs().max() <= 2
    assert (moved == moved[:, :1]).all()


def test_a_channel_is_one_bounded_curve_for_each_clip_and_hiss_only_adds():
    torch.manual_seed(0)
    bands = torch.randn(16, 50, 20) * 20
    change = Channel(kind="channel", gain=10, filter=8, hiss=None).corrupt(bands) - bands
    torch.testing.assert_close(change, change[:, :1].expand_as(change), atol=1e-4, rtol=0)
    assert 10 < change.abs().max() <= 18
    change = Channel(kind="channel", gain=0, filter=0, hiss=(-20, 0)).corrupt(bands) - bands
    assert change.min() > -1e-4 and change.max() > 10


def test_masks_cover_a_bounded_share_of_the_bands():
    torch.manual_seed(0)
    bands = torch.randn(32, 50, 40)
    masked = (Masks(kind="masks", share=0.2).corrupt(bands) != bands).any(1).sum(1)
    assert 4 < masked.max() <= 8
