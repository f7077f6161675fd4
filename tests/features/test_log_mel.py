import pytest
import torch
from builders import FEATURES
from torchaudio.transforms import MelSpectrogram

from earmark.features.log_mel import LogMel, LogMelSettings

PAPER = FEATURES | dict(sample_rate=32000, hop=0.015625, bands=64, high=14000, floor=-100)


def test_equals_torchaudio_half_a_hop_later():
    sound = torch.randn(3, 32000, generator=torch.Generator().manual_seed(0))
    theirs = MelSpectrogram(
        32000, 1024, hop_length=500, f_min=50, f_max=14000, n_mels=64, norm="slaney", mel_scale="slaney"
    )
    expected = 10 * theirs(sound[:, 250:]).log10().transpose(1, 2)
    ours = LogMel(LogMelSettings(**PAPER))(sound)
    assert ours.shape == (3, 64, 64)
    torch.testing.assert_close(ours[:, 2:-2], expected[:, 2:62], atol=1e-3, rtol=0)


def test_stays_float32_under_autocast():
    sound, front_end = torch.randn(1, 8000), LogMel(LogMelSettings(**PAPER))
    with torch.autocast("cpu", torch.bfloat16):
        mixed = front_end(sound)
    assert torch.equal(mixed, front_end(sound))


@pytest.mark.parametrize("samples", [1, 499, 500, 501])
def test_any_length_of_silence_lies_on_the_floor(samples):
    bands = LogMel(LogMelSettings(**PAPER))(torch.zeros(1, samples))
    torch.testing.assert_close(bands, torch.full((1, -(-samples // 500), 64), -100.0))


def test_a_short_window_leaves_no_band_empty():
    front_end = LogMel(LogMelSettings(**PAPER | dict(window=0.004, hop=0.002)))
    assert front_end(torch.randn(1, 4000)).amax(1).min() > -60
