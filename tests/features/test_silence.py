import numpy as np
import pytest
import soundfile
import soxr
import torch
from builders import RATE, bursts, detector

from earmark.features.silence import find_silence, mirrored


def silence_in(samples, rate=16_000):
    return find_silence(torch.from_numpy(samples).float()[None], rate, 512, 1024, len(samples))


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
@pytest.mark.parametrize("gain", [1e-5, 0.1, 3000])
@pytest.mark.parametrize("seconds", [0.05, 1])
def test_a_dropout_is_found_at_any_gain_after_resampling(rate, gain, seconds):
    samples = (gain * np.random.default_rng(0).standard_normal(4 * rate)).astype(np.float32)
    samples[rate : round((1 + seconds) * rate)] = 0
    touched = silence_in(soxr.resample(samples, rate, 16_000)).touched[0].numpy()
    centres = (np.arange(125) + 0.5) * 0.032
    distance = np.maximum(1 - centres, centres - 1 - seconds)
    assert touched[distance < 0.02].all()
    assert not touched[distance > 0.07].any()


def test_faint_noise_beside_a_loud_event_is_no_silence():
    samples = 1e-5 * np.random.default_rng(0).standard_normal(512 * 50)
    samples[5000:9000] += np.sin(np.arange(4000))
    assert not silence_in(samples).touched.any()


@pytest.mark.parametrize(
    ("gaps", "sources"),
    [
        ("...xxxx...", "0122187789"),
        ("xx..xxxxxx", "3223322332"),
        (".xxx.x....", "0004446789"),
        ("..........", "0123456789"),
    ],
)
def test_gaps_are_filled_with_mirror_images(gaps, sources):
    filled = mirrored(torch.arange(10.0)[None, :, None], torch.tensor([[mark == "x" for mark in gaps]]))
    assert filled.flatten().tolist() == list(map(int, sources))


def test_audio_without_silence_is_scored_as_if_it_were_kept():
    audio = bursts(3.3), RATE
    assert np.array_equal(*(detector(silence=s).scores(audio, raw=True).values for s in ("kept", "removed")))


@pytest.mark.parametrize("levels", ["relative", "both"])
def test_the_network_sees_no_edge_at_silence(levels):
    """Every frame of a steady sound is alike, so whatever differs near a gap comes from the gap."""
    removing, hop = (made := detector(silence="removed", levels=levels)), made.model.feature_hop
    steady = np.tile(0.01 * np.random.default_rng(0).standard_normal(hop), 2 * RATE // hop).astype(np.float32)
    broken = steady.copy()
    broken[round(0.8 * RATE) : round(1.2 * RATE)] = 0
    whole, cut = (removing.scores((samples, RATE), raw=True).values for samples in (steady, broken))
    starts = np.arange(len(cut)) * removing.hop
    inside = (starts >= 0.8) & (starts + removing.hop <= 1.2)
    assert not cut[inside].any()
    assert cut[~inside] == pytest.approx(whole[~inside], abs=1e-3)


def test_last_bit_noise_has_no_events_in_files_folders_or_streams(tmp_path):
    crackle = np.round(0.3 * np.random.default_rng(0).standard_normal(3 * 44_100)).astype(np.int16)
    soundfile.write(tmp_path / "a.wav", crackle, 44_100)
    assert len(detector().detect(tmp_path).dropna())
    removing = detector(silence="removed")
    stream = removing.stream(44_100)
    tables = [
        removing.detect(tmp_path),
        removing.detect(tmp_path / "a.wav"),
        stream.push(crackle),
        stream.finish(),
    ]
    assert all(table.dropna().empty for table in tables)
