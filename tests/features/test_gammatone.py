import numpy as np
import pytest
import torch
from nnAudio.features import Gammatonegram
from scipy.fft import dct

from earmark.features.gammatone import GammatoneCepstra, GammatoneSettings
from earmark.features.noise import NoiseTracker
from earmark.features.spectrum import frames

RATE = 16000


def cepstra(window=0.1, low=50, noise=None):
    fields = {"sample_rate": RATE, "window": window, "hop": 0.01, "bands": 64, "low": low, "high": 8000}
    return GammatoneCepstra(GammatoneSettings(kind="gammatone", noise=noise, **fields))


def noise(seconds, rows=1):
    return torch.randn(rows, round(seconds * RATE), generator=torch.Generator().manual_seed(0))


def power(waveform, length, hop):
    return torch.fft.rfft(frames(waveform, length, hop) * torch.hann_window(length))[0].abs().square().numpy()


@pytest.mark.parametrize(("window", "low", "seconds"), [(0.1, 50, 4), (0.05, 20, 0.3)])
def test_cepstra_equal_nnaudios_spectrogram_with_log_and_dct(window, low, seconds):
    length, audio = round(window * RATE), noise(seconds, rows=2)
    theirs = Gammatonegram(
        RATE, length, n_bins=64, hop_length=160, center=False, power=1, fmin=low, fmax=8000, verbose=False
    )
    bands = theirs(torch.nn.functional.pad(audio, [(length - 160) // 2] * 2)).mT
    np.testing.assert_allclose(cepstra(window, low)(audio), dct(bands.log().numpy(), norm="ortho"), atol=2e-3)


def test_autocast_changes_nothing():
    with torch.autocast("cpu", torch.bfloat16):
        inside = cepstra()(noise(0.2))
    assert torch.equal(inside, cepstra()(noise(0.2)))


@pytest.mark.parametrize(("length", "hop"), [(512, 256), (1600, 160), (800, 160)])
def test_the_estimate_of_steady_noise_is_nearly_unbiased(length, hop):
    spectra = power(noise(12), length, hop)
    estimate = NoiseTracker(spectra[5], hop / RATE)(spectra)
    assert estimate[len(spectra) // 2 :].mean() / spectra.mean() == pytest.approx(1, abs=0.15)


def test_the_estimate_ignores_events_and_follows_a_rise():
    gain = torch.ones(14 * RATE)
    gain[4 * RATE : 5 * RATE], gain[8 * RATE :] = 30, 3
    spectra = power(noise(14) * gain, 512, 256)
    estimate = NoiseTracker(spectra[5], 0.016)(spectra).mean(1) / spectra[:200].mean()
    assert estimate[250:375].max() < 2
    assert estimate[-150:].mean() == pytest.approx(9, rel=0.15)


def test_the_tracker_takes_frames_in_any_stretches():
    spectra = power(noise(3), 512, 256)
    tracker = NoiseTracker(spectra[5], 0.016)
    pieces = [tracker(piece) for piece in np.split(spectra, [1, 50, 61])]
    np.testing.assert_array_equal(np.concatenate(pieces), NoiseTracker(spectra[5], 0.016)(spectra))


def test_subtraction_brings_a_noisy_event_near_the_clean_one():
    time = torch.arange(6 * RATE) / RATE
    event = (torch.sin(2 * torch.pi * 900 * time) * ((time > 4) & (time < 4.5)))[None]
    background = noise(6) / 10
    subtracting = cepstra(noise={"factor": 2, "floor": 1})
    subtracting.floor_under(list(background))
    clean = subtracting(event, clean=True)
    errors = [(subtracting(event + background, off) - clean)[0, 405:445].norm() for off in (False, True)]
    assert errors[0] < errors[1] / 3


def test_features_forget_where_the_audio_was_cut():
    subtracting, audio = cepstra(noise={"factor": 1, "floor": 1}), noise(12)
    subtracting.floor_under(list(audio))
    cut = 10 * subtracting.period
    late, whole = subtracting(audio[:, cut * 160 :]), subtracting(audio)[:, cut:]
    assert (late - whole)[:, subtracting.margin :].abs().mean() < 1 / 128  # the forest's resolution
