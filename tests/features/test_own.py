import pytest
import torch
from nnAudio.features import CQT2010v2, MelSpectrogram
from torch import nn
from torchaudio import transforms

from earmark.features.own import OwnFrontEnd, OwnFrontEndSettings
from earmark.parts import Part


class LogPower(nn.Module):
    def __init__(self):
        super().__init__()
        self.power = transforms.Spectrogram(200, hop_length=100)

    def forward(self, waveforms):
        return (self.power(waveforms) + 1e-12).log()


@pytest.mark.parametrize(
    ("part", "hop"),
    [
        (Part.named(transforms.MelSpectrogram, n_fft=400, hop_length=160, n_mels=16), 160),
        (
            Part.named(
                transforms.Spectrogram, n_fft=1024, hop_length=125, center=False, power=1, sample_rate=8000
            ),
            125,
        ),
        (
            Part.named(MelSpectrogram, n_fft=256, hop_length=64, n_mels=16, sample_rate=8000, verbose=False),
            64,
        ),
        (Part.named(CQT2010v2, sr=8000, hop_length=64, fmin=500, n_bins=24, verbose=False), 64),
        (Part.named(LogPower, sample_rate=8000), 100),
    ],
)
def test_any_front_end_gives_decibels_in_frames_centred_as_ours(part, hop):
    front_end = OwnFrontEnd(OwnFrontEndSettings.measured(part))
    assert front_end.hop == hop
    torch.manual_seed(0)
    noise = 0.01 * torch.randn(1, 80 * hop)
    assert (front_end(10 * noise) - front_end(noise)).median() == pytest.approx(20, abs=0.1)
    click = 1e-4 * noise
    click[0, 40 * hop + hop // 2] = 1
    power = (10 ** (front_end(click)[0] / 10)).sum(1)
    assert len(power) == 80 and (power * torch.arange(80)).sum() / power.sum() == pytest.approx(40, abs=0.1)
    assert front_end(noise[:, :hop]).shape[1] == 1
